"""Messages, which are made of parts."""

from enum import StrEnum
from typing import TypeAlias

import msgspec
from msgspec import Struct

from runably_models._content import ErrorPart, FilePart, ImagePart, ReasoningPart, TextPart
from runably_models._ids import ConversationId, MessageId, PartId, ToolCallId
from runably_models._json import JsonObject
from runably_models._provider_tools import ProviderCall, ProviderResult, Source
from runably_models._tool_results import AbortReason, ToolAborted, ToolResult, ToolSuccess
from runably_models._tools import EarlyAction, SetDisplay
from runably_models._usage import Usage
from runably_models._waits import AnsweredWait, Wait


class Period(Struct, frozen=True):
    """In seconds since the epoch."""

    start: float
    end: float


class ToolPart(Struct, frozen=True, tag="tool", omit_defaults=True, gc=False):
    """A call and its result in one value, so that neither can be kept without the other."""

    id: PartId
    call_id: ToolCallId
    """The id that the provider sees. It is unique in the conversation."""
    name: str
    arguments: JsonObject
    """As the model wrote them; empty if they were not a JSON object."""
    result: ToolResult | None = None
    early_actions: tuple[EarlyAction, ...] = ()
    """What was decided while the arguments streamed."""
    repeats: PartId | None = None
    """An earlier, equal call that may or may not have had its effect."""
    started: bool = False
    """Set, and stored, before a call that is not read-only begins."""
    wait: Wait | None = None
    answered: tuple[AnsweredWait, ...] = ()
    child: ConversationId | None = None
    """The conversation that the call handed its work to."""
    written_at: float | None = None
    """When its arguments were whole."""
    ran: Period | None = None
    """When the tool was invoked and when it returned, in the run that settled the call."""
    inner: "tuple[ToolPart, ...]" = ()
    """The calls that this one's script has made, of which the model sees none."""
    script: PartId | None = None
    """The call whose script made this one."""
    wrapped: bool = False
    """Whether the model made it through `call_tool`, which is how the model is shown it again."""

    @property
    def label(self) -> str:
        """What the tool chose to show for the call while it streamed."""
        for action in reversed(self.early_actions):
            if isinstance(action, SetDisplay):
                return action.label
        return ""

    @property
    def idempotency_key(self) -> str:
        return self.repeats or self.id

    @property
    def changed_arguments(self) -> JsonObject | None:
        """The arguments that a person last put in place of the model's."""
        for given in reversed(self.answered):
            if given.answer.arguments is not None:
                return given.answer.arguments
        return None

    @property
    def ended_unseen(self) -> bool:
        """Whether nobody saw the call end, so that its effect may have happened, or may yet."""
        unseen = (AbortReason.OUTCOME_UNKNOWN, AbortReason.STILL_RUNNING)
        return isinstance(self.result, ToolAborted) and self.result.reason in unseen

    def fingerprint(self, arguments: JsonObject | None = None) -> bytes:
        """Equal for two calls exactly when their names and arguments are, key order aside."""
        arguments = self.arguments if arguments is None else arguments
        return msgspec.json.encode((self.name, arguments), order="sorted")


Part: TypeAlias = (
    TextPart
    | ReasoningPart
    | ImagePart
    | FilePart
    | ErrorPart
    | ToolPart
    | ProviderCall
    | ProviderResult
    | Source
)
"""One piece of a message, such as some text or a call."""


class FinalResult(Struct, frozen=True):
    """What a tool that ends the run returned, as JSON."""

    tool: str
    json: str

    @property
    def value(self) -> object:
        return msgspec.json.decode(self.json)

    @property
    def text(self) -> str:
        return value if isinstance(value := self.value, str) else self.json


class Role(StrEnum):
    """Who wrote a message."""

    USER = "user"
    ASSISTANT = "assistant"


class FinishReason(StrEnum):
    """Why a model's reply ended."""

    STOP = "stop"
    TOOL_CALLS = "tool_calls"
    LENGTH = "length"
    CONTENT_FILTER = "content_filter"
    PAUSE = "pause"
    OTHER = "other"
    BROKEN_OFF = "broken_off"
    """The provider gave none: an error, a cancel or a crash came first."""


# It holds only JSON, and so no cycle: the garbage collector need not walk a history.
class Message(Struct, frozen=True, omit_defaults=True, gc=False):
    """One message of a conversation, from the user or the model."""

    id: MessageId
    role: Role
    parts: tuple[Part, ...] = ()
    created_at: float = 0.0
    finish: FinishReason | None = None
    """Why a reply ended. None while it streams, and on a user message."""
    usage: Usage | None = None
    model: str | None = None
    """The "provider/model" that a reply came from, if it was named."""
    cost: float | None = None
    """What a reply cost, in US dollars, if that is known."""
    key: str | None = None
    """The key of the `send` that brought this message."""
    synthetic: bool = False
    """Whether the runtime wrote this user message, to steer the model."""
    finished_at: float | None = None
    """When a reply ended, unless a crash ended it."""
    agent: str | None = None
    """The agent that wrote a reply."""

    @property
    def text(self) -> str:
        return "".join([part.text for part in self.parts if isinstance(part, TextPart)])

    @property
    def calls(self) -> list[ToolPart]:
        return [part for part in self.parts if isinstance(part, ToolPart)]

    @property
    def all_parts(self) -> list[Part]:
        """With the calls that scripts made, each before its script's own."""
        parts: list[Part] = []
        for part in self.parts:
            parts += (*part.inner, part) if isinstance(part, ToolPart) else (part,)
        return parts

    @property
    def all_calls(self) -> list[ToolPart]:
        return [part for part in self.all_parts if isinstance(part, ToolPart)]

    @property
    def sources(self) -> list[Source]:
        return [part for part in self.parts if isinstance(part, Source)]

    @property
    def final(self) -> FinalResult | None:
        """That of its first final call to succeed, once all of its calls have ended."""
        for call in (calls := self.calls):
            if isinstance(call.result, ToolSuccess) and call.result.final:
                ended = self.finish and all(each.result for each in calls)
                return FinalResult(call.name, call.result.final) if ended else None
        return None

    @property
    def is_answer(self) -> bool:
        """Whether this is a reply that the model or a final tool ended, with nothing to run."""
        return (self.finish is FinishReason.STOP and not self.calls) or self.final is not None


class SystemPrompt(Struct, frozen=True):
    """Instructions as ordered sections, the most stable first."""

    sections: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "\n\n".join(self.sections)
