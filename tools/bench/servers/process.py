"""Starting a mock server, and reading what it counted."""

import http.client
import json
import subprocess
import sys
from collections.abc import Generator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Server:
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def stats(self, *, reset: bool = False) -> dict[str, float]:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("DELETE" if reset else "GET", "/stats")
            return json.load(connection.getresponse())


@contextmanager
def running(name: Literal["chat", "dialects"]) -> Generator[Server]:
    command = [sys.executable, "-m", f"servers.{name}"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield Server(int(server.stdout.readline()))
        finally:
            server.terminate()
