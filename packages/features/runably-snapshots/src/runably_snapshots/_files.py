"""Looking at files and putting them back. Everything here blocks."""

import hashlib
import os
import shutil
import stat
import sys
from contextlib import suppress
from io import BufferedReader
from itertools import takewhile
from pathlib import Path

from runably_disk import is_live_database
from runably_models import ConversationId, InvalidInputError, derived_id

MAX_COPY_BYTES = 32 * 1024 * 1024
_CAREFUL_FLAGS = sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK"))


class NotAPlainFileError(InvalidInputError):
    def __str__(self) -> str:
        return (
            f"{self.args[0]!r} is a link, a folder, a special file or a SQLite database in use, so "
            "no copy of it can be kept for undo. Name a regular file."
        )


def content_of(path: Path) -> bytes | None:
    """At most one byte more than can be copied. None if there is no file."""
    with suppress(FileNotFoundError), _open(path) as file:
        return file.read(MAX_COPY_BYTES + 1)
    return None


def version_of(path: Path) -> str | None:
    """The digest that the file would have as an attachment. None if there is no file."""
    with suppress(FileNotFoundError), _open(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def mode_of(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        return stat.S_IMODE(path.stat().st_mode)
    return None


def count_missing_folders(path: Path) -> int:
    return len(list(takewhile(lambda folder: not folder.exists(), path.parents)))


def is_read_only(path: Path) -> bool:
    """A rename would not find out: it needs no leave from the file."""
    mode = mode_of(path)
    return mode is not None and not (mode & 0o222 and os.access(path, os.W_OK))


def temporary_beside(path: Path, conversation: ConversationId) -> Path:
    return path.with_name(f"{_temporary_prefix(conversation)}.{os.urandom(8).hex()}.tmp")


def remove_temporaries(folder: Path, conversation: ConversationId) -> None:
    with suppress(OSError):
        for temporary in folder.glob(f"{_temporary_prefix(conversation)}.*.tmp"):
            temporary.unlink()


def stage(staged: Path, content: bytes, path: Path, former_mode: int | None) -> None:
    """Write what is to replace `path`, with its mode and owner or, if it is gone, its old mode."""
    staged.parent.mkdir(parents=True, exist_ok=True)
    with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        if path.exists():
            _take_owner(staged, path.stat())
            shutil.copystat(path, staged)
            os.utime(staged)  # Or a build would not notice.
        elif former_mode is not None:
            staged.chmod(former_mode)
        os.fsync(file.fileno())


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # It may have been removed, and Windows cannot open one.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _temporary_prefix(conversation: ConversationId) -> str:
    """`write` and `edit` use it too, so what they leave when they are killed is also cleared."""
    return derived_id(".runably", conversation)


def _open(path: Path) -> BufferedReader:
    name = str(path)
    with suppress(NotADirectoryError):
        linked = os.path.realpath(name) != name
        if not (linked or is_live_database(name)) and stat.S_ISREG(path.lstat().st_mode):
            return open(
                name, "rb", opener=lambda name, flags: os.open(name, flags | _CAREFUL_FLAGS)
            )
    raise NotAPlainFileError(name)


def _take_owner(path: Path, status: os.stat_result) -> None:
    if sys.platform != "win32":
        for owner in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):  # An ordinary user may be able to set the group alone.
                os.chown(path, *owner)
