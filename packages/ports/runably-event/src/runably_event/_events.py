"""The closed set of events that a run emits.

A run has turns. A turn has one reply, whose calls may end after it, even in a later run. Each
thing that starts ends exactly once, and nothing but `TextWithdrawn` is emitted for it afterwards.
"""

from typing import Any, TypeAlias

from msgspec import Struct

from runably_models import (
    Answer,
    CacheBreak,
    ConversationId,
    ErrorInfo,
    HookError,
    JsonObject,
    Message,
    MessageId,
    Parent,
    PartId,
    Period,
    ProviderCall,
    ProviderResult,
    ReasoningDelta,
    Role,
    RunId,
    RunResult,
    SetDisplay,
    TextDelta,
    ToolCallChunk,
    ToolCallId,
    ToolData,
    ToolInputParam,
    ToolInputProgress,
    ToolResult,
    Usage,
    Wait,
)


class _Event(Struct, frozen=True):
    conversation: ConversationId


class RunStarted(_Event, frozen=True, tag="run_started"):
    """A run has begun, or is being carried on."""

    run: RunId
    agent: str
    model: str | None = None
    """Its "provider/model", unless it was given a client."""
    parent: Parent | None = None
    """The call that started it, if it is a subagent's."""


class RunEnded(_Event, frozen=True, tag="run_ended"):
    """Emitted once the exit is stored and the conversation is free for the next run."""

    run: RunId
    result: RunResult[Any]


class TurnStarted(_Event, frozen=True, tag="turn_started"):
    """The model is being asked."""

    turn: int
    """Counts from 1 for each `send`."""


class TurnEnded(_Event, frozen=True, tag="turn_ended"):
    """A reply has ended, and its calls have gone as far as they can."""

    turn: int


class MessageStarted(_Event, frozen=True, tag="message_started"):
    """A message has begun."""

    message: MessageId
    role: Role


class MessageUpdated(_Event, frozen=True, tag="message_updated"):
    """More of a reply's text or reasoning has come."""

    message: MessageId
    delta: TextDelta | ReasoningDelta


class MessageEnded(_Event, frozen=True, tag="message_ended"):
    """A message is whole."""

    message: Message


class TextWithdrawn(_Event, frozen=True, tag="text_withdrawn"):
    """The end of a reply's text no longer counts, so take it off the page.

    It can come after the reply has ended, even in a later run, but before any other message.
    """

    message: MessageId
    text: str
    """All of the reply's text, or what came after its last call."""


class ToolStarted(_Event, frozen=True, tag="tool_started"):
    """The model has begun to write a call."""

    part: PartId
    tool: str
    message: MessageId
    script: PartId | None = None
    """The call whose script makes this one, if the model does not."""


class ToolRunning(Struct, frozen=True, tag="tool_running"):
    """The call is allowed and its turn has come."""

    arguments: JsonObject
    tool: str
    call_id: ToolCallId


class ToolProgress(Struct, frozen=True, tag="tool_progress"):
    """What a running tool says of its progress."""

    text: str
    data: ToolData | None = None


ToolUpdate: TypeAlias = (
    ToolCallChunk | ToolInputProgress | ToolInputParam | SetDisplay | ToolRunning | ToolProgress
)
"""News of a call that has not ended."""


class ToolUpdated(_Event, frozen=True, tag="tool_updated"):
    """There is news of a call that has no result yet."""

    part: PartId
    update: ToolUpdate


class ToolEnded(_Event, frozen=True, tag="tool_ended"):
    """A call has its result."""

    part: PartId
    tool: str
    label: str
    result: ToolResult
    ran: Period | None = None
    """When the tool ran. Results come in call order, so that may be well before this event."""


class ProviderToolCalled(_Event, frozen=True, tag="provider_tool_called"):
    """The model has called a tool that its provider runs."""

    message: MessageId
    call: ProviderCall


class ProviderToolReturned(_Event, frozen=True, tag="provider_tool_returned"):
    """The provider has told what came of such a call. It does not always."""

    message: MessageId
    result: ProviderResult


class WaitOpened(_Event, frozen=True, tag="wait_opened"):
    """Emitted just before `RunEnded`, when the wait can be answered."""

    wait: Wait


class WaitAnswered(_Event, frozen=True, tag="wait_answered"):
    """A wait got its answer."""

    answer: Answer


class RetryScheduled(_Event, frozen=True, tag="retry_scheduled"):
    """A request failed, and another follows in `delay` seconds."""

    attempt: int
    delay: float
    error: ErrorInfo
    fallback: str | None = None
    """The model that takes over, if one does."""


class UsageReported(_Event, frozen=True, tag="usage_reported"):
    """One reply's usage, and the run's so far."""

    usage: Usage
    total: Usage
    cost: float | None = None
    total_cost: float | None = None
    """Both in US dollars, if known."""


class PromptBlocked(_Event, frozen=True, tag="prompt_blocked"):
    """A guardrail turned away a prompt, a steer or a follow-up. No run begins or ends for it."""

    refusal: str | None
    """None if the hook failed."""


class HookFailed(_Event, frozen=True, tag="hook_failed"):
    """A hook raised, or reported an error."""

    error: HookError


class ToolsMissing(_Event, frozen=True, tag="tools_missing"):
    """A toolset cannot give all its tools, and says why. Each reason comes once in a run."""

    reason: str


class CompactionStarted(_Event, frozen=True, tag="compaction_started"):
    """The older part of the conversation is being summarised."""


class CompactionEnded(_Event, frozen=True, tag="compaction_ended"):
    """A compaction is over. `error` is set if it failed."""

    error: ErrorInfo | None = None


class CacheBroken(_Event, frozen=True, tag="cache_broken"):
    """A request does not extend the one before, so the provider's cache misses from some point."""

    causes: tuple[CacheBreak, ...]


class QueueDelivered(_Event, frozen=True, tag="queue_delivered"):
    """A message that was sent during the run has entered the conversation."""

    message: MessageId


class Lagged(_Event, frozen=True, tag="lagged"):
    """This subscriber fell behind and missed events. Reload the conversation to catch up."""

    missed: int


SessionEvent: TypeAlias = (
    RunStarted
    | RunEnded
    | TurnStarted
    | TurnEnded
    | MessageStarted
    | MessageUpdated
    | MessageEnded
    | TextWithdrawn
    | ToolStarted
    | ToolUpdated
    | ToolEnded
    | ProviderToolCalled
    | ProviderToolReturned
    | WaitOpened
    | WaitAnswered
    | RetryScheduled
    | UsageReported
    | PromptBlocked
    | HookFailed
    | ToolsMissing
    | CompactionStarted
    | CompactionEnded
    | CacheBroken
    | QueueDelivered
    | Lagged
)
"""Any event of a run."""
