"""How a step ends, and how a workflow does.

As with a run, reading the answer of something that did not complete raises, so that a failure
cannot pass for an answer. A workflow that lets that error go ends the same way as its cause.
"""

from typing import Generic, NoReturn, TypeAlias, TypeVar, cast

from msgspec import Struct

from runably_models import (
    ConversationId,
    ErrorKind,
    ExitReason,
    RunIncompleteError,
    SessionId,
    Usage,
    Wait,
)

T = TypeVar("T")


class _Outcome(Struct, frozen=True, kw_only=True):
    usage: Usage = Usage()
    cost: float | None = 0.0
    """In US dollars, or None if not known. Both include what earlier attempts used."""


class _Step(_Outcome, frozen=True, kw_only=True):
    session: SessionId = SessionId("")
    conversation: ConversationId = ConversationId("")


class StepCompleted(_Step, Generic[T], frozen=True):
    """A step that gave its answer."""

    text: str
    output: T


class _IncompleteStep(_Step, frozen=True):
    @property
    def text(self) -> NoReturn:
        raise WorkflowIncompleteError(self)

    output = text


class StepSuspended(_IncompleteStep, frozen=True):
    """A step that waits for an answer."""

    waits: tuple[Wait, ...]


class StepFailed(_IncompleteStep, frozen=True):
    """A step that ended with no answer."""

    message: str
    exit: ExitReason = ExitReason.ERROR
    """`ERROR`, or the limit that was hit."""
    kind: ErrorKind | None = None


class StepInterrupted(_IncompleteStep, frozen=True):
    """A step that was stopped."""


StepOutcome: TypeAlias = StepCompleted[T] | StepSuspended | StepFailed | StepInterrupted
"""How one step of a workflow ended."""


class _Ending(_Outcome, frozen=True, kw_only=True):
    run_id: str = ""


class WorkflowCompleted(_Ending, Generic[T], frozen=True):
    """A workflow that gave its output."""

    output: T


class _IncompleteWorkflow(_Ending, frozen=True):
    @property
    def output(self) -> NoReturn:
        raise WorkflowIncompleteError(self)


class WorkflowSuspended(_IncompleteWorkflow, frozen=True):
    """A workflow whose steps wait for answers."""

    waits: tuple[Wait, ...]


class WorkflowFailed(_IncompleteWorkflow, frozen=True):
    """A workflow that ended with no output."""

    message: str
    cause: StepFailed | Exception | None = None


class WorkflowInterrupted(_IncompleteWorkflow, frozen=True):
    """A workflow that was stopped."""


WorkflowOutcome: TypeAlias = (
    WorkflowCompleted[T] | WorkflowSuspended | WorkflowFailed | WorkflowInterrupted
)
"""The end of a run, of a workflow that was descended into, or of one input of a fan-out."""


class WorkflowIncompleteError(RunIncompleteError):
    """The answer of a step or a workflow that did not complete was read."""

    def __init__(self, outcome: _IncompleteStep | _IncompleteWorkflow) -> None:
        super().__init__(outcome)
        self.outcome = outcome

    def __str__(self) -> str:
        match self.outcome:
            case StepFailed(message) | WorkflowFailed(message):
                why = f"It failed. {message} Run the same id to try again."
            case StepSuspended() | WorkflowSuspended():
                why = "It is suspended. Answer its `waits`, and run the same id again."
            case _:
                why = "It was interrupted. Run the same id to carry on."
        return f"There is no answer. {why}"


def unwrap(value: object) -> object:
    """Returning an outcome is the same as returning its output."""
    return cast("StepOutcome[object]", value).output if isinstance(value, _Outcome) else value
