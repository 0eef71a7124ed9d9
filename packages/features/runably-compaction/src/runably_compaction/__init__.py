"""Keeps a long Runably conversation within its model's window."""

from runably_compaction._config import CompactionConfig
from runably_compaction._plugin import CompactionPlugin
from runably_compaction._recall import Recall

__all__ = ["CompactionConfig", "CompactionPlugin", "Recall"]
