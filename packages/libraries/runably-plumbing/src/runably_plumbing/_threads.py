"""An event loop on a thread of its own, for connections that callers on any loop may use."""

import asyncio
import selectors
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class LoopThread:
    """It starts at once, or as soon as the one that it comes `after` has ended."""

    def __init__(
        self,
        name: str,
        wind_down: Callable[[], Awaitable[None]] | None = None,
        after: "LoopThread | None" = None,
    ) -> None:
        self.loop = _new_loop()
        self.is_stopping = False
        self.ended = Future[None]()
        self._stop = asyncio.Event()
        self.thread = threading.Thread(
            target=self._run, args=(wind_down, after), name=name, daemon=True
        )
        self.thread.start()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def stop(self) -> None:
        """Have it wind down and end. This takes no lock and does not wait, so a finalizer may."""
        self.is_stopping = True
        with suppress(RuntimeError):  # It has ended already.
            self.loop.call_soon_threadsafe(self._stop.set)

    def _run(
        self, wind_down: Callable[[], Awaitable[None]] | None, after: "LoopThread | None"
    ) -> None:
        if after:
            after.thread.join()
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._serve(wind_down))
        self.ended.set_result(None)

    async def _serve(self, wind_down: Callable[[], Awaitable[None]] | None) -> None:
        await self._stop.wait()
        if wind_down:
            await wind_down()


def _new_loop() -> asyncio.AbstractEventLoop:
    """Not on epoll: a forked child shares that set with its parent, and empties it as it exits."""
    poll = getattr(selectors, "PollSelector", None)
    return asyncio.SelectorEventLoop(poll()) if poll else asyncio.new_event_loop()
