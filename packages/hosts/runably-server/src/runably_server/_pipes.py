"""The two descriptors of the protocol, as lines. Any pipe, socket, terminal or file will do."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import ExitStack, contextmanager, suppress

_CHUNK = 256 * 1024


@contextmanager
def private_stdio() -> Generator[tuple[int, int]]:
    """Standard input and output, moved to descriptors that no `print` or child process can reach.

    Input is then empty and output goes to standard error. That is for good, since a thread or an
    exit handler may print at any time.
    """
    with ExitStack() as cleanup:
        moved = os.dup(0), os.dup(1)
        for descriptor in moved:
            cleanup.callback(os.close, descriptor)
            cleanup.callback(os.set_blocking, descriptor, os.get_blocking(descriptor))
            os.set_blocking(descriptor, False)
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)
        yield moved


async def read_lines(descriptor: int, limit: int) -> AsyncIterator[bytearray]:
    """Each line. One of more than `limit` bytes is cut soon after that, and the rest is skipped."""
    line = bytearray()
    while chunk := await _read(descriptor):
        for number, piece in enumerate(chunk.split(b"\n")):
            if number:
                yield line
                line = bytearray()
            if len(line) <= limit:
                line += piece
    yield line


async def write_lines(descriptor: int, lines: list[bytes]) -> None:
    loop, rest = asyncio.get_running_loop(), memoryview(b"".join(lines))
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            await _until_ready(descriptor, loop.add_writer, loop.remove_writer)


async def _read(descriptor: int) -> bytes:
    loop = asyncio.get_running_loop()
    await asyncio.sleep(0)  # A client that never pauses must not starve the runs.
    with suppress(ConnectionError):  # A socket whose owner died with output unread.
        while True:
            try:
                return os.read(descriptor, _CHUNK)
            except BlockingIOError:
                await _until_ready(descriptor, loop.add_reader, loop.remove_reader)
    return b""


async def _until_ready(
    descriptor: int,
    watch: Callable[[int, Callable[[], None]], None],
    unwatch: Callable[[int], object],
) -> None:
    ready = asyncio.Event()
    watch(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        unwatch(descriptor)
