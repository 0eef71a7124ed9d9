"""Gives a conversation to one writer at a time, and stores what that writer records."""

import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from typing import Protocol

from msgspec import Struct

from runably_engine._checkpoint import forget_checkpoint, move_checkpoint
from runably_engine._journals import Journals
from runably_engine._recent import Recent
from runably_engine._replica import Replica
from runably_log import Component, get_logger
from runably_models import (
    ConversationId,
    ConversationStatus,
    Entry,
    ExitReason,
    HistoryReplaced,
    LeaseLostError,
    RunablyError,
    StorageError,
    Transcript,
    Wait,
)
from runably_plumbing import ended, run_to_end
from runably_storage import Lease, LeaseStore, RecordStore, Write
from runably_tool import Cancellation, CancelReason

_log = get_logger(Component.STORAGE)

_STATUS_AFTER = {
    ExitReason.COMPLETED: ConversationStatus.IDLE,
    ExitReason.BLOCKED: ConversationStatus.IDLE,
    ExitReason.WAITING_FOR_INPUT: ConversationStatus.WAITING,
    ExitReason.INTERRUPTED: ConversationStatus.STOPPED,
}


class Timing(Struct, frozen=True, kw_only=True):
    """In seconds."""

    lease_ttl: float = 30.0
    """How long a silent driver keeps a conversation."""
    write_delay: float = 0.01
    """How long entries that nobody waits for may gather, to share one flush to disk."""


class EngineStore(LeaseStore, RecordStore, Protocol):
    pass


class Engine:
    def __init__(self, store: EngineStore, journals: Journals, timing: Timing) -> None:
        self.store = store
        self.journals = journals
        self.timing = timing
        self.recent = Recent.of(store)
        self.leased: dict[ConversationId, LeasedConversation] = {}

    def replica(self, conversation: ConversationId) -> Replica:
        return Replica(self.store, self.journals, self.recent, conversation)

    async def forget(self, conversation: ConversationId) -> None:
        self.recent.take(conversation)
        await forget_checkpoint(self.store, conversation)

    @asynccontextmanager
    async def lease(self, replica: Replica) -> AsyncGenerator["LeasedConversation"]:
        """Take a conversation and bring it up to date, or raise `BusyError`.

        Leaving the block stores all that was recorded, or raises why it could not.
        """
        leased = LeasedConversation(self, replica)
        try:
            await run_to_end(leased.open())
            yield leased
        finally:
            await run_to_end(leased.close())


