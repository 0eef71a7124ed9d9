"""A server's process, and all that it starts, on a lead."""

import asyncio
import os
import signal
import subprocess
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from runably_tool import run_in_thread
from runably_tools_lsp._launch import Launch

# It leads the server's process group, and its input closes however the host ends.
_WATCHDOG = ("/bin/sh", "-c", "trap '' HUP INT TERM; read -r line; kill -s KILL 0")
_MAX_MESSAGE_BYTES = 64 * 1024 * 1024
_STDERR_BYTES = 1000
_LAST_WORDS_SECONDS = 1.0


class _Stdout(asyncio.StreamReader):
    async def readexactly(self, n: int) -> bytes:
        if n > _MAX_MESSAGE_BYTES:
            raise ValueError(f"{n:,} bytes is more than the {_MAX_MESSAGE_BYTES:,} allowed")
        return await super().readexactly(n)


class _Stderr(asyncio.Protocol):
    def __init__(self) -> None:
        self.tail = b""
        self.closed: asyncio.Future[None] = asyncio.Future()

    def data_received(self, data: bytes) -> None:
        self.tail = (self.tail + data)[-_STDERR_BYTES:]

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)


class Process:
    stdin: asyncio.WriteTransport
    exited: asyncio.Task[int]

    def __init__(self) -> None:
        self.stdout = _Stdout()
        self.stderr = _Stderr()

    async def last_words(self) -> str:
        """How it ended, once it has exited or closed its output."""
        await asyncio.wait([self.exited, self.stderr.closed], timeout=_LAST_WORDS_SECONDS)
        how = "closed its output"
        if self.exited.done():
            code = self.exited.result()
            how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        said = self.stderr.tail.decode(errors="replace").strip()
        return f"{how}. The end of its stderr: {said!r}." if said else f"{how}."


@asynccontextmanager
async def started(launch: Launch, root: Path) -> AsyncGenerator[Process]:
    """Not through asyncio, whose child watcher is global and may be bound to the host's loop."""
    loop, pipe, process = asyncio.get_running_loop(), subprocess.PIPE, Process()
    async with AsyncExitStack() as stack:
        group = stack.enter_context(
            subprocess.Popen(_WATCHDOG, stdin=pipe, cwd="/", env={}, process_group=0)  # noqa: ASYNC220
        ).pid
        try:
            server = subprocess.Popen(  # noqa: ASYNC220
                [launch.program, *launch.server.command[1:]],
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=root,
                env=launch.environment,
                process_group=group,
            )
            stack.callback(server.kill)  # It may have left the group.
            process.exited = asyncio.create_task(run_in_thread(server.wait))
            output = asyncio.StreamReaderProtocol(process.stdout)
            stack.callback((await loop.connect_read_pipe(lambda: output, server.stdout))[0].close)
            errors, _ = await loop.connect_read_pipe(lambda: process.stderr, server.stderr)
            stack.callback(errors.close)
            process.stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, server.stdin)
            stack.callback(lambda: process.stdin.is_closing() or process.stdin.abort())
            yield process
        finally:
            with suppress(ProcessLookupError):  # A host that ignores SIGCHLD keeps no zombies.
                os.killpg(group, signal.SIGKILL)
    await process.exited
