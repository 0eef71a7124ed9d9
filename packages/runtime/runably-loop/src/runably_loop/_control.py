"""Stopping things: a run, its turn or one call."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

from runably_models import Clock, ExitReason, PartId
from runably_tool import Cancellation, CancelReason

T = TypeVar("T")

_EXITS: dict[CancelReason | None, ExitReason] = {
    CancelReason.INTERRUPT: ExitReason.INTERRUPTED,
    CancelReason.TIMEOUT: ExitReason.TIMEOUT,
}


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


class RunControl:
    """The nodes of one run's cancellation tree that are live now."""

    def __init__(self, hand_over: Callable[[], bool]) -> None:
        self.hand_over = hand_over
        """Asked before each request. True leaves the rest of the run to another driver."""
        self.run = Cancellation()
        self.turn: Cancellation | None = None
        self.calls: dict[PartId, Cancellation] = {}

    @property
    def exit(self) -> ExitReason | None:
        """How the run must end, if it has been stopped."""
        return _EXITS.get(self.run.reason)

    @property
    def dropped(self) -> bool:
        """Whether this driver must let go of the run as a crash would, with no exit."""
        return self.run.cancelled and not self.exit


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


def ended(task: asyncio.Task[Any]) -> asyncio.Future[None]:
    """`asyncio.wait` for one task, at a fraction of the cost. Cancelling it spares the task."""
    over: asyncio.Future[None] = task.get_loop().create_future()
    task.add_done_callback(lambda _: over.done() or over.set_result(None))
    return over
