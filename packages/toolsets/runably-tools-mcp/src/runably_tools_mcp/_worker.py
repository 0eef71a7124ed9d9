"""The thread where all MCP work is done.

A connection belongs to one event loop, and a host may have several, at once or in turn. With a loop
of their own, connections serve them all, and neither importing `mcp` nor parsing a huge result
holds up the host's.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from functools import partial
from typing import Any, ParamSpec, TypeVar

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
        self._shift: _Shift | None = None

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        with self._lock:
            if not self._shift or self._shift.ended.done():
                self._shift = _Shift(self._clean_up, self._shift and self._shift.thread)
            outcome = asyncio.run_coroutine_threadsafe(self._shift.do(work), self._shift.loop)
        return await asyncio.wrap_future(outcome)

    async def stop(self) -> None:
        with self._lock:
            if not (shift := self._shift):
                return
            if not shift.ended.done():
                shift.ended.set_result(None)
        await run_in_thread(shift.thread.join)


class _Shift:
    """One thread, from its start to its end. It waits for the last, so they share state safely."""

    def __init__(
        self, clean_up: Callable[[], Awaitable[None]], previous: threading.Thread | None
    ) -> None:
        self.loop = asyncio.new_event_loop()
        self.ended: Future[None] = Future()
        self._jobs: set[asyncio.Task[Any]] = set()
        self.thread = threading.Thread(
            target=self._main, args=(clean_up, previous), name=THREAD_NAME, daemon=True
        )
        self.thread.start()

    async def do(self, work: Callable[[], Awaitable[T]]) -> T:
        job = asyncio.current_task()
        assert job
        self._jobs.add(job)
        job.add_done_callback(self._jobs.discard)
        try:
            return await work()
        except asyncio.CancelledError:
            if not self.ended.done():
                raise
            raise McpError("The MCP toolset was closed meanwhile.") from None

    def _main(
        self, clean_up: Callable[[], Awaitable[None]], previous: threading.Thread | None
    ) -> None:
        if previous:
            previous.join()
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._serve(clean_up))

    async def _serve(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        await asyncio.wrap_future(self.ended)
        await asyncio.sleep(0)  # Work that came just before the end must get to count as a job.
        for job in self._jobs:
            job.cancel()
        await asyncio.gather(*self._jobs, return_exceptions=True)
        await clean_up()


def on_this_loop(function: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Wrap a callback of the host's, so that the worker can await it and it still runs here."""
    loop = asyncio.get_running_loop()

    async def call(bound: Callable[[], Awaitable[T]]) -> T:
        return await bound()

    async def from_worker(*args: P.args, **kwargs: P.kwargs) -> T:
        work = call(partial(function, *args, **kwargs))
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))

    return from_worker
