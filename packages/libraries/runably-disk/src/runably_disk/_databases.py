"""Telling, without opening it, that a file belongs to a SQLite database in use.

When a process closes a file, POSIX drops every lock that the process holds on it, through whichever
descriptor. SQLite is not told. Another process then takes the database for unused and deletes its
log, and from there on writes that were acknowledged are lost.
"""

import os
import stat
import sys
from contextlib import suppress

_COMPANIONS = ("-wal", "-shm", "-journal")
_SMALLEST_PAGE = 512
_HEADERS = (b"SQLite format 3\0", (3007000).to_bytes(4, sys.byteorder))  # A database; its -shm.


def is_live_database(path: str) -> bool:
    """Whether a resolved path is a database in use, or a companion of one. Most cost one `stat`."""
    if path.endswith(_COMPANIONS) and _whole_pages(path.rpartition("-")[0]):
        return True
    status = _whole_pages(path)
    if status is None:
        return False
    if any(os.path.lexists(path + suffix) for suffix in _COMPANIONS):
        return True
    # A hard link has no companions, nor has a database that does without a log.
    return status.st_size > 0 and _is_open_here(status)


def _whole_pages(path: str) -> os.stat_result | None:
    """The status of a regular file whose size a database could have."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status if status.st_size % _SMALLEST_PAGE == 0 and stat.S_ISREG(status.st_mode) else None


def _is_open_here(status: os.stat_result) -> bool:
    """The header is read through the holder's own descriptor, which disturbs nothing."""
    with suppress(FileNotFoundError):  # Windows has no such folder, and no such hazard.
        for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
            with suppress(OSError):
                same = os.path.samestat(os.fstat(descriptor), status)
                if same and os.pread(descriptor, 16, 0).startswith(_HEADERS):
                    return True
    return False
