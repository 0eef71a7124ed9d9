"""How results put names, counts and notes."""

import json
from collections.abc import Iterable
from pathlib import Path

from runably_models import clean_text

_MAX_LINE_LENGTH = 400


def name_of(path: Path, root: Path) -> str:
    """From the workspace's root if it is inside, and as JSON if it could break a line."""
    name = str(path.relative_to(root) if path.is_relative_to(root) else path)
    return name if name.isprintable() else json.dumps(name)


def one_line(text: str) -> str:
    """What a file or a server said, unable to break a row or steer a terminal."""
    text = " ".join(text.split())
    shown = "".join(each if each.isprintable() else "\ufffd" for each in text[:_MAX_LINE_LENGTH])
    return shown if len(text) <= _MAX_LINE_LENGTH else f"{shown}…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def with_notes(rows: Iterable[str], notes: Iterable[str]) -> str:
    return clean_text("\n".join([*rows, *(f"[{note}]" for note in notes)]))
