"""The values that only storage deals in."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from runably_models import (
    Conversation,
    ConversationId,
    ConversationStatus,
    Entry,
    MessageId,
    Segment,
    Usage,
    Wait,
)


class Lease(Struct, frozen=True):
    """The right to drive a conversation. Each new one has a greater fencing `token`."""

    conversation: ConversationId
    token: int


class Write(Struct, frozen=True):
    """The arguments of one `append`."""

    lease: Lease
    entries: Sequence[Entry]
    status: ConversationStatus | None = None
    waits: Sequence[Wait] | None = None
    due_at: float | None = None


class QueuedInput(Struct, frozen=True):
    """A message that arrived during a run. It keeps its id when it is delivered."""

    id: MessageId
    conversation: ConversationId
    delivery: Literal["steer", "follow_up"]
    segments: tuple[Segment, ...]
    synthetic: bool = False
    """Whether the runtime wrote it, and not a person."""


class Record(Struct, frozen=True):
    """`version` is never 0, and never comes back for its key, even after a delete."""

    key: str
    value: bytes
    version: int


class ConversationSummary(Struct, frozen=True):
    """A line of a sidebar."""

    conversation: Conversation
    status: ConversationStatus
    updated_at: float
    """When it was created, or last had a prompt or the end of an answer."""
    due_at: float | None = None


class UsageTotal(Struct, frozen=True):
    """Tokens and their cost, added up."""

    usage: Usage = Usage()
    cost: float = 0.0
    """The part of the cost that is known, in US dollars."""


class Passage(Struct, frozen=True):
    """The text of a message or of a tool's result, or a piece of a long one."""

    conversation: ConversationId
    position: int
    """How many entries come before the one that holds it."""
    text: str
