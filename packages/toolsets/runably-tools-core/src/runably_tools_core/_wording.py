"""How results put names, counts and notes."""

import json
from collections.abc import Iterable


def printable(name: str) -> str:
    """The name, or its JSON form if it could break a line, steer a terminal or fail to encode."""
    return name if name.isprintable() else json.dumps(name)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def with_notes(lines: Iterable[str], notes: Iterable[str]) -> str:
    """The tool's own remarks come last and in brackets, apart from what the files hold."""
    return "\n".join([*lines, *(f"[{note}]" for note in notes)])
