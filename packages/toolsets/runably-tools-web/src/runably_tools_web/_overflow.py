"""A text that is too long for a result: its start, and where the rest is."""

import os
import tempfile
from pathlib import Path

_LINE_LENGTH = 10_000
"""`read` pages by line, so the end of a much longer one would be out of its reach."""


def shortened(text: str, limit: int, folder: Path | None) -> tuple[str, str | None]:
    """What the model reads, and the file that has it all. This blocks."""
    if len(text) <= limit:
        return text, None
    line_end = text.rfind("\n", limit // 2, limit + 1)
    head = text[: limit if line_end < 0 else line_end]
    cut = f"{head}\n\n[Cut after {len(head):,} of {len(text):,} characters."
    lines = _lines(text)
    if not (path := folder and _keep(lines, folder)):
        return f"{cut} The rest could not be kept, so look for a page with only that part.]", None
    offset = len(_lines(head)) + (line_end >= 0)
    broken = f", with a break after {_LINE_LENGTH:,} characters of a line"
    how = broken if len(lines) > text.count("\n") + 1 else ""
    return f"{cut} All of it is in {path}{how}. Use read with offset={offset} to go on.]", path


def _lines(text: str) -> list[str]:
    return [
        line[start : start + _LINE_LENGTH]
        for line in text.split("\n")
        for start in range(0, len(line) or 1, _LINE_LENGTH)
    ]


def _keep(lines: list[str], folder: Path) -> str | None:
    try:
        for each in reversed((folder, *folder.parents)):
            if not each.is_dir():
                each.mkdir(mode=0o700, exist_ok=True)
        descriptor, path = tempfile.mkstemp(".txt", "fetch-", folder)
        with os.fdopen(descriptor, "wb") as file:
            file.write("\n".join(lines).encode())
    except OSError:
        return None
    return path
