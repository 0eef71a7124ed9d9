"""What a run works with: its lease, the journal, the open waits and the queue."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice

from runably_models import (
    AlreadyExistsError,
    BusyError,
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
from runably_storage_memory._state import ConversationRow, State


class Journals(State):
    async def acquire_lease(self, conversation: ConversationId, ttl: float) -> Lease:
        with self._lock:
            row = self._conversations.get(conversation)
            now = self._clock.now()
            if row.status_at(now) is ConversationStatus.RUNNING:
                raise BusyError(conversation)
            row.expires_at = now + ttl
            row.lease = Lease(conversation, next(self._tokens))
            return row.lease

    async def renew_lease(self, lease: Lease, ttl: float) -> None:
        with self._lock:
            self._fenced(lease).expires_at = self._clock.now() + ttl

    async def release_lease(self, lease: Lease) -> None:
        with self._lock:
            row = self._conversations.find(lease.conversation)
            if row and row.lease == lease:
                row.lease = None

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
        with self._lock:
            for row, write in [(self._fenced(write.lease), write) for write in encoded]:
                _write(row, write)
        for write in encoded:
            self._watchers.wake(write.lease.conversation)

    async def read_entries(
        self, conversation: ConversationId, after: int = 0, limit: int | None = None
    ) -> Sequence[Entry]:
        check_count("after", after)
        check_count("limit", limit)
        with self._lock:
            end = None if limit is None else after + limit
            bodies = self._conversations.get(conversation).journal[after:end]
        return [ENTRY_CODEC.decode(body) for body in bodies]

    async def find_message(
        self, conversation: ConversationId, message: MessageId | None = None, *, back: int = 0
    ) -> int:
        check_count("back", back)
        check_text(message)
        with self._lock:
            row = self._conversations.get(conversation)
            older = chain([(len(row.journal) + 1, None)], reversed(row.messages))
            for position, each in older:
                if each == message:
                    return (next(islice(older, back - 1, None), (1,))[0] if back else position) - 1
        raise NotFoundError("message", str(message))

    async def wait_for_entries(self, conversation: ConversationId, after: int) -> int:
        async def measure() -> int:
            with self._lock:
                return len(self._conversations.get(conversation).journal)

        check_count("after", after)
        return await self._watchers.wait(conversation, after, measure)

    async def list_waits(
        self,
        conversation: ConversationId | None = None,
        *,
        session: SessionId | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> Sequence[Wait]:
        check_text(conversation)
        with self._lock:
            found = self._in_sessions(session, metadata)
            rows = found.values() if conversation is None else [found.get(conversation)]
            return [WAIT_CODEC.decode(body) for row in rows if row for _, body in row.waits]

    async def enqueue(self, item: QueuedInput) -> None:
        body = QUEUED_INPUT_CODEC.encode(item)
        with self._lock:
            queue = self._conversations.get(item.conversation).queue
            if item.id in queue:
                raise AlreadyExistsError(item.id)
            queue[item.id] = body

    async def list_queued(
        self,
        conversation: ConversationId,
        *,
        since: MessageId | None = None,
        limit: int | None = None,
    ) -> Sequence[QueuedInput]:
        with self._lock:
            row = self._conversations.find(conversation)
            if not row or (since is not None and since not in row.queue):
                return []
            ids = list(row.queue)
            wanted = ids[0 if since is None else ids.index(since) :][:limit]
            return [QUEUED_INPUT_CODEC.decode(row.queue[item]) for item in wanted]

    async def dequeue(self, conversation: ConversationId, item: MessageId) -> bool:
        check_text(item)
        with self._lock:
            row = self._conversations.find(conversation)
            return row is not None and row.queue.pop(item, None) is not None


def _write(row: ConversationRow, write: EncodedWrite) -> None:
    row.messages += [(len(row.journal) + n, message) for n, message in write.index.messages]
    row.usage += write.index.usage
    row.updated_at = max(row.updated_at, write.index.updated_at or row.updated_at)
    # Copies, since the encoder's own results keep the room that they had to grow in.
    row.journal += (bytes(memoryview(body)) for body in write.entries)
    if write.status is not None:
        row.status, row.due_at = write.status, write.due_at
    if write.waits is not None:
        row.waits = write.waits
