"""Questions that span conversations. With no index, each reads all that it is asked about."""

from collections.abc import Mapping, Sequence
from math import inf

from runably_models import (
    ConversationId,
    SessionId,
    Usage,
)
from runably_storage import (
    CONVERSATION_CODEC,
    ENTRY_CODEC,
    SESSION_CODEC,
    ConversationSummary,
    Passage,
    UsageTotal,
    check_count,
    check_text,
    passages_of,
    words_of,
)
from runably_storage_memory._state import ConversationRow, State


class Reports(State):
    async def list_recent(
        self,
        session: SessionId | None,
        *,
        after: ConversationId | None = None,
        limit: int | None = None,
    ) -> Sequence[ConversationSummary]:
        check_count("limit", limit)
        with self._lock:
            rows = self._in_sessions(session).values()
            end = (inf, inf) if after is None else _recency(self._conversations.get(after))
            older = (row for row in rows if row.parent is None and _recency(row) < end)
            now = self._clock.now()
            return [
                ConversationSummary(
                    CONVERSATION_CODEC.decode(row.body),
                    row.status_at(now),
                    row.updated_at,
                    row.due_at,
                )
                for row in sorted(older, key=_recency, reverse=True)[:limit]
            ]

    async def sum_usage(
        self,
        *,
        session: SessionId | None = None,
        metadata: Mapping[str, str] | None = None,
        since: float = -inf,
        until: float = inf,
    ) -> UsageTotal:
        pairs = dict(metadata or {})
        check_text(session, *pairs, *pairs.values())
        with self._lock:
            rows = [
                row
                for key, row in self._sessions.rows.items()
                if session in (None, key)
                and pairs.items() <= SESSION_CODEC.decode(row.body).metadata.items()
            ]
            used = [each for row in rows for each in row.usage if since <= each.at < until]
        tokens = sum((Usage(*each[1:6]) for each in used), Usage())
        return UsageTotal(tokens, sum((each.cost for each in used), 0.0))

    async def search(
        self,
        session: SessionId,
        query: str,
        *,
        conversation: ConversationId | None = None,
        limit: int | None = None,
    ) -> Sequence[Passage]:
        check_count("limit", limit)
        check_text(query, conversation)
        words = set(words_of(query))
        with self._lock:
            rows = self._in_sessions(session).items()
            journals = {key: [*row.journal] for key, row in rows if conversation in (None, key)}
        found = [
            Passage(key, position, text)
            for key, journal in journals.items()
            for position, body in enumerate(journal)
            for text in passages_of(ENTRY_CODEC.decode(body))
            if words and words.issubset(words_of(text))
        ]
        return found[::-1][:limit]


def _recency(row: ConversationRow) -> tuple[float, int]:
    return row.updated_at, row.rank
