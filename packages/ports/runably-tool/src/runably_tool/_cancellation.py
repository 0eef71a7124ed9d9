"""Cancellation as a tree: a run has turns, a turn has calls, and any node can stop alone."""

import asyncio
from collections.abc import Callable
from enum import StrEnum
from functools import partial


class CancelReason(StrEnum):
    """Why work was told to stop."""

    INTERRUPT = "interrupt"
    TIMEOUT = "timeout"
    FAILURE = "failure"
    SHUTDOWN = "shutdown"


class Cancellation:
    """Cancel it on the event loop. Any thread may read `cancelled` or add a listener."""

    def __init__(self) -> None:
        self.reason: CancelReason | None = None
        self.cancelled = False
        self._listeners: dict[object, Callable[[CancelReason], object]] = {}

    def cancel(self, reason: CancelReason = CancelReason.INTERRUPT) -> None:
        """Cancel this node and all below it. The first reason stands."""
        if self.reason is None:
            self.reason, self.cancelled = reason, True
            for key in list(self._listeners):
                try:
                    self._notify(key)
                except Exception as error:  # One tool's fault must not keep the others running.
                    asyncio.get_running_loop().call_exception_handler(
                        {"message": "A cancellation listener failed", "exception": error}
                    )

    def on_cancel(self, listener: Callable[[CancelReason], object]) -> Callable[[], object]:
        """Call `listener` on cancellation, or now if that has come. Returns how to stop."""
        key = object()
        self._listeners[key] = listener  # First, so that a cancel cannot slip in between.
        if self.reason:
            self._notify(key)
        return partial(self._listeners.pop, key, None)

    def child(self) -> "Cancellation":
        """A node below this one, for as long as this one lives."""
        child = Cancellation()
        self.on_cancel(child.cancel)
        return child

    def _notify(self, key: object) -> None:
        if self.reason and (listener := self._listeners.pop(key, None)):
            listener(self.reason)
