"""A throwaway Temporal server on a free loopback port, with its state in memory."""

import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Generator
from contextlib import contextmanager
from typing import NamedTuple


class LocalTemporal(NamedTuple):
    address: str
    pid: int


def find_temporal() -> str | None:
    return shutil.which("temporal")


@contextmanager
def local_temporal() -> Generator[LocalTemporal]:
    if not (program := find_temporal()):
        raise RuntimeError("Temporal is not installed. Put its `temporal` command on PATH.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    address = f"127.0.0.1:{port}"
    start = [
        *(program, "server", "start-dev", "--headless", "--log-level=never"),
        *("--ip=127.0.0.1", f"--port={port}"),
        "--dynamic-config-value=frontend.enableServerVersionCheck=false",  # It would go online.
    ]
    check = [program, "workflow", "count", f"--address={address}"]
    with tempfile.TemporaryDirectory(prefix="temporal-") as home:
        env, deadline = {"HOME": home}, time.monotonic() + 120  # The user's profiles stay out.
        with subprocess.Popen(start, env=env, stdout=subprocess.DEVNULL) as server:
            try:
                while (checked := subprocess.run(check, env=env, capture_output=True)).returncode:
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"Temporal did not start: {checked.stderr.decode()}")
                    time.sleep(0.1)
                yield LocalTemporal(address, server.pid)
            finally:
                server.kill()
