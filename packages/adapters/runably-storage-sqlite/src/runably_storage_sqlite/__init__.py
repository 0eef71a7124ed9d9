"""Runably storage in one SQLite file, safe across processes."""

from runably_storage_sqlite._storage import SqliteStorage

__all__ = ["SqliteStorage"]
