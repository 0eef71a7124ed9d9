"""The one seam between workflows and real agents."""

from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from runably_models import AgentDefinition, ConversationId, ModelRef, Segment, SessionId, TextPart
from runably_tool import Cancellation
from runably_workflow._outcomes import StepOutcome

T = TypeVar("T")


class AgentInvocation(Struct, Generic[T], frozen=True, kw_only=True):
    """One step of a workflow, as its invoker is asked to run it."""

    session: SessionId
    run_id: str
    conversation: ConversationId
    """The step's id, which is that of its conversation too. It changes if any other field does."""
    prompt: tuple[Segment, ...]
    agent: str | AgentDefinition | None
    model: ModelRef | None
    output: type[T]

    @property
    def text(self) -> str:
        """The prompt, less its images and files."""
        return "\n".join(part.text for part in self.prompt if isinstance(part, TextPart))


class AgentInvoker(Protocol):
    """Runs the steps of a workflow as conversations."""

    async def invoke(
        self, invocation: AgentInvocation[T], cancellation: Cancellation
    ) -> StepOutcome[T]:
        """Start the invocation, carry on with it or only report it, whichever it needs.

        The same one may come again, also from two processes at once, and no work may be repeated.
        Once `cancellation` is cancelled, stop the agent and return. Usage covers every attempt.
        """
        ...

    def parse(self, text: str, output: type[T]) -> T:
        """The `output` that went with a completed step's `text`, or an `InvalidInputError`."""
        ...
