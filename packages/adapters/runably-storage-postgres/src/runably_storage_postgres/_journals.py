"""What a run reads and writes: the journal, the open waits and the queue."""

import time
from collections.abc import Mapping, Sequence

from runably_models import (
    AlreadyExistsError,
    ConversationId,
    ConversationStatus,
    Entry,
    LeaseLostError,
    MessageId,
    NotFoundError,
    SessionId,
    Wait,
)
from runably_storage import (
    ENTRY_CODEC,
    QUEUED_INPUT_CODEC,
    WAIT_CODEC,
    EncodedWrite,
    Lease,
    QueuedInput,
    Write,
    check_count,
    encode_write,
)
from runably_storage_postgres._columns import index_rows, utf8, utf8_or_null
from runably_storage_postgres._database import PostgresRole
from runably_storage_postgres._leases import fence
from runably_storage_postgres._pool import Call
from runably_storage_postgres._reports import scope

OF_CONVERSATION = "conversation = (SELECT seq FROM conversations WHERE id = $1)"


class Journals(PostgresRole):
    async def append(
        self,
        lease: Lease,
        entries: Sequence[Entry],
        *,
        status: ConversationStatus | None = None,
        waits: Sequence[Wait] | None = None,
        due_at: float | None = None,
    ) -> None:
        await self._append([Write(lease, entries, status, waits, due_at)])

    async def append_all(self, writes: Sequence[Write]) -> None:
        await self._append(writes)

    async def _append(self, writes: Sequence[Write]) -> None:
        if not writes:
            return
        leases = [write.lease for write in writes]
        appends = [Call("append", *_columns(encode_write(write, time.time()))) for write in writes]
        if len(writes) > 1:  # One append is its own fence.
            fences = Call("first_lost", *map(list, zip(*map(fence, leases), strict=True)))
            appends = [fences, Call("least", *appends)]
        if (outcome := await self._database.write("coalesce", *appends)) <= 0:
            raise LeaseLostError(leases[-outcome].conversation)
        for lease in leases:
            self._database.feed.journals.wake(utf8(lease.conversation))

    async def read_entries(
        self, conversation: ConversationId, after: int = 0, limit: int | None = None
    ) -> Sequence[Entry]:
        check_count("after", after)
        check_count("limit", limit)
        query = """
            SELECT page.body FROM conversations LEFT JOIN LATERAL (
                SELECT position, entries.body FROM entries
                WHERE conversation = seq AND position > $2 ORDER BY position LIMIT $3
            ) AS page ON true WHERE id = $1 ORDER BY position"""
        if not (bodies := await self._database.values(query, utf8(conversation), after, limit)):
            raise NotFoundError("conversation", conversation)
        return [ENTRY_CODEC.decode(body) for body in bodies if body is not None]

    async def find_message(
        self, conversation: ConversationId, message: MessageId | None = None, *, back: int = 0
    ) -> int:
        check_count("back", back)
        query = """
            SELECT CASE WHEN $3::bigint = 0 OR found IS NULL THEN found ELSE coalesce((
                SELECT position FROM messages WHERE conversation = seq AND position < found
                ORDER BY position DESC LIMIT 1 OFFSET greatest($3 - 1, 0)
            ), 1) END - 1 FROM conversations, LATERAL (
                SELECT CASE WHEN $2::bytea IS NULL THEN length + 1 ELSE (
                    SELECT max(position) FROM messages WHERE conversation = seq AND id = $2
                ) END
            ) AS start (found) WHERE id = $1"""
        found = await self._database.values(query, utf8(conversation), utf8_or_null(message), back)
        if not found:
            raise NotFoundError("conversation", conversation)
        if found[0] is None:
            raise NotFoundError("message", str(message))
        return found[0]

    async def wait_for_entries(self, conversation: ConversationId, after: int) -> int:
        async def measure() -> int:
            query = "SELECT length FROM conversations WHERE id = $1"
            if not (found := await self._database.values(query, key)):
                raise NotFoundError("conversation", conversation)
            return found[0]

        check_count("after", after)
        key = utf8(conversation)
        return await self._database.watch(self._database.feed.journals, key, after, measure)

    async def list_waits(
        self,
        conversation: ConversationId | None = None,
        *,
        session: SessionId | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> Sequence[Wait]:
        condition, arguments = scope(conversation, session, metadata)
        query = f"""
            SELECT waits.body FROM waits JOIN conversations ON seq = conversation
            WHERE {condition} ORDER BY conversation, position"""
        return [WAIT_CODEC.decode(body) for body in await self._database.values(query, *arguments)]

    async def enqueue(self, item: QueuedInput) -> None:
        body = QUEUED_INPUT_CODEC.encode(item)
        outcome = await self._database.write(
            "enqueue", utf8(item.conversation), utf8(item.id), body
        )
        if not outcome:
            raise NotFoundError("conversation", item.conversation)
        if outcome < 0:
            raise AlreadyExistsError(item.id)

    async def list_queued(
        self,
        conversation: ConversationId,
        *,
        since: MessageId | None = None,
        limit: int | None = None,
    ) -> Sequence[QueuedInput]:
        first = f"SELECT seq FROM queue WHERE {OF_CONVERSATION} AND sha256(id) = sha256($2)"
        query = (
            f"SELECT body FROM queue WHERE {OF_CONVERSATION} "
            f"AND ($2::bytea IS NULL OR seq >= ({first})) ORDER BY seq LIMIT $3"
        )
        start = None if since is None else utf8(since)
        bodies = await self._database.values(query, utf8(conversation), start, limit)
        return [QUEUED_INPUT_CODEC.decode(body) for body in bodies]

    async def dequeue(self, conversation: ConversationId, item: MessageId) -> bool:
        return await self._database.write("dequeue", utf8(conversation), utf8(item)) > 0


def _columns(write: EncodedWrite) -> tuple[object, ...]:
    waits = write.waits and [
        (None, n, utf8(key), body) for n, (key, body) in enumerate(write.waits, 1)
    ]
    standing = write.status, write.due_at, write.index.updated_at
    return *fence(write.lease), write.entries, *standing, waits, *index_rows(write.index)
