"""A tool's unified diff as the protocol has diffs: a text before and after, for each hunk."""

import re
from typing import NamedTuple

_HUNK_HEADER = re.compile(r"^@@ -(\d+),\d+ \+(\d+),\d+ @@\n", re.MULTILINE)
_ROW = re.compile(r"^([ +-])(.*)(\n(?!\\))?", re.MULTILINE)
"""A row's newline is the file's own, unless the next row is the mark that the file has none."""


class Hunk(NamedTuple):
    line: int
    """Where it starts in the new file."""
    old: str | None
    """None if the file held nothing."""
    new: str


def hunks_of(diff: str, path: str) -> list[Hunk]:
    rows = diff.split("\n", 2 * (path.count("\n") + 1))[-1]  # Each header row holds the path.
    _, *pieces = _HUNK_HEADER.split(rows)
    return [
        Hunk(max(int(new), 1), _side(body, "-") if int(old) else None, _side(body, "+"))
        for old, new, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)
    ]


def _side(hunk: str, own: str) -> str:
    return "".join(text + end for mark, text, end in _ROW.findall(hunk) if mark in (" ", own))
