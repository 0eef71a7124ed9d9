"""A conversation as it is stored: entries that are only ever appended.

This is a storage format. A field that is added needs a default, and a tag never changes.
"""

from typing import Literal, TypeAlias

from msgspec import Struct

from runably_models._agents import ModelSettings
from runably_models._errors import ErrorInfo, HookError
from runably_models._ids import ConversationId, MessageId, PartId, RunId
from runably_models._json import JsonObject
from runably_models._messages import FinalResult, FinishReason, Message, Part, Period, ToolPart
from runably_models._provider_tools import Source
from runably_models._results import ExitReason
from runably_models._sessions import PermissionMode
from runably_models._tool_results import ToolResult
from runably_models._usage import Spent, Tally, Usage
from runably_models._waits import Answer, Wait


class _Entry(Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class Request(_Entry, frozen=True, tag="request"):
    """Begins a run, and holds what any process needs to see it through.

    One with the id of a run that is still open gives that run new options and new time.
    """

    run: RunId
    at: float
    agent: str = ""
    model: str | None = None
    prompt: MessageId | None = None
    """The message that follows, unless the run only carries on."""
    deferred: Message | None = None
    """That message, if calls that a person has approved must run before it is added."""
    config: JsonObject = {}
    """The fields of the `LoopConfig` that differ from the runtime's own."""
    output: JsonObject | None = None
    """The JSON Schema of the answer."""
    typed: bool = False
    """Whether the caller expects a value of a Python type, which no store can hold."""
    tools: tuple[str, ...] = ()
    """The names of the tools that the caller brought, without which nobody else can go on."""
    scheduled: bool = False
    """Whether it was left to workers, so that having no lease does not mean a crash."""
    checked: bool = False
    """Whether the caller has a `check`, without which no answer may count."""


class RunOpened(_Entry, frozen=True, tag="run_opened"):
    """A process has taken the run up. Format 1 has no `Request`, and gives the rest here."""

    run: RunId
    prompt: MessageId | None = None
    agent: str = ""
    model: str | None = None


class RunParked(_Entry, frozen=True, tag="run_parked"):
    """The process has done all that it could or was asked to, so it did not crash."""


class MessageAdded(_Entry, frozen=True, tag="message_added"):
    """A whole user message, or a reply that has no parts yet."""

    message: Message


class PartAdded(_Entry, frozen=True, tag="part_added"):
    """One more part of the last reply."""

    part: Part


class ReplyFinished(_Entry, frozen=True, tag="reply_finished"):
    """A model's reply ended."""

    finish: FinishReason
    usage: Usage | None = None
    cost: float | None = None
    at: float | None = None


class TextRemoved(_Entry, frozen=True, tag="text_removed"):
    """The last reply loses the text after its last call, since the model will be asked afresh."""


class CallStarted(_Entry, frozen=True, tag="call_started"):
    """A call with an effect is about to run. It is on disk before the effect."""

    part: PartId
    to_reconcile: JsonObject | None = None
    """The arguments that it runs with, if its tool can find out later how it ended."""


class CallReset(_Entry, frozen=True, tag="call_reset"):
    """A call that started is known to have had no effect, so it counts as not started."""

    part: PartId


class CallParked(_Entry, frozen=True, tag="call_parked"):
    """A call began to wait."""

    wait: Wait


class CallAnswered(_Entry, frozen=True, tag="call_answered"):
    """A call's wait got its answer."""

    answer: Answer


class CallSettled(_Entry, frozen=True, tag="call_settled"):
    """A call got its result."""

    part: PartId
    result: ToolResult
    ran: Period | None = None
    in_script: bool = False
    """If so, no model has seen the result, and no search finds it."""


class UsageAdded(_Entry, frozen=True, tag="usage_added"):
    """Tokens that were spent on the run's behalf, outside its replies."""

    usage: Usage
    cost: float | None = None


class ChildCounted(_Entry, frozen=True, tag="child_counted"):
    """What a subagent, and those below it, have used since it was last counted."""

    child: ConversationId
    used: Tally
    ended: bool = False


class InstructionsSet(_Entry, frozen=True, tag="instructions_set"):
    """What an agent's instructions function gave. It holds until the next prompt."""

    agent: str
    text: str


CacheBreak: TypeAlias = Literal[
    "compaction",
    "handoff",
    "instructions",
    "tools",
    "output",
    "settings",
    "model",
    "fallback",
    "refusal",
]
"""Why a request does not extend the one before it."""


class SetupChanged(_Entry, frozen=True, tag="setup"):
    """What the requests from here on hold beside their messages.

    `system`, `tools` and `output` are each JSON if that is short, and else the JSON's SHA-256.
    """

    model: str | None = None
    system: str = "[]"
    tools: str = "[[],[]]"
    """The host's, and then the provider's."""
    output: str = "null"
    settings: ModelSettings = ModelSettings()
    mode: PermissionMode = PermissionMode.DEFAULT
    breaks: tuple[CacheBreak, ...] = ()
    texts: dict[str, str] = {}
    """The JSON of each new digest, unless the store has it as an attachment."""

    @property
    def digests(self) -> list[str]:
        return [each for each in (self.system, self.tools, self.output) if _is_digest(each)]


def _is_digest(text: str) -> bool:
    return text[0] in "0123456789abcdef"


class AsideAsked(_Entry, frozen=True, tag="aside_asked"):
    """A request whose reply is no part of the history, as for a summary."""

    shared: int
    """How many of the history's messages came before the question."""
    question: Message


class HookReported(_Entry, frozen=True, tag="hook_reported"):
    """A hook reported an error."""

    error: HookError


class RunClosed(_Entry, frozen=True, tag="run_closed"):
    """A run came to an exit."""

    exit: ExitReason
    error: ErrorInfo | None = None
    waits_below: tuple[Wait, ...] = ()
    """All that people must answer, if the run paused with subagents."""
    dropped_text: str = ""
    """Text that a deadline cut. It is part of the result, and not of the history."""
    refusal: str | None = None
    final: FinalResult | None = None


class HistoryReplaced(_Entry, frozen=True, tag="history_replaced"):
    """What the model sees from here on in place of all before. No message is lost by it.

    It also holds the rest of what a run needs from the past, so that a load can start here.
    """

    messages: tuple[Message, ...]
    spent: Spent = Spent()
    keys: tuple[str, ...] = ()
    in_doubt: tuple[ToolPart, ...] = ()
    abandoned_children: tuple[ConversationId, ...] = ()
    reply_text: str = ""
    """The last reply as it was given, since `messages` may have cut it or left it out."""
    request: Request | None = None
    closed: RunClosed | None = None
    used: Tally = Tally()
    total: Tally = Tally()
    counted: dict[ConversationId, Tally] = {}
    hook_errors: tuple[HookError, ...] = ()
    handed_to: str | None = None
    handoffs: int = 0
    instructions: dict[str, str] = {}
    instructed: tuple[str, ...] = ()
    sources: tuple[Source, ...] = ()
    setup: SetupChanged | None = None


Entry: TypeAlias = (
    Request
    | RunOpened
    | RunParked
    | MessageAdded
    | PartAdded
    | ReplyFinished
    | TextRemoved
    | CallStarted
    | CallReset
    | CallParked
    | CallAnswered
    | CallSettled
    | UsageAdded
    | ChildCounted
    | HookReported
    | InstructionsSet
    | SetupChanged
    | AsideAsked
    | HistoryReplaced
    | RunClosed
)
"""One entry of a conversation's journal."""
