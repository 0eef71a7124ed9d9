"""A thread with a connection, which does its work in the order that it was asked for.

It starts with the first job and ends after a close that nothing follows. Jobs that arrive while it
is busy share the next transaction, so many conversations share one flush to disk.
"""

import asyncio
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from runably_storage_sqlite._database import Database, Job
from runably_storage_sqlite._feed import Feed

T = TypeVar("T")

_BATCH_LIMIT = 128  # Other processes get the write lock between batches.
_POLL_SECONDS = 0.05


class _Request(NamedTuple):
    job: Job[Any] | None
    """None asks for a close."""
    done: asyncio.Future[None] | None = None


def _finish(batch: list[_Request]) -> None:
    """Each event loop is woken once, however many of its callers shared the transaction."""
    by_loop: dict[asyncio.AbstractEventLoop, list[asyncio.Future[None]]] = {}
    for job, done in batch:
        if job:
            job.ended = True
        if done:
            by_loop.setdefault(done.get_loop(), []).append(done)
    for loop, futures in by_loop.items():
        with suppress(RuntimeError):  # The callers' loop is closed.
            loop.call_soon_threadsafe(_resolve, futures)


def _resolve(futures: list[asyncio.Future[None]]) -> None:
    for done in futures:
        if not done.cancelled():
            done.set_result(None)


class Lane:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._next_poll = 0.0
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.feed = Feed()
        self._requests = SimpleQueue[_Request]()
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._working = threading.Lock()

    async def run(self, job: Job[T]) -> T:
        """The job is done even if the caller is cancelled."""
        await self._ask(job)
        if job.error:
            raise job.error
        return job.result

    def run_soon(self, job: Job[Any]) -> None:
        self._send(_Request(job))

    def close(self) -> asyncio.Future[None]:
        return self._ask(None)

    def close_soon(self) -> None:
        """Takes no lock and does not wait, so a finalizer may call it."""
        self._requests.put(_Request(None))

    def join(self, timeout: float) -> None:
        if thread := self._thread:
            thread.join(timeout)

    def before_fork(self) -> None:
        """SQLite's locks go wrong in a child that inherits a connection."""
        self._working.acquire()
        self.database.disconnect()

    def after_fork_in_parent(self) -> None:
        self._working.release()

    def after_fork_in_child(self) -> None:
        self.database.disown()
        self._start_afresh()

    def _ask(self, job: Job[Any] | None) -> asyncio.Future[None]:
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._send(_Request(job, done))
        return done

    def _send(self, request: _Request) -> None:
        with self._starting:
            if self._thread is None:
                thread = threading.Thread(target=self._serve, name="runably-sqlite", daemon=True)
                thread.start()
                self._thread = thread
            self._requests.put(request)

    def _serve(self) -> None:
        while True:
            if self._handle(self._take()):
                with self._starting:
                    if self._requests.empty():
                        self._thread = None
                        return

    def _take(self) -> list[_Request]:
        """What is queued, up to and including a close. Empty when it is only time to poll."""
        batch: list[_Request] = []
        with suppress(Empty):
            batch.append(self._requests.get(timeout=_POLL_SECONDS if self.feed else None))
            while batch[-1].job and len(batch) < _BATCH_LIMIT and not self._requests.empty():
                batch.append(self._requests.get_nowait())
        return batch

    def _handle(self, batch: list[_Request]) -> bool:
        """Returns whether the batch ended with a close."""
        jobs = [request.job for request in batch if request.job]
        closing = len(jobs) < len(batch)
        with self._working:
            if jobs:
                self.database.transact(jobs)
            if closing:
                self.database.close()
                self.feed.wake_all()  # They ask again, which reopens.
            _finish(batch)
            if self.feed and not closing and time.monotonic() >= self._next_poll:
                self._poll()
        return closing

    def _poll(self) -> None:
        job = Job(self.feed.poll, writes=False)
        self.database.transact([job])
        if job.error:
            self.feed.wake_all()  # Each meets the error for itself.
        self._next_poll = time.monotonic() + _POLL_SECONDS
