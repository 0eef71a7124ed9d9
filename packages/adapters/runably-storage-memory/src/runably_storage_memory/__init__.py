"""Runably storage that lasts as long as the process."""

from runably_storage_memory._storage import MemoryStorage

__all__ = ["MemoryStorage"]
