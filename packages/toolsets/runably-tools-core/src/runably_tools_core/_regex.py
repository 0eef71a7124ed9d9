"""RE2, whose time is linear in the text, and which lets other threads run while it matches."""

import re
from collections.abc import Iterable
from typing import Any, Protocol
from unicodedata import normalize

from runably_models import InvalidInputError
from runably_tools_core._text import to_bytes, to_text
from runably_tools_core._wording import printable

_MAX_PATTERN_LENGTH = 10_000
_LINE_ANCHORS = {r"\A": "^", r"\z": "$", r"\Z": "$"}
_TOKEN = re.compile(
    r"""
      \\Q .*? (?: \\E | \Z )                            # quoted text
    | \[ \^? \]? (?: \[:\^?[a-z]+:\] | \\. | [^\]] )*+  # a set
    | \\.                                               # an escape
    | [^\x00-\x7f]
    """,
    re.DOTALL | re.VERBOSE,
)


class Found(Protocol):
    def start(self) -> int: ...


class Regex(Protocol):
    @property
    def programsize(self) -> int: ...

    def search(self, text: bytes, pos: int = ..., endpos: int = ...) -> Found | None: ...


def line_regex(pattern: str) -> Regex:
    """A pattern to run over many lines at once. No match spans two, and `^` and `$` bound one."""
    if len(pattern) > _MAX_PATTERN_LENGTH:
        raise InvalidInputError(
            f"A pattern may have {_MAX_PATTERN_LENGTH:,} characters. Shorten it."
        )
    source = b"(?m)" + to_bytes(_TOKEN.sub(_adapt, pattern), "pattern")
    re2 = _load()
    options = _options(re2)
    options.never_nl = True
    try:
        return re2.compile(source, options)
    except re2.error as error:
        reason = printable(to_text(error.args[0]).replace("(?m)", "", 1)[:200])
        raise InvalidInputError(
            f"The pattern is not a valid regular expression: {reason}. Put a backslash before "
            "each of ()[]{}.*+?^$| that is meant literally. RE2 has no lookaround or backreference."
        ) from error


def _adapt(token: re.Match[str]) -> str:
    """To the caller, the text is one line and an accented letter is one thing, however stored."""
    text = token[0]
    if len(text) == 1 and (decomposed := normalize("NFD", text)) != text:
        return f"(?:{text}|{re.escape(decomposed)})"
    return _LINE_ANCHORS.get(text, text)


class RegexSet:
    """Many patterns, tried in one pass. With `bytewise`, a character is a byte, as it is to Git."""

    def __init__(self, patterns: Iterable[str], *, bytewise: bool) -> None:
        re2 = _load()
        options = _options(re2)
        options.dot_nl = True
        options.max_mem = 32 * 1024 * 1024
        if bytewise:
            options.encoding = re2.Options.Encoding.LATIN1
        self._set = re2.Set.FullMatchSet(options)
        try:
            for pattern in patterns:
                self._set.Add(pattern.encode("latin-1" if bytewise else "utf-8"))
            self._set.Compile()
        except re2.error as error:
            raise InvalidInputError("The patterns are too large. Use shorter ones.") from error

    def matching(self, text: bytes) -> list[int]:
        """The index of each pattern that matches all of `text`."""
        return self._set.Match(text) or []


def _load() -> Any:
    import re2  # pyright: ignore[reportMissingTypeStubs]

    return re2


def _options(re2: Any) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    return options
