"""Folding the write-ahead log into the file.

Before 3.51.3, a checkpoint that starts just as another connection's commit restarts the log can
make SQLite lose that commit. Its automatic checkpoints run outside the write lock, so they are
turned off. These run under it, when nobody can commit.
"""

import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from runably_storage_sqlite._connect import LOG_BYTES, connect

_SCRUB_SECONDS = 5.0  # Every write waits meanwhile.
_RETRY_SECONDS = 0.01
_LARGEST_TO_REWRITE = 32 << 20  # That takes about a tenth of a second.
_LARGEST_AT_CLOSE = 1 << 30  # It must end well within the time that others' writes will wait.


class Log:
    def __init__(self, path: Path, busy_timeout: float) -> None:
        self._path = path
        self._file = f"{path}-wal"
        self._patience = min(busy_timeout, _SCRUB_SECONDS)
        # Its own, since the one that holds the write lock cannot make a checkpoint.
        self._connection: sqlite3.Connection | None = None

    def is_long(self) -> bool:
        """A log that restarts is cut back to `LOG_BYTES`, so only one in use is longer."""
        return os.stat(self._file).st_size > LOG_BYTES  # noqa: PTH116

    def fold(self) -> None:
        """Call this while another connection holds the write lock."""
        self._run("PRAGMA wal_checkpoint(PASSIVE)")

    def scrub(self, *, closing: bool = False) -> bool:
        """Remove the copies of what was deleted, and say if all are gone. It takes the lock."""
        # `secure_delete` misses those that SQLite leaves behind when it moves a row between pages.
        pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        rewritten = False
        if self._run(pages) <= (_LARGEST_AT_CLOSE if closing else _LARGEST_TO_REWRITE):
            with suppress(sqlite3.OperationalError):  # The log can be emptied even on a full disk.
                self._run("VACUUM")
                rewritten = True
        deadline = time.monotonic() + self._patience + _RETRY_SECONDS
        # It says whether it was busy. It waits for readers and writers, but not for a checkpoint.
        while time.monotonic() < deadline and self._run("PRAGMA wal_checkpoint(TRUNCATE)"):
            time.sleep(_RETRY_SECONDS)
        return rewritten

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _run(self, statement: str) -> int:
        """Gives its first value, if it has one."""
        self._connection = self._connection or connect(self._path, self._patience)
        rows = self._connection.execute(statement).fetchall()
        return rows[0][0] if rows else 0
