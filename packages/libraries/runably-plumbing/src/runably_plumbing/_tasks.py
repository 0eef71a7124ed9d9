"""Waiting: for a signal, for a lease, and for work that a cancel must not tear apart."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class Latch:
    """An `asyncio.Event` that is set once. Runs hold many, and this is much smaller."""

    __slots__ = ("_waiters", "is_set")

    def __init__(self) -> None:
        self.is_set = False
        self._waiters: tuple[asyncio.Future[None], ...] = ()

    def set(self, *_: object) -> None:
        waiters, self._waiters, self.is_set = self._waiters, (), True
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def wait(self) -> None:
        if not self.is_set:
            self._waiters += (waiter := asyncio.get_running_loop().create_future(),)
            await waiter


async def run_to_end(
    work: Coroutine[Any, Any, T], on_cancel: Callable[[], object] = lambda: None
) -> T:
    """Await `work` in a task that the caller's cancellation cannot tear apart.

    A cancel calls `on_cancel`, and is raised again once `work` has ended in its own way.
    """
    task = asyncio.create_task(work)
    try:
        await ended(task)
    except asyncio.CancelledError as cancel:
        import anyio

        on_cancel()
        with anyio.CancelScope(shield=True):  # Or anyio would cancel again on every tick.
            while not task.done():
                with suppress(asyncio.CancelledError):
                    await ended(task)
        raise cancel from None if task.cancelled() else task.exception()
    return task.result()


class Backoff:
    """The pauses between tries at a lease. They are in real time, as leases are."""

    def __init__(self) -> None:
        self.waited = 0.0

    async def pause(self) -> None:
        delay = min(max(self.waited, 0.005), 0.5)
        await asyncio.sleep(delay)
        self.waited += delay


def ended(task: asyncio.Future[Any]) -> asyncio.Future[None]:
    """`asyncio.wait` for one task, at a fraction of the cost. Cancelling it spares the task."""
    over: asyncio.Future[None] = task.get_loop().create_future()
    task.add_done_callback(lambda _: over.done() or over.set_result(None))
    return over
