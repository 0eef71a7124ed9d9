"""Finding the lines of one file that match. RE2 takes a block at a time, not a line."""

import os
from collections.abc import Callable, Iterator

from msgspec import Struct

from runably_models import InvalidInputError
from runably_tools_core._literals import literals
from runably_tools_core._omissions import Omission, Omissions
from runably_tools_core._regex import LinePattern, line_regex
from runably_tools_core._target import Target
from runably_tools_core._text import (
    CHUNK_BYTES,
    has_only_cr,
    is_binary,
    is_utf8,
    is_wide,
    line_blocks,
    open_for_reading,
    read_on,
    to_text,
)

MAX_SHOWN = 500
_SHOWN_BEFORE_MATCH = 100
_MAX_LINE_BYTES = 1024 * 1024
# RE2 cannot be interrupted, and at worst takes a step for each byte and instruction. This many
# steps take seconds, so a very large pattern is given less of a very long line.
_MAX_STEPS = 2**31


class Hit(Struct, frozen=True):
    path: str
    line: int
    text: str
    cut: bool


class Scanner:
    def __init__(
        self, pattern: str, start: Target, omissions: Omissions, checkpoint: Callable[[], None]
    ) -> None:
        self._pattern = LinePattern(pattern)
        self._longest = min(_MAX_LINE_BYTES, _MAX_STEPS // self._pattern.size)
        if self._longest < CHUNK_BYTES:
            raise InvalidInputError("The pattern is too large to run. Use a simpler one.")
        self._literals = [line_regex(literal) for literal in literals(pattern)]
        self._beyond_ascii = not pattern.isascii()
        self._start, self._omissions, self._checkpoint = start, omissions, checkpoint

    def scan(self, path: str) -> Iterator[Hit]:
        descriptor = open_for_reading(path)
        try:
            head = os.read(descriptor, CHUNK_BYTES)
            if is_wide(head):
                self._omissions.add(Omission.WIDE, self._start.name_of(path))
            elif is_binary(head):
                self._omissions.add(Omission.BINARY)
            else:
                if has_only_cr(head):
                    self._omissions.add(Omission.BARE_CR, self._start.name_of(path))
                # Most files are too short for a line to be cut, and lack the literals.
                head = read_on(descriptor, head, self._longest)
                if len(head) == self._longest or self._may_match(head):
                    yield from self._scan_text(descriptor, head, path)
        finally:
            os.close(descriptor)

    def _scan_text(self, descriptor: int, head: bytes, path: str) -> Iterator[Hit]:
        # Lines are counted only once another block follows, so most files are never counted.
        number, counted, previous = 1, 0, b""
        unreported = self._beyond_ascii
        for block, cut in line_blocks(descriptor, head, self._longest, self._checkpoint):
            number += previous.count(b"\n", counted)
            if cut:
                self._omissions.add(Omission.LONG_LINE, f"{self._start.name_of(path)}:{number}")
            elif not self._may_match(block):
                previous, counted = block, 0
                continue
            elif not (block.isascii() or is_utf8(block)):
                # As `read` shows it, so that `.` matches a stray byte too.
                block = to_text(block).encode()
                if unreported:
                    self._omissions.add(Omission.NOT_UTF8, self._start.name_of(path))
                    unreported = False
            # The last byte is only context: no line follows a final LF, and a cut is no line end.
            position, end = 0, len(block) - 1
            while (found := self._pattern.find(block, position, end)) is not None:
                start = block.rfind(b"\n", 0, found) + 1
                stop = end if cut else block.index(b"\n", found)
                number += block.count(b"\n", position, start)
                text, shortened = excerpt(block[start:stop], found - start)
                yield Hit(self._start.name_of(path), number, text, shortened)
                position, number = stop + 1, number + 1
            previous, counted = (b"\n" if cut else block), position

    def _may_match(self, text: bytes) -> bool:
        for literal in self._literals:
            if literal.search(text):
                return True
        return not self._literals


def excerpt(line: bytes, match_start: int) -> tuple[str, bool]:
    """The line or, if it is long, the part around the match; and whether it is only a part."""
    text = to_text(line)
    if len(text) <= MAX_SHOWN:
        return text, False
    column = len(to_text(line[:match_start]))
    start = max(0, min(column - _SHOWN_BEFORE_MATCH, len(text) - MAX_SHOWN))
    stop = start + MAX_SHOWN
    return f"{'…' if start else ''}{text[start:stop]}{'…' if stop < len(text) else ''}", True
