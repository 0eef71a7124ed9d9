"""Starting a mock server, and reading what it counted."""

import http.client
import json
import subprocess
import sys
from collections.abc import Generator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec


@dataclass(frozen=True)
class Server:
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def stats(self, *, reset: bool = False) -> dict[str, float]:
        return self._ask("DELETE" if reset else "GET", "/stats")

    def post(self, path: str, value: object) -> Any:
        return self._ask("POST", path, msgspec.json.encode(value))

    def _ask(self, method: str, path: str, body: bytes | None = None) -> Any:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body)
            return json.load(connection.getresponse())


@contextmanager
def running(name: Literal["chat", "dialects", "plans"]) -> Generator[Server]:
    command = [sys.executable, "-m", f"servers.{name}"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield Server(int(server.stdout.readline()))
        finally:
            server.terminate()
