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
    Lease,
    QueuedInput,
    check_count,
    check_status,
)
from runably_storage_postgres._columns import digest, utf8
from runably_storage_postgres._database import PostgresRole
from runably_storage_postgres._leases import fence

OF_CONVERSATION = "conversation = (SELECT seq FROM conversations WHERE id = $1)"


class Journals(PostgresRole):
    async def append(
        self,
        lease: Lease,
        entries: Sequence[Entry],
        *,
        status: ConversationStatus | None = None,
        waits: Sequence[Wait] | None = None,
    ) -> None:
        check_status(status)
        bodies = [ENTRY_CODEC.encode(entry) for entry in entries]
        opened = None if waits is None else [WAIT_CODEC.encode(wait) for wait in waits]
        ids = [utf8(wait.id) for wait in waits or ()]
        if not await self._database.write("append", *fence(lease), bodies, status, ids, opened):
            raise LeaseLostError(lease.conversation)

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
