"""Runs async work for callers that are not async."""

import atexit
import os
import threading
from collections.abc import Callable, Coroutine
from functools import cache
from typing import Any, TypeVar

from runably_models import InvalidInputError
from runably_plumbing import LoopThread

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

    outcome = background.submit(run())
    try:
        return outcome.result()
    finally:
        if outcome.cancel():  # Something was raised in this thread, such as a time limit.
            ended.wait()


_starting = threading.Lock()


@cache
def _background(process: int) -> LoopThread:
    """One loop for all calls, so that connections, and tools' own clients, stay usable.

    It is keyed by process, since a fork does not inherit the thread.
    """
    background = LoopThread("runably")

    def shut_down() -> None:
        if background.thread.is_alive():
            background.stop()
            background.thread.join()

    atexit.register(shut_down)
    return background
