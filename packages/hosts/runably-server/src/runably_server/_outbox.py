"""Messages on their way to the client, whatever carries them."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

_BATCH_BYTES = 256 * 1024


class Outbox:
    """Lines, in order. Adding one never waits, so senders check `backlog`."""

    def __init__(self, write: Callable[[list[bytes]], Awaitable[None]]) -> None:
        self.backlog = 0
        """How many bytes have not been written yet."""
        self._write = write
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
                batch, size = self._take_batch()
                await self._write(batch)
                self.backlog -= size
                self._written.set()

    def _take_batch(self) -> tuple[list[bytes], int]:
        batch, size = list[bytes](), 0
        while self._lines and size < _BATCH_BYTES:
            batch.append(self._lines.popleft())
            size += len(batch[-1])
        if not self._lines:
            self._added.clear()
        return batch, size