class LeasedConversation:
    """Writes behind its holder, taking together what has gathered while it last wrote.

    After one failed write it writes nothing more, so the store always holds a prefix of the run.
    """

    def __init__(self, engine: Engine, replica: Replica) -> None:
        self.replica = replica
        self.transcript = replica.transcript
        self.broken = Cancellation()
        """Cancelled once nothing more can be stored."""
        self.stored = 0
        """The length of the journal in the store."""
        self._engine = engine
        self._lease: Lease | None = None
        self._renewal: asyncio.TimerHandle | asyncio.Task[None] | None = None
        self._write_due: asyncio.TimerHandle | None = None
        self._write_at = 0.0
        self._writer: asyncio.Future[None] | None = None
        self._unwritten: list[Entry] = []
        self._failure: RunablyError | None = None
        self._stored_status: tuple[ConversationStatus, float | None] | None = None
        self._stored_waits: tuple[Wait, ...] = ()

    async def open(self) -> None:
        engine, replica = self._engine, self.replica
        self._lease = await engine.store.acquire_lease(
            replica.conversation, engine.timing.lease_ttl
        )
        engine.leased[replica.conversation] = self
        self._renew_later()
        self.transcript = await replica.catch_up()
        replica.leased, self.stored = True, replica.length
        self._stored_waits = self.transcript.waits
        if self.transcript.closed:  # Work on the history leaves the status as it is.
            self._stored_status = _status_of(self.transcript)

    def record(self, entry: Entry) -> None:
        self.replica.apply(entry)
        self._unwritten.append(entry)
        if len(self._unwritten) == 1:
            self._write_at = time.monotonic() + self._engine.timing.write_delay
            if not self._write_due:
                self._write_when_due()

    async def flush(self, *, inline: bool = False) -> None:
        if inline and self._unwritten and not self._writer:
            # It stands in for the writer's task, so that others who flush wait for this write.
            self._writer = turn = asyncio.get_running_loop().create_future()
            try:
                await self._write()
                turn.set_result(None)
            except asyncio.CancelledError:  # If it is only the store's own, the write has failed.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
            finally:
                turn.cancel()
        self._start_writing()
        if writer := self._writer:
            await ended(writer)
            if writer.cancelled() and not self._failure:
                self.abort(StorageError("A write to the store was cancelled. Resume the run."))
        if self._failure:
            raise self._failure

    async def flush_with(self, others: Sequence["LeasedConversation"]) -> None:
        """Store what all have recorded since the last `await`, or none of it."""
        everyone = [self, *others]
        try:
            await self._engine.journals.write_together([each._take_write() for each in everyone])
        except Exception as error:
            for each in everyone:
                each.abort(error)
        await self.flush()
        for each in everyone:
            each.stored = each.replica.length

    def abort(self, error: Exception) -> None:
        _log.error("The conversation cannot be stored", exc_info=error)
        known = isinstance(error, RunablyError)
        self._failure = error if known else StorageError(f"The store raised {error!r}.")
        self.broken.cancel(CancelReason.FAILURE)

    async def close(self) -> None:
        if not (self._lease and self._renewal):
            return
        try:
            await self.flush(inline=True)
        finally:
            lease, self._lease, self.replica.leased = self._lease, None, False
            self._engine.leased.pop(lease.conversation, None)
            if self._failure:
                self.replica.spoil()
            if self._write_due:
                self._write_due.cancel()
            self._renewal.cancel()
            if isinstance(self._renewal, asyncio.Task):
                await ended(self._renewal)
            try:
                await self._engine.store.release_lease(lease)
            except Exception:
                _log.warning("The lease was not released, and will run out", exc_info=True)

    def _held_lease(self) -> Lease:
        assert self._lease
        return self._lease

    def _write_when_due(self) -> None:
        """A flush leaves the timer running, which costs less than setting another."""
        self._write_due = None
        if self._unwritten and (wait := self._write_at - time.monotonic()) > 0:
            self._write_due = asyncio.get_running_loop().call_later(wait, self._write_when_due)
        else:
            self._start_writing()

    def _start_writing(self) -> None:
        if self._unwritten and not self._writer:
            self._writer = asyncio.create_task(self._write())

    def _take_write(self) -> Write:
        """All that is unwritten, with the status and the waits if they have changed."""
        entries, self._unwritten = self._unwritten, []
        status, waits = _status_of(self.transcript), self.transcript.waits
        new_status, due_at = (None, None) if status == self._stored_status else status
        new_waits = None if waits == self._stored_waits else waits
        self._stored_status, self._stored_waits = status, waits
        return Write(self._held_lease(), entries, new_status, new_waits, due_at)

    async def _write(self) -> None:
        try:
            while self._unwritten and not self._failure:
                write, start = self._take_write(), self.stored
                await self._engine.journals.write(write)
                self.stored += len(write.entries)
                for position, entry in enumerate(write.entries, start):
                    if type(entry) is HistoryReplaced:
                        await move_checkpoint(
                            self._engine.store, write.lease.conversation, position
                        )
        except Exception as error:
            self.abort(error)
        self._writer = None  # One that is cancelled keeps its place, so no write can follow it.

    def _renew_later(self) -> None:
        def begin() -> None:
            self._renewal = asyncio.create_task(self._renew())

        delay = self._engine.timing.lease_ttl / 3
        self._renewal = asyncio.get_running_loop().call_later(delay, begin)

    async def _renew(self) -> None:
        try:
            await self._engine.store.renew_lease(self._held_lease(), self._engine.timing.lease_ttl)
        except LeaseLostError as error:
            self.abort(error)
        except Exception:
            _log.warning("The lease was not renewed this time", exc_info=True)
        if self._lease and not self._failure:
            self._renew_later()


def _status_of(transcript: Transcript) -> tuple[ConversationStatus, float | None]:
    """What the store lists it as should this process die, and from when it is then due."""
    if closed := transcript.closed:
        return _STATUS_AFTER.get(closed.exit, ConversationStatus.UNFINISHED), transcript.wakes_at
    return ConversationStatus.UNFINISHED, transcript.request.at if transcript.request else 0.0
