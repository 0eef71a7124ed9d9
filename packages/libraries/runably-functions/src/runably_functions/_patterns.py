"""A schema's `pattern`, which is written for JavaScript."""

import re
import sys
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import groupby

_ASCII = {r"\d": "[0-9]", r"\D": "[^0-9]", r"\w": "[0-9A-Za-z_]", r"\W": "[^0-9A-Za-z_]"}
_ESCAPE = r"\\p\{(?:[CLMNPSZ][a-z]?)\}|\\."

Search = Callable[[str], object]


def searcher(pattern: str) -> Search:
    """Raises `re.error` if the pattern is not valid."""
    return linear_searcher(pattern) or _backtracking_searcher(pattern)


@lru_cache(maxsize=1024)
def linear_searcher(pattern: str) -> Search | None:
    """It takes linear time on any text. None if the pattern looks around, is huge or is bad."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    narrow = re.sub(_ESCAPE, lambda escape: _ASCII.get(escape[0], escape[0]), pattern)
    try:
        return SchemaValidator(core_schema.str_schema(pattern=narrow)).isinstance_python
    except SchemaError:
        return None


@lru_cache(maxsize=1024)
def _backtracking_searcher(pattern: str) -> Search:
    pieces = rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\(\?<(?=\w)|\$"
    return re.compile(re.sub(pieces, _for_python, pattern), re.ASCII).search


def _for_python(piece: re.Match[str]) -> str:
    if piece[0].startswith(r"\p{"):
        return f"[{_in_a_set(piece)}]"
    if piece[0].startswith("["):
        return "[" + re.sub(rf"{_ESCAPE}|\[", _in_a_set, piece[0][1:])
    return {"$": r"\Z", "(?<": "(?P<"}.get(piece[0], piece[0])


def _in_a_set(piece: re.Match[str]) -> str:
    if piece[0].startswith(r"\p{"):
        return _ranges(piece[0][3:-1])
    return r"\[" if piece[0] == "[" else piece[0]


@cache
def _ranges(category: str) -> str:
    characters = map(chr, range(sys.maxunicode + 1))
    runs = groupby(characters, lambda each: unicodedata.category(each).startswith(category))
    spans = (list(run) for inside, run in runs if inside)
    return "".join(f"{re.escape(span[0])}-{re.escape(span[-1])}" for span in spans)
