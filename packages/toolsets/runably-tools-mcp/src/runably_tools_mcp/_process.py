"""A server's process group, which ends with its connection or with the host."""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process, SubprocessStreamProtocol
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from runably_tools_mcp._link import MAX_MESSAGE_BYTES

GRACE = 1.0
_SENTINEL = 'read _; kill -TERM "-$0" && sleep 1 && kill -KILL "-$0"'
"""Its input is a pipe from the host, which closes however the host ends."""


class ServerProcess(SubprocessStreamProtocol):
    """A protocol of its own, since `Process.wait` also waits for whoever inherited the pipes."""

    def __init__(self) -> None:
        super().__init__(MAX_MESSAGE_BYTES, asyncio.get_running_loop())
        self._exited = asyncio.Future[None]()
        self._process: asyncio.SubprocessTransport | None = None
        self._sentinel: Process | None = None

    @property
    def exit_code(self) -> int | None:
        return self._process.get_returncode() if self._process else None

    async def start(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> None:
        self._process, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self, *argv, env=env, cwd=cwd, start_new_session=True
        )
        self._sentinel = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _SENTINEL, str(self._process.get_pid())),
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )

    def process_exited(self) -> None:
        self._signal(signal.SIGKILL)  # What it started would hold its pipes open.
        super().process_exited()
        self._exited.set_result(None)

    async def stop(self) -> None:
        """Close its input, and go on to firmer means each time that it lets the grace pass."""
        if self.stdin:
            self.stdin.close()
            for number in (signal.SIGTERM, signal.SIGKILL):
                if not await self._exits_soon():
                    self._signal(number)
            await self._exits_soon()
        if self._sentinel:
            with suppress(ProcessLookupError):
                self._sentinel.kill()
            await self._sentinel.wait()

    def close(self) -> None:
        """Let go of pipes that something outside the group still holds."""
        if self._process:
            self._process.close()

    async def _exits_soon(self) -> bool:
        await asyncio.wait([self._exited], timeout=GRACE)
        return self._exited.done()

    def _signal(self, number: int) -> None:
        if self._process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.get_pid(), number)
