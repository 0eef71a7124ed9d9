"""Standard input. No thread waits for it, so Ctrl-C leaves none behind."""

import asyncio
import fcntl
import os
import sys
import termios

from runably_cli._streams import Streams
from runably_sdk import InvalidInputError

_CHUNK = 65536
_LOCAL_MODES = 3


def attended(streams: Streams) -> bool:
    """A question is asked on standard error, so that must reach the person too."""
    return on_terminal() and streams.err.isatty()


async def typed_line(streams: Streams) -> str | None:
    """None at the end of input, which is also what Ctrl-D in the middle of a line means."""
    line = b""
    try:
        line = await _read()
    finally:
        if not line.endswith(b"\n"):
            streams.err.write("\n")
    return line.decode(sys.stdin.encoding, "replace").strip() if line.endswith(b"\n") else None


async def secret(prompt: str, streams: Streams) -> str:
    """What is typed, without an echo, or else all that is piped in."""
    if not on_terminal():
        return (await piped(_CHUNK)).decode(errors="replace")
    usual = termios.tcgetattr(sys.stdin)
    quiet = [*usual]
    quiet[_LOCAL_MODES] = usual[_LOCAL_MODES] & ~termios.ECHO | termios.ECHONL
    termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, quiet)
    try:
        streams.err.write(f"{prompt} (it is not shown): ")
        return await typed_line(streams) or ""
    finally:
        # Flushed, or the rest of a paste with several lines would go to the shell.
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, usual)


async def piped(limit: int) -> bytes:
    content = bytearray()
    while sys.stdin and (chunk := await _read()):
        content += chunk
        if len(content) > limit:
            raise InvalidInputError(f"Standard input has over {limit:,} bytes. Give it less.")
    return bytes(content)


def on_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


async def comes_within(seconds: float | None) -> bool:
    """Whether there is something to read by then, if only the end of input."""
    loop = asyncio.get_running_loop()
    ready: asyncio.Future[None] = loop.create_future()
    try:
        loop.add_reader(sys.stdin, lambda: ready.done() or ready.set_result(None))
    except OSError:  # A file cannot be watched, and is always ready.
        return True
    try:
        await asyncio.wait([ready], timeout=seconds)
    finally:
        loop.remove_reader(sys.stdin)
    return ready.done()


async def _read() -> bytes:
    if fcntl.fcntl(sys.stdin, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY:
        return b""  # This is how `nohup` takes the terminal away.
    await comes_within(None)
    return os.read(sys.stdin.fileno(), _CHUNK)
