"""One piece of a run that ends on its own: the whole, a descent, or one input of a fan-out."""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from runably_models import RunablyError, Usage, Wait, WaitId
from runably_tool import Cancellation
from runably_workflow._outcomes import (
    StepFailed,
    StepInterrupted,
    StepOutcome,
    StepSuspended,
    WorkflowCompleted,
    WorkflowFailed,
    WorkflowIncompleteError,
    WorkflowInterrupted,
    WorkflowOutcome,
    WorkflowSuspended,
)
from runably_workflow._tasks import outlast

T = TypeVar("T")


class Scope:
    """It adds up the steps below it, and no task that has asked for one outlives it."""

    def __init__(self, run_id: str, parent: "Scope | None") -> None:
        self.cancellation = Cancellation()
        self._run_id = run_id
        self._parent = parent
        self._usage = Usage()
        self._cost: float | None = 0.0
        self._waits: dict[WaitId, Wait] = {}
        self._interrupted = False
        self._tasks: dict[asyncio.Task[Any], None] = {}
        """Not a set, so that they are cancelled in the same order every time."""
        self._busy = 0
        self._idle = asyncio.Event()

    async def conclude(
        self, work: Callable[[], Awaitable[T]], above: Cancellation
    ) -> WorkflowOutcome[T]:
        body = asyncio.create_task(self._attempt(work))
        self._tasks[body] = None
        body.add_done_callback(lambda _: self.cancellation.cancel())
        self.cancellation.on_cancel(lambda _: [task.cancel() for task in self._tasks])
        stop_following = above.on_cancel(self.cancellation.cancel)
        try:
            await outlast(self._tasks, self.cancellation)
        finally:
            stop_following()
        outcome = WorkflowInterrupted() if body.cancelled() else body.result()
        return replace(outcome, run_id=self._run_id, usage=self._usage, cost=self._cost)

    @contextmanager
    def busy(self) -> Generator[None]:
        """Around each call that the workflow's code makes, from whichever task."""
        if self.cancellation.cancelled:
            raise asyncio.CancelledError
        task = cast("asyncio.Task[Any]", asyncio.current_task())
        if task not in self._tasks:
            self._tasks[task] = None
            task.add_done_callback(self._tasks.pop)
        self._busy += 1
        try:
            yield
        finally:
            self._busy -= 1
            if not self._busy:
                self._idle.set()

    def note(self, step: StepOutcome[Any], cancelled: bool) -> None:
        self._usage += step.usage
        self._cost = None if self._cost is None or step.cost is None else self._cost + step.cost
        if isinstance(step, StepSuspended):
            self._waits.update((wait.id, wait) for wait in step.waits)
        # A step that the workflow itself has given up on leaves nothing undone.
        self._interrupted |= isinstance(step, StepInterrupted) and not cancelled
        if self._parent:
            self._parent.note(step, cancelled)

    async def _attempt(self, work: Callable[[], Awaitable[T]]) -> WorkflowOutcome[T]:
        outcome: WorkflowOutcome[T]
        try:
            outcome = WorkflowCompleted(await work())
        except Exception as error:
            outcome = _ending_for(error)
        if self.cancellation.cancelled:
            return WorkflowInterrupted()
        if isinstance(outcome, WorkflowFailed):
            return outcome
        if isinstance(outcome, WorkflowSuspended):
            self._waits.update((wait.id, wait) for wait in outcome.waits)
        if isinstance(outcome, WorkflowSuspended) or self._waits:
            # `gather` has raised for one branch. The others go on until they end or wait too.
            while self._busy:
                self._idle.clear()
                await self._idle.wait()
            return WorkflowSuspended(tuple(self._waits.values()))
        return WorkflowInterrupted() if self._interrupted else outcome


def _ending_for(error: Exception) -> WorkflowSuspended | WorkflowFailed | WorkflowInterrupted:
    match error:
        case ExceptionGroup():
            endings = [*map(_ending_for, error.exceptions)]
            return next((each for each in endings if isinstance(each, WorkflowFailed)), endings[0])
        case WorkflowIncompleteError(outcome=WorkflowFailed() as failure):
            return failure
        case WorkflowIncompleteError(outcome=StepFailed() as step):
            return WorkflowFailed(step.message, step)
        case WorkflowIncompleteError(outcome=StepSuspended(waits) | WorkflowSuspended(waits)):
            return WorkflowSuspended(waits)
        case WorkflowIncompleteError():
            return WorkflowInterrupted()
        case RunablyError():
            return WorkflowFailed(str(error), error)
        case _:
            return WorkflowFailed(f"The workflow raised {error!r}.", error)
