"""Cancellation as a tree: a run has turns, a turn has calls, and any node can stop alone."""

from collections.abc import Callable
from enum import StrEnum


class CancelReason(StrEnum):
    INTERRUPT = "interrupt"
    TIMEOUT = "timeout"
    FAILURE = "failure"


class Cancellation:
    """Cancel it on the event loop. Any thread may read `cancelled`."""

    def __init__(self) -> None:
        self.reason: CancelReason | None = None
        self._listeners: dict[object, Callable[[CancelReason], object]] = {}

    @property
    def cancelled(self) -> bool:
        return self.reason is not None

    def cancel(self, reason: CancelReason = CancelReason.INTERRUPT) -> None:
        """Cancel this node and all below it. The first reason stands."""
        if self.reason is None:
            self.reason = reason
            for listener in list(self._listeners.values()):
                listener(reason)

    def on_cancel(self, listener: Callable[[CancelReason], object]) -> Callable[[], object]:
        """Call `listener` on cancellation, or now if that has come. Returns how to stop."""
        key = object()
        if self.reason is None:
            self._listeners[key] = listener
        else:
            listener(self.reason)
        return lambda: self._listeners.pop(key, None)

    def child(self) -> "Cancellation":
        """A node below this one, for as long as this one lives."""
        child = Cancellation()
        self.on_cancel(child.cancel)
        return child
