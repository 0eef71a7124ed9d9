"""The two descriptors of the protocol, as lines. Any pipe, socket, terminal or file will do."""

import asyncio
import os
from collections import deque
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


class Outbox:
    """Lines on their way out, in order. Adding one never waits, so senders check `backlog`."""

    def __init__(self, descriptor: int) -> None:
        self.backlog = 0
        """How many bytes have not been written yet."""
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque()
        self._added = asyncio.Event()
        self._written = asyncio.Event()

    def add(self, line: bytes) -> None:
        self._lines.append(line)
        self.backlog += len(line)
        self._added.set()

    async def drain_to(self, backlog: int) -> None:
        while self.backlog > backlog:
            self._written.clear()
            await self._written.wait()

    async def write_until_broken(self) -> None:
        with suppress(ConnectionError):
            while await self._added.wait():
                await self._write(self._take_batch())

    def _take_batch(self) -> bytes:
        batch, size = list[bytes](), 0
        while self._lines and size < _CHUNK:
            batch.append(self._lines.popleft())
            size += len(batch[-1])
        if not self._lines:
            self._added.clear()
        return b"".join(batch)

    async def _write(self, data: bytes) -> None:
        loop, rest = asyncio.get_running_loop(), memoryview(data)
        while rest:
            try:
                count = os.write(self._descriptor, rest)
            except BlockingIOError:
                await _until_ready(self._descriptor, loop.add_writer, loop.remove_writer)
            else:
                rest = rest[count:]
                self.backlog -= count
                self._written.set()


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
