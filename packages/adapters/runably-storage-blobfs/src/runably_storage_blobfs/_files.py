"""Files that are private, whole or absent, and on disk. All of this blocks, and takes no lock."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from runably_models import new_id
from runably_plumbing import replace_file

_RETRIES = 100


def read_file(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def list_folder(folder: Path) -> list[str]:
    try:
        return [file.name for file in folder.iterdir()]
    except FileNotFoundError:
        return []


def write_file(path: Path, data: bytes) -> None:
    for _ in range(_RETRIES):
        with suppress(FileNotFoundError):  # A `remove_folder` came in between.
            return _write(path, data)
    return _write(path, data)


def remove_folder(folder: Path) -> None:
    """The drafts that a crash left go too. A file that is written meanwhile may stay."""
    try:
        for file in folder.iterdir():
            file.unlink(missing_ok=True)
        folder.rmdir()
        _flush(folder.parent)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
            raise


def _write(path: Path, data: bytes) -> None:
    if read_file(path) != data:
        _make_folders(path)
        replace_file(path, data, path.with_name(new_id("draft")), 0o600)
    # Also for what was there already, since the process that made it may not have come this far.
    _flush(path.parent)
    _flush(path.parent.parent)


def _make_folders(path: Path) -> None:
    for folder in reversed(path.parents):
        if not folder.is_dir():
            with suppress(FileExistsError):
                folder.mkdir(mode=0o700)
            _flush(folder.parent)


def _flush(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
