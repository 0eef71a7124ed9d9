"""Undo for the files that a Runably agent changed."""

from runably_snapshots._results import UndoConflictError, UndoFailedError, UndoResult
from runably_snapshots._snapshots import Snapshots

__all__ = ["Snapshots", "UndoConflictError", "UndoFailedError", "UndoResult"]
