"""The points at which a process can be killed, and the parts that announce them."""

from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from children import Parent

from runably_sdk import (
    Answer,
    CallAnswered,
    CallSettled,
    CallStarted,
    ConversationId,
    ConversationStatus,
    Entry,
    Lease,
    MessageUpdated,
    RunClosed,
    RunEnded,
    SessionEvent,
    SqliteStorage,
    ToolCallChunk,
    ToolEnded,
    ToolUpdated,
    TurnStarted,
    Write,
)


class Phase(Enum):
    OPENING = "opening the store"
    STREAMING = "streaming"
    WRITING = "writing behind the run"
    BEFORE_MARK = "before the started mark"
    AFTER_MARK = "after the started mark"
    IN_EFFECT = "inside the effect"
    AFTER_EFFECT = "after the effect"
    RESULT = "storing a result"
    EXIT = "storing an exit"
    BEFORE_CLAIM = "before the claim"
    AFTER_CLAIM = "after the claim"
    RECOVERY = "recovering from a kill"


class Claimed(NamedTuple):
    """The store has said that it took these answers."""

    answers: Sequence[Answer]


class Probe(SqliteStorage):
    """The real store, and a sink, which tell the parent where the run has got to."""

    def __init__(self, path: Path, parent: Parent) -> None:
        super().__init__(path)
        self._parent = parent
        self._recovering = False
        self._marked = set[str]()

    def emit(self, event: SessionEvent) -> None:
        match event:
            case MessageUpdated() | ToolUpdated(update=ToolCallChunk()):
                self._parent.tell(Phase.STREAMING)
            case ToolEnded(part=part) if part in self._marked:
                self._parent.tell(Phase.AFTER_EFFECT)
            case TurnStarted() | RunEnded():
                self._recovering = False
            case _:
                pass

    async def acquire_lease(self, conversation: ConversationId, ttl: float) -> Lease:
        self._recovering = await self.get_status(conversation) is ConversationStatus.UNFINISHED
        self._reach(Phase.WRITING)
        return await super().acquire_lease(conversation, ttl)

    async def append(self, lease: Lease, entries: Sequence[Entry], **changes: Any) -> None:
        self._marked.update(entry.part for entry in entries if isinstance(entry, CallStarted))
        kinds = set(map(type, entries))
        if CallStarted in kinds:
            before, after = Phase.BEFORE_MARK, Phase.AFTER_MARK
        elif RunClosed in kinds:
            before = after = Phase.EXIT
        else:
            before = after = Phase.RESULT if CallSettled in kinds else Phase.WRITING
        self._reach(before)
        await super().append(lease, entries, **changes)
        self._reach(after)

    async def append_all(self, writes: Sequence[Write]) -> None:
        entries = [entry for write in writes for entry in write.entries]
        self._parent.tell(Phase.BEFORE_CLAIM)
        await super().append_all(writes)
        self._parent.tell(Claimed([e.answer for e in entries if isinstance(e, CallAnswered)]))
        self._parent.tell(Phase.AFTER_CLAIM)

    def _reach(self, phase: Phase) -> None:
        """Recovery lasts from taking over an unfinished conversation to its next turn or exit."""
        routine = phase not in (Phase.BEFORE_MARK, Phase.AFTER_MARK)
        self._parent.tell(Phase.RECOVERY if self._recovering and routine else phase)
