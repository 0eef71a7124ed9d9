"""A conversation as it is stored: entries that are only ever appended.

This is a storage format. A field that is added needs a default, and a tag never changes.
"""

from typing import TypeAlias

from msgspec import Struct

from runably_models._errors import ErrorInfo
from runably_models._ids import ConversationId, MessageId, PartId, RunId
from runably_models._messages import FinishReason, Message, Part, Period, ToolPart
from runably_models._results import ExitReason
from runably_models._tool_results import ToolResult
from runably_models._usage import Spent, Usage
from runably_models._waits import Answer, Wait


class _Entry(Struct, frozen=True, omit_defaults=True):
    pass


class RunOpened(_Entry, frozen=True, tag="run_opened"):
    run: RunId
    prompt: MessageId | None = None
    """The message that the run was sent, unless it only carries on."""
    agent: str = ""
    model: str | None = None


class MessageAdded(_Entry, frozen=True, tag="message_added"):
    """A whole user message, or a reply that has no parts yet."""

    message: Message


class PartAdded(_Entry, frozen=True, tag="part_added"):
    """One more part of the last reply."""

    part: Part


class ReplyFinished(_Entry, frozen=True, tag="reply_finished"):
    finish: FinishReason
    usage: Usage | None = None
    cost: float | None = None
    at: float | None = None


class CallStarted(_Entry, frozen=True, tag="call_started"):
    part: PartId


class CallParked(_Entry, frozen=True, tag="call_parked"):
    wait: Wait


class CallAnswered(_Entry, frozen=True, tag="call_answered"):
    answer: Answer


class CallSettled(_Entry, frozen=True, tag="call_settled"):
    part: PartId
    result: ToolResult
    ran: Period | None = None


class UsageAdded(_Entry, frozen=True, tag="usage_added"):
    """Tokens that were spent on the run's behalf, outside its replies."""

    usage: Usage
    cost: float | None = None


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


class RunClosed(_Entry, frozen=True, tag="run_closed"):
    exit: ExitReason
    error: ErrorInfo | None = None
    waits_below: tuple[Wait, ...] = ()
    """A run that parked on subagents closes once more, with these, if they all need people."""


Entry: TypeAlias = (
    RunOpened
    | MessageAdded
    | PartAdded
    | ReplyFinished
    | CallStarted
    | CallParked
    | CallAnswered
    | CallSettled
    | UsageAdded
    | HistoryReplaced
    | RunClosed
)
