"""What the roles ask of the database, from any thread, event loop or forked process."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from runably_models import StorageError
from runably_storage import Watchers
from runably_storage_postgres._listener import Listener
from runably_storage_postgres._pool import Pool, Receipt
from runably_storage_postgres._server import Server
from runably_storage_postgres._thread import Job, LoopThread

T = TypeVar("T")


class _Opened:
    """What a store holds from its first use until it is closed."""

    def __init__(self, pool: Pool, listener: Listener) -> None:
        self.pool = pool
        self.listener = listener
        self.thread = LoopThread(pool.close)


class Database:
    def __init__(self, server: Server, pool_size: int) -> None:
        self.server = server
        self._pool_size = pool_size
        self._watchers = Watchers[str]()
        self._doubts: set[Receipt] = set()
        self._lock = threading.Lock()
        # By process, so that a forked child neither uses nor closes its parent's connections.
        self._opened: dict[int, _Opened] = {}

    async def rows(self, query: str, *arguments: object) -> list[Any]:
        return await self._start(lambda opened: opened.pool.read(query, arguments)).result()

    async def values(self, query: str, *arguments: object) -> list[Any]:
        return [value for (value,) in await self.rows(query, *arguments)]

    async def write(
        self,
        function: str,
        *arguments: object,
        undo: Callable[[int], Awaitable[None]] | None = None,
    ) -> int:
        """`undo` is given a positive outcome that its cancelled caller will never see."""
        job = self._start(lambda opened: opened.pool.write(function, arguments))
        try:
            return await job.result()
        except asyncio.CancelledError:
            outcome = await job.aftermath()
            if undo and outcome and outcome > 0:
                with suppress(StorageError):
                    await undo(outcome)
            raise

    async def watch(self, topic: bytes, after: int, measure: Callable[[], Awaitable[int]]) -> int:
        """Call `measure` now and at each notice of `topic`, until it gives more than `after`."""

        def listen_and_measure() -> Awaitable[int]:
            self._start(lambda opened: opened.listener.start())
            return measure()

        return await self._watchers.wait(topic.hex(), after, listen_and_measure)

    async def close(self) -> None:
        if ended := self.close_soon():
            ended.add_done_callback(lambda _: self._watchers.wake_all())  # They open it anew.
            await asyncio.shield(asyncio.wrap_future(ended))

    def close_soon(self) -> Future[None] | None:
        with self._lock:
            opened = self._opened.pop(os.getpid(), None)
        return opened.thread.stop() if opened else None

    def _start(self, work: Callable[[_Opened], Awaitable[T]]) -> Job[T]:
        with self._lock:
            if (process := os.getpid()) not in self._opened:
                self._opened[process] = _Opened(
                    Pool(self.server, self._pool_size, self._doubts),
                    Listener(self.server, self._watchers),
                )
            opened = self._opened[process]
            return opened.thread.start(lambda: work(opened))


class PostgresRole:
    """A method checks and encodes its arguments at once, then runs one statement."""

    def __init__(self, database: Database) -> None:
        self._database = database
