"""What the roles ask of the database, from any thread, event loop or forked process."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from runably_models import StorageError
from runably_storage import Watchers
from runably_storage_postgres._feed import Feed
from runably_storage_postgres._owner import Owner
from runably_storage_postgres._pool import Call, LooseEnds, Pool
from runably_storage_postgres._server import Server
from runably_storage_postgres._thread import Job, Jobs

T = TypeVar("T")


class _Opened:
    """What a store holds from its first use until it is closed."""

    def __init__(self, pool: Pool, owner: Owner) -> None:
        self.pool = pool
        self._owner = owner
        self._following: asyncio.Task[None] | None = None
        self.thread = Jobs(self._close)

    async def follow(self, feed: Feed) -> None:
        if not self._following or self._following.done():
            self._following = asyncio.create_task(feed.follow(self.pool))

    async def hold(self, function: str, arguments: Sequence[object], leasing: bytes | None) -> int:
        outcome = await self.pool.write(Call(function, *arguments, self._owner.id), leasing)
        if outcome > 0:
            await self._owner.appear()
        return outcome

    async def _close(self) -> None:
        if self._following:
            self._following.cancel()
            await asyncio.wait([self._following])
        await self._owner.leave()
        self.pool.close()


class Database:
    def __init__(self, server: Server, pool_size: int) -> None:
        self.server = server
        self.feed = Feed()
        self.loose_ends = LooseEnds()
        self._pool_size = pool_size
        self._lock = threading.Lock()
        # By process, so that a forked child neither uses nor closes its parent's connections.
        self._opened: dict[int, _Opened] = {}

    async def rows(self, query: str, *arguments: object) -> list[Any]:
        return await self._start(lambda opened: opened.pool.read(query, arguments)).result()

    async def values(self, query: str, *arguments: object) -> list[Any]:
        return [value for (value,) in await self.rows(query, *arguments)]

    async def write(self, function: str, *arguments: object) -> int:
        return await _see_through(
            self._start(lambda opened: opened.pool.write(Call(function, *arguments)))
        )

    async def hold(
        self,
        function: str,
        *arguments: object,
        leasing: bytes | None = None,
        undo: Callable[[int], Awaitable[None]] | None = None,
    ) -> int:
        """A write that takes or keeps a lease. Its last argument is added here: the owner."""
        return await _see_through(
            self._start(lambda opened: opened.hold(function, arguments, leasing)), undo
        )

    async def watch(
        self,
        watchers: Watchers[bytes],
        key: bytes,
        after: int,
        measure: Callable[[], Awaitable[int]],
    ) -> int:
        """Call `measure` now and at each change of `key`, until it gives more than `after`."""

        def follow_and_measure() -> Awaitable[int]:
            self._start(lambda opened: opened.follow(self.feed))
            return measure()

        return await watchers.wait(key, after, follow_and_measure)

    async def close(self) -> None:
        if ended := self.close_soon():
            ended.add_done_callback(lambda _: self.feed.wake_all())  # They open it anew.
            await asyncio.shield(asyncio.wrap_future(ended))

    def close_soon(self) -> Future[None] | None:
        with self._lock:
            opened = self._opened.pop(os.getpid(), None)
        return opened.thread.stop() if opened else None

    def _start(self, work: Callable[[_Opened], Awaitable[T]]) -> Job[T]:
        with self._lock:
            if (process := os.getpid()) not in self._opened:
                self._opened[process] = _Opened(
                    Pool(self.server, self._pool_size, self.loose_ends), Owner(self.server)
                )
            opened = self._opened[process]
            return opened.thread.start(lambda: work(opened))


async def _see_through(job: Job[int], undo: Callable[[int], Awaitable[None]] | None = None) -> int:
    """`undo` is given a positive outcome that its cancelled caller will never see."""
    try:
        return await job.result()
    except asyncio.CancelledError:
        outcome = await job.aftermath()
        if undo and outcome and outcome > 0:
            with suppress(StorageError):
                await undo(outcome)
        raise


class PostgresRole:
    """A method checks and encodes its arguments at once, then runs one statement."""

    def __init__(self, database: Database) -> None:
        self._database = database
