"""How a run ends."""

from enum import StrEnum
from typing import Generic, TypeVar, cast

from msgspec import UNSET, Struct, UnsetType

from runably_models._errors import ErrorInfo, HookError, RunIncompleteError
from runably_models._ids import ConversationId, RunId
from runably_models._provider_tools import Source
from runably_models._usage import Usage
from runably_models._waits import Wait

T = TypeVar("T")


class ExitReason(StrEnum):
    """Why a run ended. Only `COMPLETED` has an answer."""

    COMPLETED = "completed"
    WAITING_FOR_INPUT = "waiting_for_input"
    INTERRUPTED = "interrupted"
    MAX_TURNS = "max_turns"
    TIMEOUT = "timeout"
    CONTEXT_LIMIT = "context_limit"
    BUDGET = "budget"
    BLOCKED = "blocked"
    """A guardrail refused the prompt or the reply. The conversation can go on."""
    ERROR = "error"


class RunResult(Struct, Generic[T], frozen=True):
    """What came of one `send` or `resume`."""

    conversation: ConversationId
    exit: ExitReason
    partial_text: str = ""
    """The last reply's text, finished or not."""
    usage: Usage = Usage()
    waits: tuple[Wait, ...] = ()
    error: ErrorInfo | None = None
    hook_errors: tuple[HookError, ...] = ()
    cost: float | None = 0.0
    """In US dollars. None if a price, or a reply's usage, is not known."""
    parsed: T | UnsetType = UNSET
    """Read it through `output`."""
    id: RunId = RunId("")
    """The run's id. Whoever asks for that run gets this result."""
    agent: str = ""
    """The agent that has the conversation now, which a handoff changes."""
    refusal: str | None = None
    """What a guardrail said, if the exit is `BLOCKED`."""
    sources: tuple[Source, ...] = ()
    """The pages that its replies cite, each once, in order. A subagent's are its own."""
    final_tool: str | None = None
    """The tool whose result is the output, if one ended the run."""

    @property
    def output(self) -> T:
        """The answer as the type that was asked for, or else as text. Raises as `text` does."""
        text = self.text
        return cast("T", text) if self.parsed is UNSET else self.parsed

    @property
    def text(self) -> str:
        """The answer. Raises unless the run completed, so a failure never passes for one."""
        if self.exit is ExitReason.COMPLETED:
            return self.partial_text
        if self.exit is ExitReason.BLOCKED:
            raise RunIncompleteError("The run has no answer: it was BLOCKED. Show its `refusal`.")
        cause = f" ({self.error.kind}: {self.error.message})" if self.error else ""
        next_step = "Answer its `waits` with `resume`" if self.waits else "`resume` carries on"
        raise RunIncompleteError(
            f"The run has no answer: it ended with {self.exit.name}{cause}. "
            f"{next_step}, and `partial_text` holds what there was."
        )
