"""Reads the parameters out of a Google, NumPy or Sphinx docstring."""

import inspect
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from msgspec import Struct

from runably_models import lazy_regex

_TITLE = r"(?:(?:keyword|other) )?(?:args|arguments|params|parameters)"
_GOOGLE_TITLE = lazy_regex(rf"{_TITLE}:", re.IGNORECASE)
_NUMPY_TITLE = lazy_regex(_TITLE, re.IGNORECASE)
_UNDERLINE = lazy_regex(r"-{3,}")
_GOOGLE_ENTRY = lazy_regex(r"(?:[-*] )?`?(?P<names>\w+)`?\s*(?:\(.*?\))?\s*:(?P<text>.*)")
_NUMPY_ENTRY = lazy_regex(r"(?P<names>\w+(?:, *\w+)*)\s*(?::.*)?(?P<text>)")
_SPHINX_ENTRY = lazy_regex(
    r":(?:param|parameter|arg|argument|key|keyword) (?:[^:]* )?(?P<names>\w+):(?P<text>.*)"
)
_SPHINX_TYPE = lazy_regex(r":(?:type \w+|rtype):")


class Docstring(Struct, frozen=True):
    description: str
    """Everything but the parameters."""
    parameters: Mapping[str, str]


@lru_cache(512)
def parse_docstring(text: str) -> Docstring:
    lines = inspect.cleandoc("\n".join(map(str.rstrip, text.splitlines()))).splitlines()
    kept: list[str] = []
    parameters: dict[str, str] = {}
    at = 0
    while at < len(lines):
        line = lines[at].strip()
        if _GOOGLE_TITLE.fullmatch(line):
            entries = list(_entries(lines, at + 1, _GOOGLE_ENTRY))
        elif _NUMPY_TITLE.fullmatch(line) and _is_underlined(lines, at):
            entries = list(_entries(lines, at + 2, _NUMPY_ENTRY))
        elif _SPHINX_ENTRY.fullmatch(line):
            entries = list(_entries(lines, at, _SPHINX_ENTRY))
        else:
            entries = []
        for names, description, _ in entries:
            parameters.update((name.strip(), description) for name in names.split(","))
        if entries:
            at = entries[-1][2]
        elif _SPHINX_TYPE.match(line):
            at = _block_end(lines, at)
        else:
            kept.append(lines[at])
            at += 1
    return Docstring("\n".join(kept).strip(), parameters)


def _entries(lines: list[str], at: int, entry: re.Pattern[str]) -> Iterator[tuple[str, str, int]]:
    """The names, text and end of each entry in the list that starts at `at`."""
    at = next((n for n in range(at, len(lines)) if lines[n]), len(lines))
    first = at
    while (
        at < len(lines)
        and _indent(lines[at]) == _indent(lines[first])
        and not _is_underlined(lines, at)
        and (found := entry.fullmatch(lines[at].strip()))
    ):
        end = _block_end(lines, at)
        yield found["names"], " ".join(" ".join([found["text"], *lines[at + 1 : end]]).split()), end
        at = end


def _block_end(lines: list[str], at: int) -> int:
    """The next line with text that is indented no deeper than this one."""
    later = range(at + 1, len(lines))
    depth = _indent(lines[at])
    return next((n for n in later if lines[n] and _indent(lines[n]) <= depth), len(lines))


def _is_underlined(lines: list[str], at: int) -> bool:
    return at + 1 < len(lines) and bool(_UNDERLINE.fullmatch(lines[at + 1].strip()))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
