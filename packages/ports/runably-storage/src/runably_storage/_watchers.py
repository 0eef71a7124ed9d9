"""The waiting half of a change feed."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

K = TypeVar("K")


class Watchers(Generic[K]):
    """Those who wait for a number to grow, on any event loop. Any thread may wake them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[K, dict[Callable[[], None], int]] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    async def wait(self, key: K, after: int, measure: Callable[[], Awaitable[int]]) -> int:
        """Call `measure` now and after each `wake`, until it gives a number above `after`."""
        loop = asyncio.get_running_loop()
        woken = asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # The loop was closed with this caller still on it.
                loop.call_soon_threadsafe(woken.set)

        with self._lock:
            self._waiting.setdefault(key, {})[wake] = after
        try:
            while (number := await measure()) <= after:
                await woken.wait()
                woken.clear()
            return number
        finally:
            with self._lock:
                del self._waiting[key][wake]
                if not self._waiting[key]:
                    del self._waiting[key]

    def wake(self, key: K) -> None:
        """Call this after a journal has grown or is gone, or a record was written."""
        with self._lock:
            for wake in self._waiting.get(key, ()):
                wake()

    def wake_all(self) -> None:
        """Call this when a change may have been missed."""
        for key in self.watched():
            self.wake(key)

    def watched(self) -> dict[K, int]:
        """For a backend that polls: each watched key, with the least `after` on it."""
        with self._lock:
            return {key: min(callers.values()) for key, callers in self._waiting.items()}
