"""What a memory store holds. Values stay encoded, so no caller shares an object with it."""

import itertools
import threading
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from msgspec import Struct, field

from runably_models import (
    AlreadyExistsError,
    Clock,
    ConversationId,
    ConversationStatus,
    LeaseLostError,
    MessageId,
    NotFoundError,
    SessionId,
    SystemClock,
    WaitId,
    WorkspaceId,
)
from runably_storage import SESSION_CODEC, Lease, Record, UsageRow, Watchers, check_text


class _Ranked(Struct, kw_only=True):
    rank: int = 0
    """Its place in the order of creation."""


class Row(_Ranked):
    body: bytes


class Content(Struct, weakref=True):
    data: bytes


class ConversationRow(Row):
    session: SessionId
    parent: ConversationId | None
    updated_at: float
    status: ConversationStatus = ConversationStatus.IDLE
    due_at: float | None = None
    lease: Lease | None = None
    expires_at: float = 0.0
    journal: list[bytes] = field(default_factory=list[bytes])
    messages: list[tuple[int, MessageId]] = field(default_factory=list[tuple[int, MessageId]])
    usage: list[UsageRow] = field(default_factory=list[UsageRow])
    """Its session's list, which outlasts it."""
    waits: list[tuple[WaitId, bytes]] = field(default_factory=list[tuple[WaitId, bytes]])
    queue: dict[MessageId, bytes] = field(default_factory=dict[MessageId, bytes])
    attachments: dict[str, Content] = field(default_factory=dict[str, Content])

    def status_at(self, now: float) -> ConversationStatus:
        return ConversationStatus.RUNNING if self.lease and now < self.expires_at else self.status


class SessionRow(Row):
    workspace: WorkspaceId | None
    usage: list[UsageRow] = field(default_factory=list[UsageRow])
    conversations: dict[ConversationId, ConversationRow] = field(
        default_factory=dict[ConversationId, ConversationRow]
    )


class WorkspaceRow(Row):
    sessions: dict[SessionId, SessionRow] = field(default_factory=dict[SessionId, SessionRow])


K = TypeVar("K", bound=str)
R = TypeVar("R", bound=Row)


class Table(Generic[K, R]):
    def __init__(self, what: str) -> None:
        self._what = what
        self._ranks = itertools.count(1)
        self.rows: dict[K, R] = {}

    def find(self, key: K) -> R | None:
        check_text(key)
        return self.rows.get(key)

    def get(self, key: K) -> R:
        if (row := self.find(key)) is None:
            raise NotFoundError(self._what, key)
        return row

    def add(self, key: K, row: R, siblings: dict[K, R] | None = None) -> None:
        if key in self.rows:
            raise AlreadyExistsError(key)
        row.rank = next(self._ranks)
        self.rows[key] = row
        if siblings is not None:
            siblings[key] = row

    def after(self, key: K | None, rows: Mapping[K, R]) -> Iterable[R]:
        """Those of `rows` that were created after `key`."""
        rank = 0 if key is None else self.get(key).rank
        return (row for row in rows.values() if row.rank > rank)


class State:
    """The base of each role. Its methods hold `_lock`, and never await while they do."""

    def __init__(self, *, clock: Clock | None = None) -> None:
        self._clock = clock or SystemClock()
        self._lock = threading.Lock()
        self._watchers: Watchers[ConversationId] = Watchers()
        self._record_watchers: Watchers[tuple[str, str]] = Watchers()
        self._workspaces: Table[WorkspaceId, WorkspaceRow] = Table("workspace")
        self._sessions: Table[SessionId, SessionRow] = Table("session")
        self._conversations: Table[ConversationId, ConversationRow] = Table("conversation")
        self._records: dict[str, dict[str, Record]] = {}
        self._tokens = itertools.count(1)
        self._versions = itertools.count(1)

    @cached_property
    def _contents(self) -> WeakValueDictionary[str, Content]:
        return WeakValueDictionary()

    def _in_sessions(
        self, session: SessionId | None, metadata: Mapping[str, str] | None = None
    ) -> dict[ConversationId, ConversationRow]:
        """The conversations of the sessions that match, in order of creation."""
        pairs = dict(metadata or {})
        check_text(*pairs, *pairs.values())
        rows = self._conversations.rows
        if session is not None:
            parent = self._sessions.find(session)
            rows = parent.conversations if parent else {}
        if not pairs:
            return rows
        matches = {
            key
            for key, row in self._sessions.rows.items()
            if pairs.items() <= SESSION_CODEC.decode(row.body).metadata.items()
        }
        return {key: row for key, row in rows.items() if row.session in matches}

    def _fenced(self, lease: Lease) -> ConversationRow:
        row = self._conversations.find(lease.conversation)
        if row is None or row.lease != lease:
            raise LeaseLostError(lease.conversation)
        return row
