"""The plumbing that several parts of Runably need: tasks, threads and files."""

from runably_plumbing._files import replace_file, replacing, sync_folder
from runably_plumbing._tasks import Backoff, Latch, ended, run_to_end
from runably_plumbing._threads import LoopThread

__all__ = [
    "Backoff",
    "Latch",
    "LoopThread",
    "ended",
    "replace_file",
    "replacing",
    "run_to_end",
    "sync_folder",
]
