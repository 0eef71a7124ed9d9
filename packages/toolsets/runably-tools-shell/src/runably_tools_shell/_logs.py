"""The files that hold output too long for a result."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from runably_disk import MAX_FILE_BYTES, MAX_FOLDER_BYTES, make_private_folder, make_room

_growing: set[Path] = set()
_REDIRECT = "To see more, send the output to a file, or filter it."


class Log:
    """No file is made until the output passes `threshold` characters, which most never does."""

    def __init__(self, folder: Path | None, job_id: str, threshold: int) -> None:
        self.path: Path | None = None
        """The file, once there is one."""
        self._target = folder and folder / f"bash-{job_id}.log"
        self._threshold = threshold
        self._held = ""
        self._file: BinaryIO | None = None
        self._lines = 0
        self._room = MAX_FILE_BYTES
        self._shortfall = "" if folder else "there is no folder for it"

    def write(self, text: str) -> None:
        if self._shortfall or not self._target:
            return
        self._held += text
        if self._file or len(self._held) > self._threshold:
            data, self._held = self._held.encode(), ""
            try:
                self._append(self._file or self._create(self._target), data)
            except OSError as error:  # A full disk is no reason to stop the command.
                self._shortfall = str(error.strerror).lower()

    def close(self) -> None:
        self._held = ""
        if self._file and self.path:
            with suppress(OSError):  # `write` has met the same error.
                self._file.close()
            _growing.discard(self.path)

    def advice(self, line: int) -> str:
        """How to get the output from a line on."""
        if not self.path:
            return f" The output could not be kept: {self._shortfall}. {_REDIRECT}"
        if not self._shortfall:
            return f" The whole output is in {self.path}: read it with offset={line}."
        kept = f" {self.path} has the output only up to line {self._lines + 1}: {self._shortfall}."
        return f"{kept} {_REDIRECT}"

    def _create(self, path: Path) -> BinaryIO:
        make_private_folder(path.parent)
        _make_room(path.parent)
        self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")
        self.path = path
        _growing.add(path)
        return self._file

    def _append(self, file: BinaryIO, data: bytes) -> None:
        kept = data[: self._room]
        file.write(kept)
        file.flush()
        self._room -= len(kept)
        self._lines += kept.count(b"\n")
        if len(kept) < len(data):
            self._shortfall = f"a file may have {MAX_FILE_BYTES:,} bytes"


def _make_room(folder: Path) -> None:
    """Delete the oldest logs, until all that can still grow may do so, and one more."""
    logs = set(folder.glob("bash-*.log"))
    make_room(logs - _growing, MAX_FOLDER_BYTES - MAX_FILE_BYTES * (len(logs & _growing) + 1))
