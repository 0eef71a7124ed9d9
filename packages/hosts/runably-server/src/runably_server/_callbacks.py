"""The methods that a client serves, with what they are sent and what they return."""

from typing import Generic, Literal, TypeAlias, TypeVar

from msgspec import Struct

from runably_sdk import (
    Attachment,
    JsonObject,
    Question,
    ReplyCall,
    Resource,
    SessionEvent,
    Snapshot,
    ToolData,
    ToolResult,
)
from runably_server._params import CancelParams, RequestId

P = TypeVar("P")
R = TypeVar("R")

Decision: TypeAlias = Literal["allow", "deny", "ask", "reject"]


class EventParams(Struct, frozen=True):
    """One event of a request."""

    request: RequestId
    event: SessionEvent


class SnapshotParams(Struct, frozen=True):
    """What was stored when a `watch` began, or when it had fallen too far behind."""

    request: RequestId
    snapshot: Snapshot


class CallRef(Struct, frozen=True):
    """Which tool call a request from the server is about."""

    request: RequestId
    """The client's request that drives the run."""
    session: str
    conversation: str
    """A subagent has its own."""
    run: str
    part: str
    """The call's id, as in events."""
    tool: str


class CallToolParams(Struct, frozen=True):
    """A call to a client's tool."""

    call: CallRef
    arguments: JsonObject
    """They fit the tool's schema."""
    idempotency_key: str
    """The same on every attempt at this call, and on the model's repeat of one cut short."""


class CallToolResult(Struct, frozen=True):
    """What a tool returned. A tool that fails responds with an error instead."""

    text: str
    """For the model."""
    data: ToolData | None = None
    """For a UI."""
    attachments: tuple[Attachment, ...] = ()


class OnPromptParams(Struct, frozen=True):
    """A prompt, a steer, a follow-up or an answer's text that has not been stored or shown."""

    request: RequestId
    session: str
    conversation: str
    text: str
    attachments: tuple[Attachment, ...]


class OnPromptResult(Struct, frozen=True):
    """What is left of a message. Empty changes nothing."""

    text: str | None = None
    attachments: tuple[Attachment, ...] | None = None
    refusal: str | None = None
    """Turns the message away, with the exit or the error "blocked"."""


class OnReplyParams(Struct, frozen=True):
    """A whole reply that has not been stored or shown, and whose calls have not run."""

    request: RequestId
    session: str
    conversation: str
    run: str
    text: str
    calls: tuple[ReplyCall, ...]
    is_reasoning: bool
    """A reply's reasoning comes by itself. A refusal of that only leaves it out."""


class OnReplyResult(Struct, frozen=True):
    """What is left of a reply. Empty changes nothing."""

    text: str | None = None
    arguments: tuple[JsonObject, ...] | None = None
    """In place of the model's: one object for each of its calls, in order."""
    refusal: str | None = None
    """Throws the reply away. No call runs, and the exit is "blocked"."""


class PreToolParams(Struct, frozen=True):
    """A call that has not run. It comes again whenever it is resumed."""

    call: CallRef
    arguments: JsonObject


class PreToolResult(Struct, frozen=True):
    """What to change about a call. Empty changes nothing."""

    arguments: JsonObject | None = None
    """In place of the model's."""
    denial: str | None = None
    """Refuses the call. The model reads it."""


class PostToolParams(Struct, frozen=True):
    """A tool has returned."""

    call: CallRef
    arguments: JsonObject
    result: ToolResult


class PostToolResult(Struct, frozen=True):
    """What to change about a result. Empty changes nothing."""

    result: ToolResult | None = None


class OnStopParams(Struct, frozen=True):
    """The model has given its answer."""

    request: RequestId
    session: str
    conversation: str
    run: str
    text: str


class OnStopResult(Struct, frozen=True):
    """Whether the answer stands. Empty lets it."""

    feedback: str | None = None
    """Sends the agent back to work with this message."""


class CheckPermissionParams(Struct, frozen=True):
    """A call that the server's own rules do not deny."""

    call: CallRef
    arguments: JsonObject
    resource: Resource | None
    """What it touches, if it needs permission at all."""
    read_only: bool
    proposed: Decision
    """What the server's rules and the session's mode say: "allow" or "ask"."""
    reason: str
    """Why they ask, if they say."""


class CheckPermissionResult(Struct, frozen=True):
    """Whether a call may run."""

    decision: Decision
    reason: str = ""
    """For the model with "deny" or "reject", and for a person with "ask"."""


class AskUserParams(Struct, frozen=True):
    """A question for a person."""

    call: CallRef
    question: Question


class AskUserResult(Struct, frozen=True):
    """What the person said."""

    answer: str | None = None
    """With none, nobody is there, and the run pauses on the question."""


class Method(Struct, Generic[P, R], frozen=True):
    name: str
    params: type[P]
    result: type[R]
    """`NoneType` for a notification."""
    description: str


_NOTHING = type(None)

EVENT = Method("event", EventParams, _NOTHING, "An event. All come before the request's response.")
SNAPSHOT = Method("snapshot", SnapshotParams, _NOTHING, "A watched conversation, as stored.")
CANCEL = Method(
    "cancel",
    CancelParams,
    _NOTHING,
    "Stop work on a request of the server's, and respond to it once the work has stopped.",
)
CALL_TOOL = Method("call_tool", CallToolParams, CallToolResult, "Run one of the client's tools.")
ON_PROMPT = Method("on_prompt", OnPromptParams, OnPromptResult, "The guardrail on what comes in.")
ON_REPLY = Method("on_reply", OnReplyParams, OnReplyResult, "The guardrail on the model's replies.")
PRE_TOOL = Method("pre_tool", PreToolParams, PreToolResult, "The hook before any tool call.")
POST_TOOL = Method("post_tool", PostToolParams, PostToolResult, "The hook after any tool call.")
ON_STOP = Method("on_stop", OnStopParams, OnStopResult, "The hook on the model's answer.")
CHECK_PERMISSION = Method(
    "check_permission", CheckPermissionParams, CheckPermissionResult, "Decide on a tool call."
)
ASK_USER = Method("ask_user", AskUserParams, AskUserResult, "Ask a person, with no pause.")

CLIENT_METHODS = (
    EVENT,
    SNAPSHOT,
    CANCEL,
    CALL_TOOL,
    ON_PROMPT,
    ON_REPLY,
    PRE_TOOL,
    POST_TOOL,
    ON_STOP,
    CHECK_PERMISSION,
    ASK_USER,
)
