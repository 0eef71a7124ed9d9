"""The values that only storage deals in."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from runably_models import ConversationId, ConversationStatus, Entry, MessageId, Segment, Wait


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
