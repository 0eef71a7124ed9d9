"""Names that differ only in ways that nobody can see, and that a model therefore mistypes."""

import os
from contextlib import suppress
from pathlib import Path
from unicodedata import category, normalize

_PLAIN_MARKS = {0x2018: "'", 0x2019: "'", 0x201C: '"', 0x201D: '"', 0x2010: "-", 0x2013: "-"}


def existing_lookalike(path: Path) -> Path | None:
    """For a path that does not exist, the only one that looks the same. It blocks."""
    if os.path.lexists(path):
        return None
    found = Path(path.anchor)
    for name in path.parts[1:]:
        alike = [name] if os.path.lexists(found / name) else _alike_in(found, name)
        if len(alike) != 1:
            return None
        found /= alike[0]
    return found


def _alike_in(folder: Path, name: str) -> list[str]:
    with suppress(OSError):
        look = _look(name)
        return [entry.name for entry in folder.iterdir() if _look(entry.name) == look]
    return []


def _look(name: str) -> str:
    if not name.isascii():
        seen = (" " if category(c) == "Zs" else c for c in name if category(c) != "Cf")
        name = normalize("NFC", "".join(seen)).translate(_PLAIN_MARKS)
    return name.strip(" ")
