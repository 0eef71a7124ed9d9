"""Stopping things: a run, its turn or one call."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, TypeVar, cast

from runably_models import Clock, PartId
from runably_tool import Cancellation, CancelReason

T = TypeVar("T")


class Latch:
    """An `asyncio.Event` that is set once. Runs hold many, and this is a tenth of the size."""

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


class RunControl:
    """The nodes of one run's cancellation tree that are live now."""

    def __init__(self) -> None:
        self.run = Cancellation()
        self.started = Latch()
        """Set once the prompt is recorded, or the answers are claimed."""
        self.flush: Callable[[], Awaitable[None]] | None = None
        """Once the run is under way, how to wait until its record is durable."""
        self.between_turns: Callable[[], Awaitable[bool]] | None = None
        """Asked before each request. True leaves the run open on record, for another driver."""
        self.turn: Cancellation | None = None
        self.calls: dict[PartId, Cancellation] = {}


class UntilCancelled:
    """A block that is left, quietly, at the first `await` after the node is cancelled."""

    def __init__(self, cancellation: Cancellation) -> None:
        self._cancellation = cancellation
        self._due: asyncio.Handle | None = None
        self._fired = False

    async def __aenter__(self) -> None:
        self._task = cast("asyncio.Task[Any]", asyncio.current_task())
        self._earlier_cancels = self._task.cancelling()
        self._stop_listening = self._cancellation.on_cancel(self._fire_soon)

    async def __aexit__(self, kind: object, error: object, traceback: object) -> bool:
        self._stop_listening()
        if self._due:
            self._due.cancel()
        is_ours = self._fired and self._task.uncancel() <= self._earlier_cancels
        return is_ours and kind is asyncio.CancelledError

    def _fire_soon(self, _: object) -> None:
        """Not at once: the block may be what is running, and end with no other `await`."""
        self._due = self._task.get_loop().call_soon(self._fire)

    def _fire(self) -> None:
        self._fired = True
        self._task.cancel()


class Deadline:
    """A block in which a node times out after so many seconds, if a number is given."""

    def __init__(self, clock: Clock, seconds: float | None, node: Cancellation) -> None:
        expire = partial(node.cancel, CancelReason.TIMEOUT)
        self._timer = clock.call_later(seconds, expire) if seconds else None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if self._timer:
            self._timer.cancel()


async def run_to_end(
    work: Coroutine[Any, Any, T], on_cancel: Callable[[], object] = lambda: None
) -> T:
    """Await `work` in a task that the caller's cancellation cannot tear apart.

    A cancel calls `on_cancel`, and is raised again once `work` has ended in its own way.
    """
    task = asyncio.create_task(work)
    cancel: asyncio.CancelledError | None = None
    while not task.done():
        try:
            await ended(task)
        except asyncio.CancelledError as error:
            cancel = error
            on_cancel()
    if cancel:
        raise cancel from None if task.cancelled() else task.exception()
    return task.result()


def ended(task: asyncio.Task[Any]) -> asyncio.Future[None]:
    """`asyncio.wait` for one task, at a fraction of the cost. Cancelling it spares the task."""
    over: asyncio.Future[None] = task.get_loop().create_future()
    task.add_done_callback(lambda _: over.done() or over.set_result(None))
    return over
