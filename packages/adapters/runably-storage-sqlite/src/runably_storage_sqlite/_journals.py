"""What a run reads and writes: the journal, the open waits and the queue."""

from collections.abc import Mapping, Sequence
from itertools import islice

from runably_models import (
    AlreadyExistsError,
    ConversationId,
    ConversationStatus,
    Entry,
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
    check_text,
    encode_write,
)
from runably_storage_sqlite._database import Database
from runably_storage_sqlite._index import add_index
from runably_storage_sqlite._leases import fenced
from runably_storage_sqlite._reports import scope
from runably_storage_sqlite._role import SqliteRole

_OF_CONVERSATION = "conversation = (SELECT seq FROM conversations WHERE id = ?)"


class Journals(SqliteRole):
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
        encoded = [encode_write(write, self._clock.now()) for write in writes]
        await self._worker.write(lambda db: [_write(db, write) for write in encoded])
        for write in encoded:
            self._worker.feed.journals.wake(write.lease.conversation)

    async def read_entries(
        self, conversation: ConversationId, after: int = 0, limit: int | None = None
    ) -> Sequence[Entry]:
        def read(db: Database) -> list[Entry]:
            query = (
                "SELECT body FROM entries WHERE conversation = ? AND position > ? ORDER BY position"
            )
            with db.scan(query, db.get("conversation", conversation), after) as rows:
                return [ENTRY_CODEC.decode(body) for (body,) in islice(rows, limit)]

        check_count("after", after)
        check_count("limit", limit)
        check_text(conversation)
        return await self._worker.read(read)

    async def find_message(
        self, conversation: ConversationId, message: MessageId | None = None, *, back: int = 0
    ) -> int:
        def last(db: Database, seq: int, condition: str, value: object, skip: int) -> int | None:
            query = f"""
                SELECT position FROM messages WHERE conversation = ? AND {condition}
                ORDER BY position DESC LIMIT 1 OFFSET ?"""
            return db.value(query, seq, value, skip)

        def read(db: Database) -> int:
            seq = db.get("conversation", conversation)
            found = _length(db, seq) + 1 if message is None else last(db, seq, "id = ?", message, 0)
            if found is None:
                raise NotFoundError("message", str(message))
            if back:
                found = last(db, seq, "position < ?", found, back - 1) or 1
            return found - 1

        check_count("back", back)
        check_text(conversation, message)
        return await self._worker.read(read)

    async def wait_for_entries(self, conversation: ConversationId, after: int) -> int:
        async def measure() -> int:
            return await self._worker.read(
                lambda db: _length(db, db.get("conversation", conversation))
            )

        check_count("after", after)
        check_text(conversation)
        return await self._worker.feed.journals.wait(conversation, after, measure)

    async def list_waits(
        self,
        conversation: ConversationId | None = None,
        *,
        session: SessionId | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> Sequence[Wait]:
        condition, arguments = scope(conversation, session, metadata)
        query = f"SELECT body FROM waits WHERE {condition} ORDER BY conversation, seq"
        return await self._worker.read(
            lambda db: [WAIT_CODEC.decode(body) for body in db.values(query, *arguments)]
        )

    async def enqueue(self, item: QueuedInput) -> None:
        body = QUEUED_INPUT_CODEC.encode(item)

        def enqueue(db: Database) -> None:
            if not db.run(
                "INSERT OR IGNORE INTO queue (conversation, id, body)"
                " VALUES (?, ?, CAST(? AS TEXT))",
                db.get("conversation", item.conversation),
                item.id,
                body,
            ).rowcount:
                raise AlreadyExistsError(item.id)

        await self._worker.write(enqueue)

    async def list_queued(
        self,
        conversation: ConversationId,
        *,
        since: MessageId | None = None,
        limit: int | None = None,
    ) -> Sequence[QueuedInput]:
        check_text(conversation, since or "")
        query = f"SELECT body FROM queue WHERE {_OF_CONVERSATION}"
        values: list[object] = [conversation]
        if since is not None:
            query += f" AND seq >= (SELECT seq FROM queue WHERE {_OF_CONVERSATION} AND id = ?)"
            values += conversation, since
        query += " ORDER BY seq LIMIT ?"
        values.append(-1 if limit is None else limit)
        return await self._worker.read(
            lambda db: [QUEUED_INPUT_CODEC.decode(body) for body in db.values(query, *values)]
        )

    async def dequeue(self, conversation: ConversationId, item: MessageId) -> bool:
        check_text(conversation, item)
        statement = f"DELETE FROM queue WHERE {_OF_CONVERSATION} AND id = ?"
        return await self._worker.write(
            lambda db: db.run(statement, conversation, item).rowcount == 1
        )


def _length(db: Database, conversation: int) -> int:
    return db.value("SELECT max(position) FROM entries WHERE conversation = ?", conversation) or 0


def _write(db: Database, write: EncodedWrite) -> None:
    seq = fenced(db, write.lease)
    start = _length(db, seq)
    db.run_each(
        "INSERT INTO entries (conversation, position, body) VALUES (?, ?, CAST(? AS TEXT))",
        [(seq, position, body) for position, body in enumerate(write.entries, start + 1)],
    )
    add_index(db.connection, seq, start, write.index)
    if at := write.index.updated_at:
        statement = "UPDATE conversations SET updated_at = ? WHERE seq = ? AND updated_at < ?"
        db.run(statement, at, seq, at)
    if write.status is not None:
        statement = "UPDATE conversations SET status = ?, due_at = ? WHERE seq = ?"
        db.run(statement, write.status, write.due_at, seq)
    if write.waits is not None:
        db.run("DELETE FROM waits WHERE conversation = ?", seq)
        db.run_each(
            "INSERT INTO waits (conversation, id, body) VALUES (?, ?, CAST(? AS TEXT))",
            [(seq, *wait) for wait in write.waits],
        )
