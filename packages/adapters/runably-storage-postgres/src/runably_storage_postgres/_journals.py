"""What a run reads and writes: the journal, the open waits and the queue."""

from collections.abc import Sequence

from runably_models import (
    AlreadyExistsError,
    Answer,
    CallAnswered,
    ConversationId,
    ConversationStatus,
    Entry,
    LeaseLostError,
    MessageId,
    NotFoundError,
    Wait,
    WaitNotOpenError,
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
from runably_storage_postgres._columns import digest, utf8
from runably_storage_postgres._database import PostgresRole
from runably_storage_postgres._leases import fence
from runably_storage_postgres._pool import Call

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
        appends = [Call("append", *_columns(encode_write(write))) for write in writes]
        fences = Call("first_lost", *map(list, zip(*map(fence, leases), strict=True)))
        # One append is its own fence.
        call = ("coalesce", fences, Call("least", *appends)) if appends[1:] else ("least", *appends)
        if (outcome := await self._database.write(*call)) <= 0:
            raise LeaseLostError(leases[-outcome].conversation)

    async def read_entries(self, conversation: ConversationId, after: int = 0) -> Sequence[Entry]:
        check_count("after", after)
        query = (
            "SELECT entries.body FROM conversations"
            " LEFT JOIN entries ON conversation = seq AND position > $2"
            " WHERE id = $1 ORDER BY position"
        )
        if not (bodies := await self._database.values(query, utf8(conversation), after)):
            raise NotFoundError("conversation", conversation)
        return [ENTRY_CODEC.decode(body) for body in bodies if body is not None]

    async def wait_for_entries(self, conversation: ConversationId, after: int) -> int:
        async def measure() -> int:
            [length] = await self._database.values("CALL watch($1, $2)", utf8(conversation), after)
            if length is None:
                raise NotFoundError("conversation", conversation)
            return length

        check_count("after", after)
        return await self._database.watch(digest(conversation), after, measure)

    async def list_waits(self, conversation: ConversationId | None = None) -> Sequence[Wait]:
        bodies = await (
            self._database.values("SELECT body FROM waits ORDER BY conversation, position")
            if conversation is None
            else self._database.values(
                f"SELECT body FROM waits WHERE {OF_CONVERSATION} ORDER BY position",
                utf8(conversation),
            )
        )
        return [WAIT_CODEC.decode(body) for body in bodies]

    async def claim_waits(self, lease: Lease, answers: Sequence[Answer]) -> None:
        bodies = [ENTRY_CODEC.encode(CallAnswered(answer)) for answer in answers]
        ids = [answer.wait for answer in answers]
        outcome = await self._database.write(
            "claim_waits", *fence(lease), [*map(utf8, ids)], bodies
        )
        if not outcome:
            raise LeaseLostError(lease.conversation)
        if outcome < 0:
            raise WaitNotOpenError(ids[-outcome - 1])

    async def enqueue(self, item: QueuedInput) -> None:
        body = QUEUED_INPUT_CODEC.encode(item)
        outcome = await self._database.write(
            "enqueue", utf8(item.conversation), utf8(item.id), body
        )
        if not outcome:
            raise NotFoundError("conversation", item.conversation)
        if outcome < 0:
            raise AlreadyExistsError(item.id)

    async def list_queued(self, conversation: ConversationId) -> Sequence[QueuedInput]:
        query = f"SELECT body FROM queue WHERE {OF_CONVERSATION} ORDER BY seq"
        bodies = await self._database.values(query, utf8(conversation))
        return [QUEUED_INPUT_CODEC.decode(body) for body in bodies]

    async def dequeue(self, conversation: ConversationId, item: MessageId) -> bool:
        return await self._database.write("dequeue", utf8(conversation), utf8(item)) > 0


def _columns(write: EncodedWrite) -> tuple[object, ...]:
    ids = [utf8(wait) for wait, _ in write.waits or ()]
    waits = None if write.waits is None else [body for _, body in write.waits]
    return *fence(write.lease), write.entries, write.status, write.due_at, ids, waits
