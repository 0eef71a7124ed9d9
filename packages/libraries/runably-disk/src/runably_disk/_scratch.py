"""What does not fit in a result goes to the conversation's scratch folder. All of this blocks."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

HEAD_LENGTH = 10_000
TAIL_LENGTH = 20_000
MAX_FILE_BYTES = 10 * 1024 * 1024
MAX_FOLDER_BYTES = 200 * 1024 * 1024

_PREFIX = "result-"
_LINE_LENGTH = 10_000
_LONG_LINE = re.compile(rf"(?m)^.{{{_LINE_LENGTH + 1},}}")
"""`read` pages by lines, so the end of one like this would be out of its reach."""


def set_aside(
    text: str, folder: Path | None, head: int = HEAD_LENGTH, tail: int = TAIL_LENGTH
) -> tuple[str, str | None]:
    """The two ends of a text with a note between them, and the file that has the rest."""
    if (left_out := len(text) - head - tail) <= 0:
        return text, None
    folded, long_lines = _LONG_LINE.subn(_fold, text[: MAX_FILE_BYTES + 1].replace("\0", "␀"))
    whole = folded.encode()
    kept = whole[:MAX_FILE_BYTES].decode(errors="ignore").encode()
    if path := keep(kept, ".txt", folder):
        what = "All of it is" if kept == whole else f"The first {MAX_FILE_BYTES >> 20} MiB are"
        how = ", with long lines broken" if long_lines else ""
        offset = _LONG_LINE.sub(_fold, f"{text[:head]}.").count("\n") + 1
        advice = f" {what} in {path}{how}. Use read with offset={offset} to go on."
    else:
        advice = " They could not be kept, so ask for less."
    return f"{text[:head]}{gap_note(left_out, advice)}{text[head + left_out :]}", path


def gap_note(left_out: int, advice: str) -> str:
    return f"\n[{left_out:,} characters are left out here.{advice}]\n"


def keep(data: bytes, suffix: str, folder: Path | None) -> str | None:
    """The path of a private file, or None if there can be none. Equal data gets the same path."""
    if folder is None:
        return None
    path = folder / f"{_PREFIX}{hashlib.sha256(data).hexdigest()[:16]}{suffix}"
    try:
        make_private_folder(folder)
        make_room(folder.glob(f"{_PREFIX}*"), MAX_FOLDER_BYTES - len(data))
        # Not truncated: whoever else writes or reads it has the same bytes.
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(data)
    except OSError:
        return None
    return str(path)


def make_private_folder(folder: Path) -> None:
    """Every missing parent is private too, since one of them may be Runably's own folder."""
    for each in [*reversed(folder.parents), folder]:
        if not each.is_dir():
            each.mkdir(0o700, exist_ok=True)


def make_room(files: Iterable[Path], room: int) -> None:
    """Delete the oldest, until the rest have at most so many bytes."""
    found: list[tuple[int, int, Path]] = []
    for path in files:
        with suppress(FileNotFoundError):  # Another call is making room too.
            status = path.stat()
            found.append((status.st_mtime_ns, status.st_size, path))
    for _, size, path in sorted(found, reverse=True):
        room -= size
        if room < 0:
            path.unlink(missing_ok=True)


def _fold(line: re.Match[str]) -> str:
    text = line[0]
    return "\n".join(text[at : at + _LINE_LENGTH] for at in range(0, len(text), _LINE_LENGTH))
