"""Reading a workspace's files, and telling when one has changed."""

import hashlib
import os
import stat
import time
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from runably_disk import is_live_database

_MAX_BYTES = 1024 * 1024
_COARSEST_CLOCK_NS = 2_000_000_000
_SNIFF_BYTES = 8000  # As far as Git looks to tell a binary from text.
_READ_FLAGS = os.O_RDONLY | sum(
    getattr(os, flag, 0) for flag in ("O_BINARY", "O_NOFOLLOW", "O_NONBLOCK")
)


class Omission(StrEnum):
    """Why a file that may hold code is not searched."""

    DENIED = "permission rules do not allow reading there"
    UNREADABLE = "could not be read"
    LARGE = "over 1 MiB"
    WIDE = "UTF-16 or UTF-32, not UTF-8"


class Source(Struct, frozen=True):
    """A file as it was read. A binary has no text, and is no omission."""

    stamp: str
    """Empty if the file could change again without its stamp changing."""
    text: str = ""
    omission: Omission | None = None

    @property
    def digest(self) -> bytes:
        return digest_of(self.text)


def digest_of(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def read_source(path: Path) -> Source:
    """What has become a link, a pipe or a database in use since it was listed is not opened."""
    try:
        status = path.lstat()
        settled = time.time_ns() - status.st_ctime_ns > _COARSEST_CLOCK_NS
        stamp = stamp_of(status) if settled else ""
        plain = stat.S_ISREG(status.st_mode) and os.path.realpath(path) == str(path)
        if not plain or is_live_database(str(path)):
            return Source(stamp)
        with os.fdopen(os.open(path, _READ_FLAGS), "rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError:
        return Source("", omission=Omission.UNREADABLE)
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return Source(stamp, omission=Omission.WIDE)
    if data.find(b"\0", 0, _SNIFF_BYTES) >= 0:
        return Source(stamp)
    if len(data) > _MAX_BYTES:
        return Source(stamp, omission=Omission.LARGE)
    return Source(stamp, data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n"))
