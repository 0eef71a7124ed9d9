"""Telling whether the holder of a lease has died.

A store that takes a lease keeps a file of its own locked, in a folder beside the database. The
kernel drops that lock when the process ends, however it ends. No pid is involved, so a zombie, a
reused pid, a reboot and another container's pids mislead nobody.

Only a file that is there and unlocked proves a death. In any doubt the lease has to run out.
"""

import os
import sys
import weakref
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from runably_models import new_id

if sys.platform != "win32":
    import fcntl

_PREFIX = "owner"


class Owner:
    """A sign of life, which lasts until `unlock` is called or this object is gone.

    Make it inside a write transaction, so that `sweep` cannot see its file before it is locked.
    """

    def __init__(self, folder: Path) -> None:
        self.name = new_id(_PREFIX)
        self._file = folder / self.name
        folder.mkdir(mode=0o700, exist_ok=True)
        descriptor = os.open(self._file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        closer = weakref.finalize(self, os.close, descriptor)
        closer.atexit = False  # Other exit handlers may still be driving a conversation.
        self.unlock: Callable[[], object] = closer
        if sys.platform != "win32":
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        os.fsync(descriptor)  # The file is the proof after a power cut too.

    def leave(self) -> None:
        self.unlock()
        self._file.unlink(missing_ok=True)


def has_died(folder: Path, owner: str) -> bool:
    if sys.platform != "win32":
        with suppress(OSError), (folder / owner).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return True
    return False


def sweep(folder: Path, holders: Collection[str]) -> None:
    """Remove the files of the dead, except those that still vouch for a lease being free."""
    for file in folder.glob(f"{_PREFIX}_*"):
        if file.name not in holders and has_died(folder, file.name):
            file.unlink(missing_ok=True)
