"""A throwaway PostgreSQL server on a free loopback port, for tests and measurements.

with LocalPostgres() as server:
    url = server.create_database()
    server.restart()
"""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Self


def find_programs() -> Path | None:
    """The folder of the server's programs: on PATH, or else where Debian keeps them."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which("initdb", path=os.pathsep.join([*os.get_exec_path(), *debian]))
    return Path(found).resolve().parent if found else None


class LocalPostgres:
    """Without `fsync` it is quicker, and still survives `crash`, though not a power cut."""

    def __init__(self, *, fsync: bool = False) -> None:
        if not (programs := find_programs()):
            raise RuntimeError("PostgreSQL is not installed. Put its `initdb` on PATH.")
        self._programs = programs
        self._fsync = fsync
        self._numbers = itertools.count(1)
        self._user = "nobody" if os.geteuid() == 0 else None  # The server refuses to be root.

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="postgres-"))
            shutil.chown(self._folder, self._user or os.geteuid())
            self._run("initdb", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8")
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self.port: int = probe.getsockname()[1]
            self.start()
            self._remove_folder = stack.pop_all().close
        return self

    def __exit__(self, *_: object) -> None:
        if Path(self._folder, "data", "postmaster.pid").exists():
            self.crash()
        self._remove_folder()

    def create_database(self) -> str:
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        self._run("createdb", "--host=127.0.0.1", f"--port={self.port}", name)
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def drop_database(self, url: str) -> None:
        name = url.rpartition("/")[2]
        self._run("dropdb", "--host=127.0.0.1", f"--port={self.port}", "--force", name)

    def start(self) -> None:
        """Returns once the server takes connections."""
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "--log=log", f"--options={options}")

    def stop(self) -> None:
        """Shut down in good order, ending every connection."""
        self._run("pg_ctl", "stop", "--mode=fast")

    def crash(self) -> None:
        """End at once, so that the next `start` has to recover from the write-ahead log."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def restart(self) -> None:
        self.stop()
        self.start()

    def _run(self, program: str, *arguments: str) -> None:
        superuser = [] if program == "pg_ctl" else ["--username=postgres"]
        done = subprocess.run(
            [self._programs / program, *superuser, *arguments],
            cwd=self._folder,
            env={"PGDATA": f"{self._folder}/data", "LC_ALL": "C"},
            user=self._user,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr}")
