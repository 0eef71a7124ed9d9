"""The waiting half of a change feed."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress

from runably_models import ConversationId


class Watchers:
    """The callers of `wait_for_entries`, on any event loop. Any thread may wake them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[ConversationId, dict[Callable[[], None], int]] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    async def wait(
        self, conversation: ConversationId, after: int, measure: Callable[[], Awaitable[int]]
    ) -> int:
        """Call `measure` now and after each `wake`, until it gives a length above `after`."""
        loop = asyncio.get_running_loop()
        woken = asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # The loop was closed with this caller still on it.
                loop.call_soon_threadsafe(woken.set)

        with self._lock:
            self._waiting.setdefault(conversation, {})[wake] = after
        try:
            while (length := await measure()) <= after:
                await woken.wait()
                woken.clear()
            return length
        finally:
            with self._lock:
                del self._waiting[conversation][wake]
                if not self._waiting[conversation]:
                    del self._waiting[conversation]

    def wake(self, conversation: ConversationId) -> None:
        """Call this after the journal has grown, or the conversation was deleted."""
        with self._lock:
            for wake in self._waiting.get(conversation, ()):
                wake()

    def watched(self) -> dict[ConversationId, int]:
        """For a backend that polls: each watched conversation, with the least `after` on it."""
        with self._lock:
            return {key: min(callers.values()) for key, callers in self._waiting.items()}
