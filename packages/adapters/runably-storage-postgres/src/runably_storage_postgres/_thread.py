"""An event loop on a thread of its own.

A connection belongs to the loop that made it. With one loop for them all, any other loop may use
the store, and may end without closing it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, TypeVar

from runably_plumbing import LoopThread

T = TypeVar("T")

GRACE_SECONDS = 5.0


class Job(Generic[T]):
    """Work for the thread, as its caller's loop sees it."""

    _task: asyncio.Task[T]

    def __init__(self, loop: asyncio.AbstractEventLoop, work: Callable[[], Awaitable[T]]) -> None:
        self._loop = loop
        self._work = work
        self._caller = asyncio.get_running_loop()
        self._ended = asyncio.Event()

    def begin(self) -> asyncio.Task[T]:
        async def run() -> T:
            return await self._work()

        self._task = self._loop.create_task(run())
        self._task.add_done_callback(self._tell_caller)
        return self._task

    async def result(self) -> T:
        """If the caller is cancelled, the work has a short grace in which to end by itself."""
        try:
            await self._ended.wait()
        except asyncio.CancelledError:
            with suppress(RuntimeError):  # The thread has ended, and so has the work.
                self._loop.call_soon_threadsafe(self._cut_short)
            raise
        return self._task.result()

    async def aftermath(self) -> T | None:
        """After a cancellation, wait out the grace. Gives the result, if the work came to one."""
        while not self._ended.is_set():
            with suppress(asyncio.CancelledError):
                await self._ended.wait()
        return None if self._task.cancelled() or self._task.exception() else self._task.result()

    def _cut_short(self) -> None:
        self._loop.call_later(GRACE_SECONDS, self._task.cancel)

    def _tell_caller(self, task: asyncio.Task[T]) -> None:
        if not task.cancelled():
            task.exception()  # Or asyncio would log one that a cancelled caller never asked for.
        with suppress(RuntimeError):  # The caller's loop is closed.
            self._caller.call_soon_threadsafe(self._ended.set)


class Jobs:
    def __init__(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        self._clean_up = clean_up
        self._tasks: set[asyncio.Task[Any]] = set()
        self._thread = LoopThread("runably-postgres", self._wind_down)

    def start(self, work: Callable[[], Awaitable[T]]) -> Job[T]:
        job = Job(self._thread.loop, work)
        self._thread.loop.call_soon_threadsafe(self._begin, job)
        return job

    def stop(self) -> Future[None]:
        """End after the work that was started so far. No more may be started."""
        self._thread.stop()
        return self._thread.ended

    def _begin(self, job: Job[Any]) -> None:
        task = job.begin()
        self._tasks.add(task)
        task.add_done_callback(self._tasks.remove)

    async def _wind_down(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._clean_up()
