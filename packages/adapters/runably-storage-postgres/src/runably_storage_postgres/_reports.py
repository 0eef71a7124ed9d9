"""Questions that span conversations: the sidebar, the bill and the search."""

import asyncio
from collections.abc import Mapping, Sequence
from math import inf
from typing import Any

from runably_models import (
    ConversationId,
    ConversationStatus,
    NotFoundError,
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
from runably_storage_postgres._columns import pairs, utf8_or_null
from runably_storage_postgres._database import PostgresRole
from runably_storage_postgres._hierarchy import STATUS

_ENTRIES_AT_ONCE = 200

_RECENT = f"""
    SELECT page.* FROM (
        SELECT 'infinity'::float8, 0 WHERE $1::bytea IS NULL
        UNION ALL SELECT updated_at, seq FROM conversations WHERE id = $1
    ) AS previous (at, last) LEFT JOIN LATERAL (
        SELECT seq, body, {STATUS}, updated_at, due_at FROM conversations
        WHERE {{}} AND parent IS NULL
        AND (updated_at, seq) < (at, last) ORDER BY updated_at DESC, seq DESC LIMIT $2
    ) AS page ON true ORDER BY updated_at DESC, seq DESC"""


class Reports(PostgresRole):
    async def list_recent(
        self,
        session: SessionId | None,
        *,
        after: ConversationId | None = None,
        limit: int | None = None,
    ) -> Sequence[ConversationSummary]:
        check_count("limit", limit)
        condition, arguments = scope(None, session, None, utf8_or_null(after), limit)
        rows = await self._database.rows(_RECENT.format(condition), *arguments)
        if not rows:
            raise NotFoundError("conversation", str(after))
        return [
            ConversationSummary(CONVERSATION_CODEC.decode(body), ConversationStatus(status), *times)
            for _, body, status, *times in rows
            if body is not None
        ]

    async def sum_usage(
        self,
        *,
        session: SessionId | None = None,
        metadata: Mapping[str, str] | None = None,
        since: float = -inf,
        until: float = inf,
    ) -> UsageTotal:
        condition, arguments = scope(None, session, metadata, since, until)
        query = f"""
            SELECT sum(input), sum(output), sum(cache_read), sum(cache_write), sum(reasoning),
            sum(cost) FROM usage WHERE at >= $1 AND at < $2 AND {condition}"""
        [(*tokens, cost)] = await self._database.rows(query, *arguments)
        return UsageTotal(Usage(*(int(count or 0) for count in tokens)), cost or 0.0)

    async def search(
        self,
        session: SessionId,
        query: str,
        *,
        conversation: ConversationId | None = None,
        limit: int | None = None,
    ) -> Sequence[Passage]:
        check_count("limit", limit)
        check_text(query)
        words = " & ".join(_lexemes(query))
        condition, arguments = scope(conversation, session, None, words, limit)
        if not words:
            return []
        await self._catch_up(session, conversation)
        matches = f"""
            SELECT id, position - 1, text FROM passages JOIN conversations ON seq = conversation
            WHERE words @@ $1::text::tsquery AND {condition}
            ORDER BY conversation DESC, position DESC, piece DESC LIMIT $2"""
        rows = await self._database.rows(matches, *arguments)
        return [Passage(key.decode(), position, text.decode()) for key, position, text in rows]

    async def _catch_up(self, session: SessionId, conversation: ConversationId | None) -> None:
        """Index what was appended since the last search, which no append had to pay for."""
        condition, arguments = scope(conversation, session, None)
        behind = f"SELECT seq, length FROM conversations WHERE searched < length AND {condition}"
        unsearched = f"""
            SELECT position, entries.body FROM conversations
            JOIN entries ON conversation = seq AND position > searched
            WHERE seq = $1 AND position <= least($2, searched + {_ENTRIES_AT_ONCE})
            ORDER BY position"""
        for seq, length in await self._database.rows(behind, *arguments):
            while rows := await self._database.rows(unsearched, seq, length):
                columns = await asyncio.to_thread(_passage_columns, rows)
                await self._database.write(
                    "add_passages", seq, rows[0][0] - 1, rows[-1][0], *columns
                )


def scope(
    conversation: ConversationId | None,
    session: SessionId | None,
    metadata: Mapping[str, str] | None,
    *earlier: object,
) -> tuple[str, list[object]]:
    """A condition on `conversations`, and its arguments after the `earlier` ones."""
    filters = {
        "conversations.id = ${}": utf8_or_null(conversation),
        "session = (SELECT seq FROM sessions WHERE id = ${})": utf8_or_null(session),
        "session IN (SELECT seq FROM sessions WHERE pairs @> ${})": pairs(metadata or {}) or None,
    }
    given = {condition: value for condition, value in filters.items() if value is not None}
    conditions = [each.format(n) for n, each in enumerate(given, len(earlier) + 1)]
    return " AND ".join(conditions) or "true", [*earlier, *given.values()]


def _lexemes(text: str) -> list[str]:
    """In ASCII, which a database of any encoding holds."""
    return [word if word.isascii() else f"_{word.encode().hex()}" for word in words_of(text)]


def _passage_columns(rows: Sequence[Any]) -> tuple[list[int], list[str], list[bytes]]:
    found = [(at, text) for at, body in rows for text in passages_of(ENTRY_CODEC.decode(body))]
    words = [" ".join(_lexemes(text)) for _, text in found]
    return [at for at, _ in found], words, [text.encode() for _, text in found]
