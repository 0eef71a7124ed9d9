"""Opening the file: private to the user, durable, and at the current format version."""

import sqlite3
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from runably_storage_sqlite._schema import MIGRATIONS, migrate, readable_version

LOG_BYTES = 256 * 1024  # SQLite's default lets the log grow to 4 MB, however little is stored.

_SETTINGS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",  # On macOS a plain fsync stops at the drive's cache.
    "secure_delete = ON",  # Records hold credentials.
    "temp_store = MEMORY",
    "wal_autocheckpoint = 0",  # `Log` does it.
    f"journal_size_limit = {LOG_BYTES}",
)
_RETRY_SECONDS = 0.01

# Closing any descriptor of a file drops the locks that SQLite holds on it in this whole process,
# so no other thread may connect until the one that made the file has closed it.
_creating = threading.Lock()


def connect(path: Path, busy_timeout: float) -> sqlite3.Connection:
    with _creating:
        _make_private_file(path)
    with ExitStack() as on_failure:
        connection = sqlite3.connect(
            path, timeout=busy_timeout, isolation_level=None, check_same_thread=False
        )
        on_failure.callback(connection.close)
        version = readable_version(connection, path)
        _configure(connection, time.monotonic() + busy_timeout)
        if version < len(MIGRATIONS):
            migrate(connection, path)
        # Only now, so that a migration can rebuild a table without deleting its children.
        connection.execute("PRAGMA foreign_keys = ON")
        on_failure.pop_all()
    return connection


def _make_private_file(path: Path) -> None:
    """SQLite gives its -wal and -shm files the mode of this one."""
    for folder in reversed(path.parents):
        if not folder.is_dir():
            folder.mkdir(mode=0o700, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    if path.is_file() and path.stat().st_size == 0:  # It may have been made ahead, by `touch`.
        path.chmod(0o600)


def _configure(connection: sqlite3.Connection, deadline: float) -> None:
    # Turning WAL on upgrades a read lock, and there SQLite fails at once where it usually waits.
    while True:
        try:
            for setting in _SETTINGS:
                connection.execute(f"PRAGMA {setting}").close()
            return
        except sqlite3.OperationalError as error:
            if not is_busy(error) or time.monotonic() >= deadline:
                raise
            time.sleep(_RETRY_SECONDS)


def is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
