"""Questions that span conversations: the sidebar, the bill and the search."""

from collections.abc import Mapping, Sequence
from itertools import islice
from math import inf

from runably_models import (
    ConversationId,
    SessionId,
    Usage,
)
from runably_storage import (
    CONVERSATION_CODEC,
    ENTRY_CODEC,
    ConversationSummary,
    Passage,
    UsageTotal,
    check_count,
    check_text,
    passages_of,
    words_of,
)
from runably_storage_sqlite._database import Database
from runably_storage_sqlite._leases import status_of
from runably_storage_sqlite._role import SqliteRole

_ENTRIES_AT_ONCE = 200  # Other writes get their turn in between.

_HAS_PAIR = """session IN (
    SELECT id FROM metadata JOIN sessions ON seq = metadata.session WHERE key = ? AND value = ?)"""
_RECENT = """
    SELECT seq, body, status, updated_at, due_at FROM conversations
    WHERE {} AND parent IS NULL AND (updated_at, seq) < (?, ?)
    ORDER BY updated_at DESC, seq DESC"""
_UNSEARCHED = """
    SELECT conversation, position, entries.body, sessions.seq FROM conversations
    CROSS JOIN entries ON conversation = conversations.seq AND position > searched
    JOIN sessions ON sessions.id = session WHERE {} ORDER BY conversations.seq, position LIMIT ?"""
_MATCHES = """
    SELECT id, position - 1, text FROM search
    JOIN passages ON passages.seq = search.rowid
    JOIN conversations ON conversations.seq = conversation
    WHERE search MATCH ? ORDER BY conversation DESC, position DESC, passages.seq DESC LIMIT ?"""


class Reports(SqliteRole):
    async def list_recent(
        self,
        session: SessionId | None,
        *,
        after: ConversationId | None = None,
        limit: int | None = None,
    ) -> Sequence[ConversationSummary]:
        def read(db: Database) -> list[ConversationSummary]:
            end, now = (inf, 0), self._clock.now()
            if after is not None:
                end = db.get("conversation", after, "updated_at"), db.get("conversation", after)
            with db.scan(_RECENT.format(condition), *arguments, *end) as rows:
                return [
                    ConversationSummary(
                        CONVERSATION_CODEC.decode(body), status_of(db, seq, status, now), *times
                    )
                    for seq, body, status, *times in islice(rows, limit)
                ]

        check_count("limit", limit)
        check_text(after)
        condition, arguments = _filters(None, session, None)
        return await self._worker.read(read)

    async def sum_usage(
        self,
        *,
        session: SessionId | None = None,
        metadata: Mapping[str, str] | None = None,
        since: float = -inf,
        until: float = inf,
    ) -> UsageTotal:
        condition, arguments = _filters(None, session, metadata)
        query = f"""
            SELECT sum(input), sum(output), sum(cache_read), sum(cache_write), sum(reasoning),
            total(cost) FROM usage WHERE {condition} AND at >= ? AND at < ?"""
        [(*tokens, cost)] = await self._worker.read(
            lambda db: db.rows(query, *arguments, since, until)
        )
        return UsageTotal(Usage(*(count or 0 for count in tokens)), cost)

    async def search(
        self,
        session: SessionId,
        query: str,
        *,
        conversation: ConversationId | None = None,
        limit: int | None = None,
    ) -> Sequence[Passage]:
        def read(db: Database) -> list[Passage]:
            # The scope is searched for as words, so other sessions' matches are never visited.
            terms = [*words, f"_s{_seq(db, 'sessions', session)}"]
            if conversation is not None:
                terms.append(f"_c{_seq(db, 'conversations', conversation)}")
            phrases = " ".join(f'"{term}"' for term in terms)
            rows = db.rows(_MATCHES, phrases, -1 if limit is None else limit)
            return [Passage(*row) for row in rows]

        check_count("limit", limit)
        check_text(session, query, conversation)
        if not (words := words_of(query)):
            return []
        await self._catch_up(session, conversation)
        return await self._worker.read(read)

    async def _catch_up(self, session: SessionId, conversation: ConversationId | None) -> None:
        """Index what was appended since the last search, which no append had to pay for."""
        one = [] if conversation is None else [conversation]
        query = _UNSEARCHED.format("session = ?" + " AND conversations.id = ?" * len(one))

        def index(db: Database) -> bool:
            rows = db.rows(query, session, *one, _ENTRIES_AT_ONCE)
            for seq, position, body, session_seq in rows:
                for text in passages_of(ENTRY_CODEC.decode(body)):
                    words = " ".join([f"_s{session_seq}", f"_c{seq}", *words_of(text)])
                    statement = "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)"
                    db.run(statement, seq, position, words, text)
                db.run("UPDATE conversations SET searched = ? WHERE seq = ?", position, seq)
            return len(rows) == _ENTRIES_AT_ONCE

        behind = await self._worker.read(lambda db: bool(db.rows(query, session, *one, 1)))
        while behind:
            behind = await self._worker.write(index)


def scope(
    conversation: ConversationId | None,
    session: SessionId | None,
    metadata: Mapping[str, str] | None,
) -> tuple[str, list[str]]:
    """A condition on a row's `conversation`, and its arguments."""
    conditions, arguments = _filters(conversation, session, metadata)
    inside = f"conversation IN (SELECT seq FROM conversations WHERE {conditions})"
    return inside if arguments else "1", arguments


def _filters(
    conversation: ConversationId | None,
    session: SessionId | None,
    metadata: Mapping[str, str] | None,
) -> tuple[str, list[str]]:
    filters: list[tuple[str, ...]] = [(_HAS_PAIR, *pair) for pair in (metadata or {}).items()]
    for column, value in (("id", conversation), ("session", session)):
        if value is not None:
            filters.append((f"{column} = ?", value))
    arguments = [argument for _, *given in filters for argument in given]
    check_text(*arguments)
    return " AND ".join(condition for condition, *_ in filters) or "1", arguments


def _seq(db: Database, table: str, key: str) -> int:
    return db.value(f"SELECT seq FROM {table} WHERE id = ?", key) or 0
