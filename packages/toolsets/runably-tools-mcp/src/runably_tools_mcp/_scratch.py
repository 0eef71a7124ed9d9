"""What does not fit in a result goes to the conversation's scratch folder. All of this blocks."""

import re
import tempfile
from pathlib import Path

_HEAD, _TAIL = 10_000, 20_000
_MAX_TEXT_BYTES = 10 * 1024 * 1024
_MAX_FOLDER_BYTES = 200 * 1024 * 1024
_PREFIX = "mcp-"
_LONG_LINE = re.compile(r"(?m)^.{10001,}")
"""`read` pages by lines, so the end of one like this would be out of its reach."""


def capped(text: str, folder: Path | None) -> str:
    left_out = len(text) - _HEAD - _TAIL
    if left_out <= 0:
        return text
    folded, long_lines = _LONG_LINE.subn(_fold, text.replace("\0", "␀"))
    whole = folded.encode()
    kept = whole[:_MAX_TEXT_BYTES].decode(errors="ignore").encode()
    if path := keep(kept, ".txt", folder):
        what = "All of it is" if kept == whole else f"The first {_MAX_TEXT_BYTES >> 20} MiB are"
        how = ", with long lines broken" if long_lines else ""
        offset = folded.count("\n", 0, _HEAD + 1) + 1
        advice = f"{what} in {path}{how}. Use read with offset={offset} to go on."
    else:
        advice = "They could not be kept, so ask for less."
    gap = f"[{left_out:,} characters are left out here. {advice}]"
    return f"{text[:_HEAD]}\n{gap}\n{text[-_TAIL:]}"


def keep(data: bytes, suffix: str, folder: Path | None) -> str | None:
    """The path of a new private file, or None if there can be none."""
    if folder is None:
        return None
    try:
        for each in (*reversed(folder.parents), folder):
            each.mkdir(mode=0o700, exist_ok=True)
        _make_room(folder, len(data))
        with tempfile.NamedTemporaryFile(
            suffix=suffix, prefix=_PREFIX, dir=folder, delete=False
        ) as file:
            file.write(data)
    except OSError:
        return None
    return file.name


def _make_room(folder: Path, used: int) -> None:
    files = [(path.stat(), path) for path in folder.glob(f"{_PREFIX}*")]
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
        if (used := used + status.st_size) > _MAX_FOLDER_BYTES:
            path.unlink()


def _fold(line: re.Match[str]) -> str:
    text = line[0]
    return "\n".join(text[start : start + _HEAD] for start in range(0, len(text), _HEAD))
