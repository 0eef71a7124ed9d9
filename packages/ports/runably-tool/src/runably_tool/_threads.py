"""Blocking work, off the event loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


async def run_in_thread(work: Callable[[], T]) -> T:
    """Run `work` in a thread of its own, so that no number of slow tools can starve a pool.

    A thread cannot be stopped, so the first cancel only waits for it: what `work` really did is
    then returned or raised. Work that can stop early watches `ctx.cancellation`, and raises
    `asyncio.CancelledError`. A second cancel abandons the thread.
    """
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except (StopIteration, SystemExit) as error:
            # An asyncio future cannot carry the first, and the second would stop the event loop.
            outcome.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    finished = asyncio.wrap_future(outcome)
    with suppress(asyncio.CancelledError):
        await asyncio.wait([finished])
    return await finished
