"""RE2, whose time is linear in the text, and which lets other threads run while it matches."""

import re
from collections.abc import Iterable
from typing import Any, Protocol
from unicodedata import normalize

from runably_models import InvalidInputError, lazy_regex
from runably_tools_core._text import to_bytes, to_text
from runably_tools_core._wording import printable
from runably_tools_core._words import FRAME_LENGTH, framed_pattern, framed_text, is_about_words

_MAX_PATTERN_LENGTH = 10_000
_BEYOND_ASCII = lazy_regex(rb"[\x80-\xff]")
_LINE_ANCHORS = {r"\A": "^", r"\z": "$", r"\Z": "$"}
_TOKEN = lazy_regex(
    r"""
      \\Q .*? (?: \\E | \Z )                            # quoted text
    | \[ \^? \]? (?: \[:\^?[a-z]+:\] | \\. | [^\]] )*+  # a set
    | \\.                                               # an escape
    | [^\x00-\x7f]
    """,
    re.DOTALL | re.VERBOSE,
)


class _Found(Protocol):
    def start(self) -> int: ...


class _Compiled(Protocol):
    @property
    def programsize(self) -> int: ...

    def search(self, text: bytes, pos: int = ..., endpos: int = ...) -> _Found | None: ...


class LinePattern:
    """A caller's pattern, to which words are words in any script."""

    def __init__(self, pattern: str) -> None:
        if len(pattern) > _MAX_PATTERN_LENGTH:
            raise InvalidInputError(
                f"A pattern may have {_MAX_PATTERN_LENGTH:,} characters. Shorten it."
            )
        pattern = _TOKEN.sub(_adapt, pattern)
        self._plain = line_regex(pattern)
        self._framed = line_regex(framed_pattern(pattern)) if is_about_words(pattern) else None
        self.size = (self._framed or self._plain).programsize

    def find(self, block: bytes, start: int, end: int) -> int | None:
        """Where the first match starts. The block is UTF-8, and the byte at `end` only context."""
        while start <= end:
            found = self._plain.search(block, start, end)
            if self._framed is None:
                return found.start() if found else None
            stop = _line_stop(block, found.start() if found else end)
            framed_to = -1
            if not block[start:stop].isascii():
                while wide := _BEYOND_ASCII.search(block, max(start, framed_to), stop):
                    line = block.rfind(b"\n", 0, wide.start()) + 1
                    framed_to = _line_stop(block, wide.start())
                    if (column := _column(self._framed, block[line:framed_to])) is not None:
                        return line + column
            if framed_to != stop:  # The plain match, if there is one, is on a line of ASCII.
                return found.start() if found else None
            start = stop
        return None


def _line_stop(block: bytes, position: int) -> int:
    return block.find(b"\n", position) + 1 or len(block)


def _column(framed: _Compiled, line: bytes) -> int | None:
    """The last character is the line's end or, if the line is cut, what follows."""
    text = to_text(line)
    frames = framed_text(text).encode()
    found = framed.search(frames, 0, len(frames) - len(framed_text(text[-1]).encode()))
    if not found:
        return None
    return len(text[: len(to_text(frames[: found.start()])) // FRAME_LENGTH].encode())


def line_regex(pattern: str) -> _Compiled:
    """A pattern to run over many lines at once. No match spans two, and `^` and `$` bound one."""
    source = b"(?m)" + to_bytes(pattern, "pattern")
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
