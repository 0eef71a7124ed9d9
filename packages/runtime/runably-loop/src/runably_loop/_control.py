"""Stopping things: a run, its turn or one call."""

import asyncio
from collections.abc import Callable
from functools import partial

from runably_models import Clock, ExitReason, PartId
from runably_tool import Cancellation, CancelReason

_EXITS: dict[CancelReason | None, ExitReason] = {
    CancelReason.INTERRUPT: ExitReason.INTERRUPTED,
    CancelReason.TIMEOUT: ExitReason.TIMEOUT,
}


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

    _due: asyncio.Handle | None = None
    _fired = False

    def __init__(self, cancellation: Cancellation) -> None:
        self._cancellation = cancellation

    def __enter__(self) -> None:
        task = asyncio.current_task()
        assert task
        self._task, self._earlier_cancels = task, task.cancelling()
        self._stop_listening = self._cancellation.on_cancel(self._fire_soon)

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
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
        self._timer = None
        if seconds:
            self._timer = clock.call_later(seconds, partial(node.cancel, CancelReason.TIMEOUT))

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if self._timer:
            self._timer.cancel()
