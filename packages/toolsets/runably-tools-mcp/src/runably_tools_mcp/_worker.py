"""The thread where all MCP work is done.

A connection belongs to one event loop, and a host may have several, at once or in turn. With a loop
of their own, connections serve them all, and neither importing `mcp` nor parsing a huge result
holds up the host's.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, ParamSpec, TypeVar

from runably_plumbing import LoopThread
from runably_tool import run_in_thread
from runably_tools_mcp._errors import McpError

P = ParamSpec("P")
T = TypeVar("T")

THREAD_NAME = "runably-mcp"


class Worker:
    """Its thread starts on need, and again after `stop`. Any thread may use it."""

    def __init__(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        self._clean_up = clean_up
        self._lock = threading.Lock()
        self._thread: LoopThread | None = None
        self._jobs: set[asyncio.Task[Any]] = set()

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        with self._lock:
            if not self._thread or self._thread.is_stopping:
                self._thread = LoopThread(THREAD_NAME, self._wind_down, after=self._thread)
            outcome = self._thread.submit(self._do(self._thread, work))
        return await asyncio.wrap_future(outcome)

    async def stop(self) -> None:
        with self._lock:
            if not (thread := self._thread):
                return
            thread.stop()
        await run_in_thread(thread.thread.join)

    async def _do(self, thread: LoopThread, work: Callable[[], Awaitable[T]]) -> T:
        job = asyncio.current_task()
        assert job
        self._jobs.add(job)
        job.add_done_callback(self._jobs.discard)
        try:
            return await work()
        except asyncio.CancelledError:
            if not thread.is_stopping:
                raise
            raise McpError("The MCP toolset was closed meanwhile.") from None

    async def _wind_down(self) -> None:
        await asyncio.sleep(0)  # Work that came just before the end must get to count as a job.
        for job in self._jobs:
            job.cancel()
        await asyncio.gather(*self._jobs, return_exceptions=True)
        await self._clean_up()


def on_this_loop(function: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Wrap a callback of the host's, so that the worker can await it and it still runs here."""
    loop = asyncio.get_running_loop()

    async def call(bound: Callable[[], Awaitable[T]]) -> T:
        return await bound()

    async def from_worker(*args: P.args, **kwargs: P.kwargs) -> T:
        work = call(partial(function, *args, **kwargs))
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))

    return from_worker
