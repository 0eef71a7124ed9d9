"""What a fan-out does about failures, and what comes of it."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, Generic, TypeAlias, TypeVar

from msgspec import Struct

from runably_models import InvalidInputError
from runably_workflow._budget import check_count
from runably_workflow._outcomes import (
    StepCompleted,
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

T = TypeVar("T")

ZERO_CONCURRENCY = WorkflowFailed("A fan-out cannot run at concurrency 0. Give it 1 or more.")


class CollectAll(Struct, frozen=True):
    """Every input runs to its end."""


class FailFast(Struct, frozen=True):
    """The first failure interrupts the rest."""


class BestEffort(Struct, frozen=True):
    """Every input runs to its end, and at least so many must complete."""

    min_successes: int

    def __post_init__(self) -> None:
        check_count("min_successes", self.min_successes)


FanoutPolicy: TypeAlias = CollectAll | FailFast | BestEffort
"""What a fan-out does when one of its steps fails."""


class FanoutStatus(StrEnum):
    """How a fan-out as a whole ended."""

    COMPLETED = "completed"
    """Every input has completed or failed, and the policy is met."""
    SUSPENDED = "suspended"
    INTERRUPTED = "interrupted"
    FAILED_FAST = "failed_fast"
    SHORTFALL = "shortfall"
    REJECTED_ZERO_CONCURRENCY = "rejected_zero_concurrency"


class FanoutResult(Struct, Generic[T], frozen=True):
    """How a fan-out ended, with the outcome of each branch."""

    status: FanoutStatus
    outcomes: tuple[WorkflowOutcome[T], ...]
    """One for each input, in their order."""
    shortfall: int = 0
    """How many more successes `BestEffort` needs."""

    @property
    def outputs(self) -> list[T]:
        """One for each input. Raises unless all have completed."""
        self.check()
        if len(successes := self._successes()) < len(self.outcomes):
            raise WorkflowIncompleteError(self._failure())
        return successes

    @property
    def successes(self) -> list[T]:
        """The outputs of the inputs that completed. Raises as `check` does."""
        self.check()
        return self._successes()

    def check(self) -> None:
        """Unless the status is `COMPLETED`, raise what ends the workflow in the matching way."""
        match self.status:
            case FanoutStatus.COMPLETED:
                return
            case FanoutStatus.SUSPENDED:
                paused = (each for each in self.outcomes if isinstance(each, WorkflowSuspended))
                ending = WorkflowSuspended(tuple(wait for each in paused for wait in each.waits))
            case FanoutStatus.INTERRUPTED:
                ending = WorkflowInterrupted()
            case FanoutStatus.FAILED_FAST | FanoutStatus.SHORTFALL:
                ending = self._failure()
            case FanoutStatus.REJECTED_ZERO_CONCURRENCY:
                ending = ZERO_CONCURRENCY
        raise WorkflowIncompleteError(ending)

    def _successes(self) -> list[T]:
        return [each.output for each in self.outcomes if isinstance(each, WorkflowCompleted)]

    def _failure(self) -> WorkflowFailed:
        done = len(self._successes())
        needed = f", and {done + self.shortfall} are needed" if self.shortfall else ""
        summary = f"{done} of {len(self.outcomes)} inputs completed{needed}."
        for number, each in enumerate(self.outcomes, 1):
            if isinstance(each, WorkflowFailed):
                return WorkflowFailed(f"{summary} Input {number}: {each.message}", each.cause)
        return WorkflowFailed(summary)


def judge(outcomes: Sequence[WorkflowOutcome[T]], policy: FanoutPolicy) -> FanoutResult[T]:
    kinds = [type(outcome) for outcome in outcomes]
    needed = policy.min_successes if isinstance(policy, BestEffort) else 0
    shortfall = max(0, needed - kinds.count(WorkflowCompleted))
    if isinstance(policy, FailFast) and WorkflowFailed in kinds:
        status = FanoutStatus.FAILED_FAST
    elif WorkflowSuspended in kinds:
        status = FanoutStatus.SUSPENDED
    elif WorkflowInterrupted in kinds:
        status = FanoutStatus.INTERRUPTED
    else:
        status = FanoutStatus.SHORTFALL if shortfall else FanoutStatus.COMPLETED
    return FanoutResult(status, tuple(outcomes), shortfall)


_Mergeable: TypeAlias = str | StepOutcome[Any] | WorkflowOutcome[Any]


def merge_concat(results: Iterable[_Mergeable], titles: Iterable[str] | None = None) -> str:
    """Join results verbatim under numbered headers. One that failed or was interrupted says so.

    One that is suspended raises, as reading its output does, since its answer is still to come.
    """
    bodies = [*map(_body, results)]
    names = [""] * len(bodies) if titles is None else [*titles]
    if len(names) != len(bodies):
        raise InvalidInputError(f"{len(names)} titles for {len(bodies)} results. Give one each.")
    headers = (" ".join([f"## {number}.", *name.split()]) for number, name in enumerate(names, 1))
    return "\n\n".join(f"{header}\n\n{body}" for header, body in zip(headers, bodies, strict=True))


def _body(result: _Mergeable) -> str:
    match result:
        case str():
            return result
        case StepCompleted() | StepSuspended():
            return result.text
        case WorkflowCompleted() | WorkflowSuspended():
            return str(result.output)
        case StepFailed(message) | WorkflowFailed(message):
            return f"[Failed: {message}]"
        case StepInterrupted() | WorkflowInterrupted():
            return "[Interrupted]"
    raise InvalidInputError(f"Cannot merge a {type(result).__name__}. Give strings or outcomes.")
