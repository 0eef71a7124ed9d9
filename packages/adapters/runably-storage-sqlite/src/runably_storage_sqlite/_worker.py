"""Where a store's work is done: writes on one lane, and reads on another that no lock holds up."""

import asyncio
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from runably_storage_sqlite._database import Database, Job
from runably_storage_sqlite._feed import Feed
from runably_storage_sqlite._lane import Lane
from runably_storage_sqlite._process import enroll

T = TypeVar("T")


class Worker:
    def __init__(self, path: Path, busy_timeout: float) -> None:
        turn = threading.Lock()
        self._reader = Lane(Database(path, busy_timeout, turn))
        self._writer = Lane(Database(path, busy_timeout, turn))
        self._after_cancel: Job[None] | None = None
        enroll(self._reader)
        enroll(self._writer)

    @property
    def feed(self) -> Feed:
        return self._reader.feed

    @property
    def owner(self) -> str | None:
        """The name in which this store holds leases, if it has taken one."""
        return self._writer.database.owner

    async def read(self, work: Callable[[Database], T]) -> T:
        # A write whose caller was cancelled must not land after a call that was made later.
        if (pending := self._after_cancel) and not pending.ended:
            await self._writer.run(Job(lambda _: None, writes=False))
            pending.ended = True  # In a forked child, nothing else would say so.
        return await self._reader.run(Job(work, writes=False))

    async def write(
        self,
        work: Callable[[Database], T],
        undo: Callable[[Database, T], None] | None = None,
        *,
        flush: bool = True,
    ) -> T:
        """`work` runs even if the caller is cancelled, and `undo` then gets its result."""

        def take_back(db: Database) -> None:
            if undo and not job.error:
                undo(db, job.result)

        job = Job(work, writes=True, flush=flush)
        try:
            return await self._writer.run(job)
        except asyncio.CancelledError:
            self._after_cancel = pending = Job(take_back, writes=bool(undo))
            self._writer.run_soon(pending)
            raise

    async def close(self) -> None:
        await asyncio.gather(self._reader.close(), self._writer.close())

    def close_soon(self) -> None:
        """Takes no lock and does not wait, so a finalizer may call it."""
        self._reader.close_soon()
        self._writer.close_soon()
