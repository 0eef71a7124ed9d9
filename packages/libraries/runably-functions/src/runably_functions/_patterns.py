"""A schema's `pattern`, which is written for JavaScript."""

import re
from collections.abc import Callable
from functools import lru_cache

_ASCII = {r"\d": "[0-9]", r"\D": "[^0-9]", r"\w": "[0-9A-Za-z_]", r"\W": "[^0-9A-Za-z_]"}
_ESCAPE = r"\\."
_SET = r"\[(?:\\.|[^\]\\])*\]"
_FOR_PYTHON = {"$": r"\Z", r"\k": r"\g", "[^]": r"[\s\S]"}
_SECONDS, _SECONDS_A_CHARACTER = 0.1, 1e-6

Search = Callable[[str], object]


def searcher(pattern: str) -> Search:
    """Raises `re.error` if the pattern is not valid. A search may raise `TimeoutError`."""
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
    """Not with `re`, which one ordinary sentence can keep busy for ever."""
    import regex

    ours = re.sub(rf"{_ESCAPE}|{_SET}|\$", lambda it: _FOR_PYTHON.get(it[0], it[0]), pattern)
    letters = regex.UNICODE if r"\p{" in pattern.lower() else regex.ASCII
    try:
        search = regex.compile(ours, letters | regex.VERSION0).search
    except regex.error as error:
        raise re.error(str(error), pattern) from error
    return lambda text: search(text, timeout=_SECONDS + len(text) * _SECONDS_A_CHARACTER)
