"""Replacing a file: whole or not at all, one writer at a time, and never over another's change."""

import hashlib
import os
import shutil
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from msgspec import Struct

from runably_models import InvalidInputError, derived_id
from runably_plumbing import replacing, sync_folder
from runably_tools_core._target import Target
from runably_tools_core._text import open_file, refuse_live_database
from runably_tools_core._wording import counted

MAX_LOADED_BYTES = 32 * 1024 * 1024

_locks: "WeakValueDictionary[str, threading.Lock]" = WeakValueDictionary()
_locks_guard = threading.Lock()


class Version(Struct, frozen=True):
    """A file at one moment. One that does not exist has no `status`, and is empty."""

    status: os.stat_result | None
    content: bytes | None
    """None if the file is too large to load, or was not to be read."""

    def fingerprint(self) -> str:
        """Differs when the content does. Without the content, the file's metadata stands in."""
        status = self.status
        if status is None:
            return "absent"
        if self.content is None:
            return f"metadata {status.st_ino} {status.st_size} {status.st_ctime_ns}"
        return fingerprint_of(self.content)


class Change(Struct, frozen=True):
    before: Version
    after: bytes

    def notes(self) -> list[str]:
        """What the writer could not have expected."""
        status = self.before.status
        if status is None or status.st_nlink < 2 or self.before.content == self.after:
            return []
        others = counted(status.st_nlink - 1, "other name")
        return [f"The file was hard-linked: its {others} kept the old text."]


def fingerprint_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def load(target: Target) -> Version:
    try:
        with open_file(target) as descriptor, open(descriptor, "rb", closefd=False) as file:
            status = os.fstat(descriptor)
            return Version(status, file.read() if status.st_size <= MAX_LOADED_BYTES else None)
    except FileNotFoundError:
        return Version(None, b"")


def load_as_far_as_allowed(target: Target) -> Version:
    """For a preview, which comes before approval."""
    if target.may_read(target.path):
        with suppress(InvalidInputError, OSError):
            return load(target)
    try:
        return Version(target.path.stat(), None)
    except OSError:
        return Version(None, None)


def replace(target: Target, rewrite: Callable[[Version], bytes]) -> Change:
    """Give the file the content that `rewrite` makes of it. If this raises, the file is intact."""
    with _lock_for(target.path):
        target.stop_if_cancelled()
        before = load(target)
        after = rewrite(before)
        if before.status is None:
            refuse_live_database(target.path)  # SQLite would take a new companion for its own.
            target.record(None, after)
            target.path.parent.mkdir(parents=True, exist_ok=True)
            _swap_in(target, before, after)
        elif before.content is None:
            raise InvalidInputError(
                f"{target.name} is over {MAX_LOADED_BYTES >> 20} MiB, too large to keep a copy of "
                "for undo, so it was left as it is. If it is meant to go, move or remove it first."
            )
        elif after != before.content:
            # A rename needs no leave from the file, and root needs none at all.
            if not (before.status.st_mode & 0o222 and os.access(target.path, os.W_OK)):
                raise InvalidInputError(
                    f"{target.name} is read-only. If it is meant to change, make it writable first."
                )
            target.record(before.content, after)
            _swap_in(target, before, after)
        return Change(before, after)


def _lock_for(path: Path) -> threading.Lock:
    with _locks_guard:
        # Letter case is dropped because some file systems drop it.
        return _locks.setdefault(str(path).casefold(), threading.Lock())


def _swap_in(target: Target, before: Version, content: bytes) -> None:
    # By this prefix, an undo of the conversation finds one that a killed process left behind.
    prefix = derived_id(".runably", target.conversation)
    temporary = target.path.with_name(f"{prefix}.{os.urandom(8).hex()}.tmp")
    # A private file's new content is private from the start.
    mode = 0o600 if before.status else 0o666
    with replacing(target.path, content, temporary, mode):
        if before.status:
            _copy_owner(before.status, temporary)
            shutil.copystat(target.path, temporary)
            os.utime(temporary)
        target.stop_if_cancelled()
        if load(target).fingerprint() != before.fingerprint():
            raise InvalidInputError(
                f"Something else changed {target.name} just now, so it was left as it is. "
                "Read it again, and redo the change."
            )
    sync_folder(target.path.parent)


def _copy_owner(status: os.stat_result, path: Path) -> None:
    if sys.platform != "win32":
        # The group comes first: an ordinary user may be able to set it, but never the owner.
        with suppress(OSError):
            os.chown(path, -1, status.st_gid)
            os.chown(path, status.st_uid, -1)
