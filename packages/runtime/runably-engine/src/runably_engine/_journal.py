"""Where a held conversation's entries go: behind the run into a store, or nowhere."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from runably_engine._bookmark import Bookmark
from runably_log import Component, get_logger
from runably_loop import Journal, ended
from runably_models import (
    Answer,
    CallAnswered,
    ConversationId,
    ConversationStatus,
    Entry,
    ExitReason,
    HistoryReplaced,
    LeaseLostError,
    RunablyError,
    RunClosed,
    StorageError,
    Transcript,
    Wait,
)
from runably_storage import Lease, LeaseStore, MessageReader, MessageWriter, RecordStore, WaitStore
from runably_tool import Cancellation, CancelReason

_log = get_logger(Component.STORAGE)


class Timing(Struct, frozen=True, kw_only=True):
    """In seconds."""

    lease_ttl: float = 30.0
    """How long a silent driver keeps a conversation."""
    write_delay: float = 0.01
    """How long entries that nobody waits for may gather, to share one flush to disk."""


class EngineStore(MessageWriter, MessageReader, WaitStore, LeaseStore, RecordStore, Protocol):
    """The roles that make a run durable."""


class HeldJournal(Journal, Protocol):
    transcript: Transcript
    broken: Cancellation
    """Cancelled once nothing more can be stored."""

    async def open(self) -> None: ...

    def check_open(self) -> None: ...

    async def read_all(self) -> Sequence[Entry]:
        """The whole journal. `open` loads only what the model needs."""
        ...

    async def claim(self, answers: Sequence[Answer]) -> None: ...


class MemoryJournal:
    """The transcript is all there is."""

    def __init__(self) -> None:
        self.transcript = Transcript()
        self._entries: list[Entry] = []
        self.broken = Cancellation()

    async def open(self) -> None:
        pass

    async def read_all(self) -> Sequence[Entry]:
        return self._entries

    def check_open(self) -> None:
        pass

    async def claim(self, answers: Sequence[Answer]) -> None:
        self._entries += map(CallAnswered, answers)

    def record(self, entry: Entry) -> None:
        self._entries.append(entry)

    async def flush(self) -> None:
        pass

    def abort(self, error: Exception) -> None:
        self.broken.cancel(CancelReason.FAILURE)

    async def close(self) -> None:
        pass


class StoredJournal:
    """Holds the lease from `open` to `close`, and writes what gathers while it last wrote.

    After one failed write it writes nothing more, so the store always holds a prefix of the run.
    """

    def __init__(
        self,
        store: EngineStore,
        conversation: ConversationId,
        timing: Timing,
        earlier: HeldJournal | None = None,
    ) -> None:
        """What an `earlier` journal of the conversation holds is not read again."""
        self.transcript: Transcript = Transcript()
        self.broken = Cancellation()
        self._store = store
        self._conversation = conversation
        self._lease_ttl, self._write_delay = timing.lease_ttl, timing.write_delay
        self._bookmark = Bookmark(store, store, conversation)
        self._length: int = 0
        if isinstance(earlier, StoredJournal) and not earlier.broken.cancelled:
            self.transcript, self._length = earlier.transcript, earlier._length
        self._lease: Lease | None = None
        self._renewal: asyncio.TimerHandle | asyncio.Task[None] | None = None
        self._write_due: asyncio.TimerHandle | None = None
        self._writer: asyncio.Task[None] | None = None
        self._unwritten: list[Entry] = []
        self._failure: RunablyError | None = None
        self._stored_status: ConversationStatus | None = None
        self._stored_waits: tuple[Wait, ...] = ()

    async def open(self) -> None:
        self._lease = await self._store.acquire_lease(self._conversation, self._lease_ttl)
        self._renew_later()
        if self._length:
            entries = await self._store.read_entries(self._conversation, self._length)
        else:
            self._length, entries = await self._bookmark.read_from_it()
        self._length += len(entries)
        for entry in entries:
            self.transcript.apply(entry)
        self._stored_waits = self.transcript.waits

    async def read_all(self) -> Sequence[Entry]:
        await self.flush()
        return await self._store.read_entries(self._conversation)

    def check_open(self) -> None:
        self._held_lease()

    async def claim(self, answers: Sequence[Answer]) -> None:
        await self.flush()
        await self._store.claim_waits(self._held_lease(), answers)
        self._length += len(answers)

    def record(self, entry: Entry) -> None:
        self._unwritten.append(entry)
        if self._write_due or self._writer:
            return
        if delay := self._write_delay:
            self._write_due = asyncio.get_running_loop().call_later(delay, self._start_writing)
        else:
            self._start_writing()

    async def flush(self) -> None:
        if self._write_due:
            self._write_due.cancel()
            self._start_writing()
        if writer := self._writer:
            await ended(writer)
            if writer.cancelled() and not self._failure:
                self.abort(StorageError("A write to the store was cancelled. Resume the run."))
        if self._failure:
            raise self._failure

    def abort(self, error: Exception) -> None:
        _log.error("The conversation cannot be stored", exc_info=error)
        known = isinstance(error, RunablyError)
        self._failure = error if known else StorageError(f"The store raised {error!r}.")
        self.broken.cancel(CancelReason.FAILURE)

    async def close(self) -> None:
        if not (self._lease and self._renewal):
            return
        try:
            await self.flush()
        finally:
            lease, self._lease = self._lease, None
            self._renewal.cancel()
            if isinstance(self._renewal, asyncio.Task):
                await ended(self._renewal)
            try:
                await self._store.release_lease(lease)
            except Exception:
                _log.warning("The lease was not released, and will run out", exc_info=True)

    def _held_lease(self) -> Lease:
        if not self._lease:
            raise LeaseLostError(self._conversation)
        return self._lease

    def _start_writing(self) -> None:
        self._write_due, self._writer = None, asyncio.create_task(self._write())

    async def _write(self) -> None:
        try:
            while self._unwritten and not self._failure:
                entries, self._unwritten = self._unwritten, []
                status, waits = _status_of(self.transcript), self.transcript.waits
                await self._store.append(
                    self._held_lease(),
                    entries,
                    status=None if status is self._stored_status else status,
                    waits=None if waits == self._stored_waits else waits,
                )
                self._stored_status, self._stored_waits = status, waits
                for position, entry in enumerate(entries, self._length):
                    if isinstance(entry, HistoryReplaced):
                        await self._bookmark.move_to(position)
                self._length += len(entries)
        except Exception as error:
            self.abort(error)
        self._writer = None  # One that is cancelled keeps its place, so no write can follow it.

    def _renew_later(self) -> None:
        def begin() -> None:
            self._renewal = asyncio.create_task(self._renew())

        self._renewal = asyncio.get_running_loop().call_later(self._lease_ttl / 3, begin)

    async def _renew(self) -> None:
        try:
            await self._store.renew_lease(self._held_lease(), self._lease_ttl)
        except LeaseLostError as error:
            self.abort(error)
        except Exception:
            _log.warning("The lease was not renewed this time", exc_info=True)
        if self._lease and not self._failure:
            self._renew_later()


def _status_of(transcript: Transcript) -> ConversationStatus:
    if transcript.awaits_children:
        return ConversationStatus.UNFINISHED  # No person will come for a child's end.
    match transcript.closed:
        case RunClosed(ExitReason.COMPLETED):
            return ConversationStatus.IDLE
        case RunClosed(ExitReason.WAITING_FOR_INPUT):
            return ConversationStatus.WAITING
        case _:
            return ConversationStatus.UNFINISHED
