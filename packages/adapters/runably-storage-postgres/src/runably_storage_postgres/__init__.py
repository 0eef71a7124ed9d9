"""Runably storage in PostgreSQL."""

from runably_storage_postgres._copy import Copied
from runably_storage_postgres._storage import PostgresStorage

__all__ = ["Copied", "PostgresStorage"]
