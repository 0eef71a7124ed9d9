"""One connection to the file. Everything here blocks, and runs on a lane's thread."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from runably_models import NotFoundError, RunablyError, StorageError
from runably_storage_sqlite._connect import connect, is_busy
from runably_storage_sqlite._log import Log
from runably_storage_sqlite._owners import Owner, has_died, sweep
from runably_storage_sqlite._schema import refuse_newer

T = TypeVar("T")
Kind = Literal["workspace", "session", "conversation"]


class Job(Generic[T]):
    """One operation, and what came of it. `result` counts only if `error` is None."""

    result: T

    def __init__(
        self, work: Callable[["Database"], T], *, writes: bool, flush: bool = True
    ) -> None:
        """Without `flush`, a write outlasts any process, but may be lost to a power cut."""
        self.work = work
        self.writes = writes
        self.flush = writes and flush
        self.error: RunablyError | None = None
        self.ended = False


class Database:
    def __init__(self, path: Path, busy_timeout: float, turn: threading.Lock) -> None:
        """The last to close removes the log, so those that share `turn` take turns at it."""
        self._turn = turn
        self._log: Log | None = None
        self._flushes = True
        self._must_scrub = False
        self._holds_copies = False
        self._path = path
        self._busy_timeout = busy_timeout
        self._connection: sqlite3.Connection | None = None
        self._owner: Owner | None = None
        self._last_seen: tuple[int, int] | None = None

    @property
    def connection(self) -> sqlite3.Connection:
        if self._connection is None:
            # Whichever link a process came by, it must look for owners in the same folder.
            self._path = self._path.resolve()
            self._connection, self._flushes = connect(self._path, self._busy_timeout), True
        return self._connection

    @property
    def log(self) -> Log:
        self._log = self._log or Log(self._path, self._busy_timeout)
        return self._log

    def transact(self, jobs: Sequence[Job[Any]]) -> None:
        """Run the jobs in order, each wholly or not at all, with one flush to disk for all."""
        try:
            if any(job.writes for job in jobs):
                self._begin_writing(flush=any(job.flush for job in jobs))
            else:
                self.run("BEGIN")
            # A newer release may have migrated the file since it was opened.
            refuse_newer(self.value("PRAGMA user_version"), self._path)
            for job in jobs:
                self._attempt(job, alone=len(jobs) == 1)
            self.connection.commit()
        except Exception as error:
            self.disconnect()
            for job in jobs:
                job.error = self._explain(error)
        if self._must_scrub:
            self._must_scrub = False
            with suppress(sqlite3.Error, OSError, StorageError):  # What was committed stands.
                self._holds_copies = not self.log.scrub()

    def scrub_after_commit(self) -> None:
        """Have what this transaction deletes be gone from every file when it returns."""
        self._must_scrub = True

    def _begin_writing(self, *, flush: bool) -> None:
        connection = self.connection
        if flush != self._flushes:
            connection.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
            self._flushes = flush
        self.run("BEGIN IMMEDIATE")
        if self.log.is_long():
            self.log.fold()
            # Only a transaction that begins after a checkpoint restarts the log.
            self.run("ROLLBACK")
            self.run("BEGIN IMMEDIATE")

    def _attempt(self, job: Job[Any], *, alone: bool) -> None:
        if job.writes and not alone:  # A savepoint copies each page that is changed.
            self.run("SAVEPOINT job")
        try:
            job.result = job.work(self)
        except Exception as error:
            if not self.connection.in_transaction:  # SQLite undid the earlier jobs too.
                raise
            if job.writes:
                self.run("ROLLBACK" if alone else "ROLLBACK TO job")
            job.error = error if isinstance(error, RunablyError) else self._explain(error)

    def _explain(self, error: Exception) -> StorageError:
        if isinstance(error, StorageError):
            return StorageError(*error.args)
        advice = (
            f"Another process has held it for {self._busy_timeout:g} s. Let that one go on, "
            "or end it."
            if is_busy(error)
            else "Check that it is a Runably store that you may write to, on a disk with room."
        )
        failure = StorageError(f"The store at {self._path} failed ({error}). {advice}")
        failure.__cause__ = error
        return failure

    def run(self, sql: str, *arguments: object) -> sqlite3.Cursor:
        return self.connection.execute(sql, arguments)

    def run_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.connection.executemany(sql, rows)

    def rows(self, sql: str, *arguments: object) -> list[Any]:
        return self.connection.execute(sql, arguments).fetchall()

    def values(self, sql: str, *arguments: object) -> list[Any]:
        return [value for (value,) in self.rows(sql, *arguments)]

    def value(self, sql: str, *arguments: object) -> Any:
        """The query's one value, or None if it finds no row."""
        rows = self.connection.execute(sql, arguments).fetchall()
        return rows[0][0] if rows else None

    def scan(self, sql: str, *arguments: object) -> "closing[sqlite3.Cursor]":
        """Rows on demand, for a reader that may stop early."""
        return closing(self.run(sql, *arguments))

    def get(self, kind: Kind, key: str, column: str = "seq") -> Any:
        if not (found := self.rows(f"SELECT {column} FROM {kind}s WHERE id = ?", key)):
            raise NotFoundError(kind, key)
        return found[0][0]

    def has_changed(self) -> bool:
        """Whether anyone may have written since this was last asked."""
        before = self._last_seen
        self._last_seen = (self.value("PRAGMA data_version"), self.connection.total_changes)
        return self._last_seen != before

    @property
    def _owners_folder(self) -> Path:
        return Path(f"{self._path}-owners")

    @property
    def owner(self) -> str | None:
        return self._owner.name if self._owner else None

    def own_name(self) -> str:
        """The name in which this store holds leases. Ask inside a job that writes."""
        if self._owner is None:
            sweep(self._owners_folder, set(self.values("SELECT owner FROM leases")))
            self._owner = Owner(self._owners_folder)
        return self._owner.name

    def has_died(self, owner: str) -> bool:
        return has_died(self._owners_folder, owner)

    def disown(self) -> None:
        """In a forked child, which must not keep its parent looking alive."""
        if self._owner:
            self._owner.unlock()
            self._owner = None

    def close(self) -> None:
        """Disconnect, and give up the sign of life too unless a lease depends on it."""
        # What is left behind here is swept up by the next owner.
        with suppress(sqlite3.Error, OSError):
            held = "SELECT 1 FROM leases WHERE owner = ? LIMIT 1"
            if self._connection and self._owner and not self.value(held, self._owner.name):
                owner, self._owner = self._owner, None
                owner.leave()
        if self._holds_copies:
            self._holds_copies = False
            with suppress(sqlite3.Error, OSError, StorageError):
                self.log.scrub(closing=True)
        self.disconnect()

    def disconnect(self) -> None:
        """This rolls back a transaction that is still open."""
        with self._turn:
            for part in (self._log, self._connection):
                if part:
                    part.close()
        self._connection = self._log = self._last_seen = None
