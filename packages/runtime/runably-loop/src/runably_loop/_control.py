"""Stopping things: a run, its turn or one call."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from types import TracebackType
from typing import Any, TypeVar

from runably_models import PartId
from runably_tool import Cancellation

T = TypeVar("T")


class RunControl:
    """The nodes of one run's cancellation tree that are live now."""

    def __init__(self) -> None:
        self.run = Cancellation()
        self.started = asyncio.Event()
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
        self._scope = asyncio.timeout(None)

    async def __aenter__(self) -> None:
        await self._scope.__aenter__()
        self._stop_listening = self._cancellation.on_cancel(lambda _: self._scope.reschedule(0))

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        self._stop_listening()
        try:
            await self._scope.__aexit__(kind, error, traceback)
        except TimeoutError:
            return True
        return False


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
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancel = error
            on_cancel()
    if cancel:
        raise cancel from None if task.cancelled() else task.exception()
    return task.result()
