"""What format 2 keeps about a conversation, worked out from what format 1 kept."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from runably_models import (
    CallAnswered,
    ConversationStatus,
    Entry,
    ExitReason,
    RunClosed,
    RunOpened,
    StorageError,
)
from runably_storage._codecs import CONVERSATION_CODEC, ENTRY_CODEC, Codec
from runably_storage._index import JournalIndex, parent_of

T = TypeVar("T")


class Backfill:
    """What to note about a conversation when migrating a store of format 1.

    A damaged row is passed over, or it would keep the whole store from opening.
    """

    def __init__(self, body: bytes, status: str, entries: Iterable[bytes]) -> None:
        conversation = _read(CONVERSATION_CODEC, body)
        created_at = conversation.created_at if conversation else 0.0
        self._cut_short = False
        self.index = JournalIndex(self._follow(entries), created_at)
        self.parent = parent_of(conversation) if conversation else None
        self.updated_at = max(created_at, self.index.updated_at or created_at)
        crashed = self._cut_short and status == ConversationStatus.UNFINISHED
        self.due_at = self.updated_at if crashed and self.parent is None else None

    def _follow(self, bodies: Iterable[bytes]) -> Iterator[Entry | None]:
        for body in bodies:
            match entry := _read(ENTRY_CODEC, body):
                case RunOpened() | CallAnswered():
                    self._cut_short = True
                case RunClosed(exit=reason, waits_below=below):
                    # Unfinished, and parked with no person to wait for: its subagents were at work.
                    self._cut_short = reason is ExitReason.WAITING_FOR_INPUT and not below
                case _:
                    pass
            yield entry


def _read(codec: Codec[T], body: bytes) -> T | None:
    with suppress(StorageError):
        return codec.decode(body)
