"""Runs async work for callers that are not async."""

import asyncio
import atexit
import os
import selectors
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

from runably_models import InvalidInputError

T = TypeVar("T")


def run_blocking(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """An exception in the caller, such as Ctrl-C, cancels the work and waits for its end."""
    with _starting:
        if not _background(os.getpid()).thread.is_alive():  # A KeyboardInterrupt ends a loop.
            _background.cache_clear()
        background = _background(os.getpid())
    if threading.current_thread() is background.thread:
        raise InvalidInputError("An async tool cannot wait on a `_sync` method. Await the other.")
    ended = threading.Event()

    async def run() -> T:
        try:
            return await work()
        finally:
            ended.set()

    outcome = asyncio.run_coroutine_threadsafe(run(), background.loop)
    try:
        return outcome.result()
    finally:
        if outcome.cancel():  # Something was raised in this thread, such as a time limit.
            ended.wait()


class _Background:
    """One loop for all calls, so that connections, and tools' own clients, stay usable."""

    def __init__(self) -> None:
        started: Future[asyncio.AbstractEventLoop] = Future()
        self._stop = asyncio.Event()
        self.thread = threading.Thread(
            target=self._run, args=[started], name="runably", daemon=True
        )
        self.thread.start()
        self.loop = started.result()
        atexit.register(self._shut_down)

    def _run(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        # A forked child shares an epoll set with its parent, and would empty it as it exits.
        selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
        with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector())) as runner:
            runner.run(self._serve(started))

    async def _serve(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        started.set_result(asyncio.get_running_loop())
        await self._stop.wait()

    def _shut_down(self) -> None:
        if self.thread.is_alive():
            self.loop.call_soon_threadsafe(self._stop.set)
            self.thread.join()


_starting = threading.Lock()


@cache
def _background(process: int) -> _Background:
    """Keyed by process, since a fork does not inherit the thread."""
    return _Background()
