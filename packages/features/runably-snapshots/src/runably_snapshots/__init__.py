"""Undo and redo for the files that a Runably agent changed."""

from runably_snapshots._results import (
    UndoConflictError,
    UndoFailedError,
    UndoResult,
    UndoUnsafeError,
)
from runably_snapshots._snapshots import Snapshots

__all__ = ["Snapshots", "UndoConflictError", "UndoFailedError", "UndoResult", "UndoUnsafeError"]
