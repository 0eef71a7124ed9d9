"""Reads one JSON object as it streams, a member at a time. It reads each character once."""

import re
from typing import Any

import msgspec

from runably_models import JsonObject, lazy_regex

MAX_ARGUMENT_DEPTH = 64
"""How deeply a call's arguments may be nested."""
NOT_AN_OBJECT = "they are not a JSON object"
# A quote, or a run of escapes. To begin with a set of characters makes the search much quicker.
_NEXT_IN_STRING = lazy_regex(r'["\\](?:(?<=\\).[^"\\]*(?:\\.[^"\\]*){0,1000})?', re.DOTALL)
_NEXT_IN_STRUCTURE = lazy_regex(r'["{}\[\],]')
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


class UnusableError(Exception):
    """The message tells the model what is wrong with its arguments."""


class ObjectReader:
    def __init__(self) -> None:
        self.members: JsonObject = {}
        self.fresh: list[str] = []
        """The names of the members that have come since this list was last cleared."""
        self.closed = False
        self.depth = 0
        self._member: list[str] = []  # The text of the top-level `"name": value` being read.
        self._in_string = False
        self._escaped = False

    @property
    def is_blank(self) -> bool:
        """Whether all that came is one of the ways to say "no arguments"."""
        return not self.depth and "".join(self._member).strip() in ("", "null")

    def read(self, text: str, start: int) -> int:
        """Read from `start` until the object closes or the text ends, and say where that was."""
        at = start + self._escaped
        while found := (_NEXT_IN_STRING if self._in_string else _NEXT_IN_STRUCTURE).search(
            text, at
        ):
            mark, at = found[0], found.end()
            if self.depth == 0:
                self._member.append(text[start : at - 1])
                if mark != "{" or not self.is_blank:
                    raise UnusableError(NOT_AN_OBJECT)
                self._member.clear()
                self.depth, start = 1, at
            elif mark[0] == "\\":
                at += len(mark) == 1  # What it escapes is in the next piece.
            elif mark == '"':
                self._in_string = not self._in_string
            elif mark in "{[":
                self.depth += 1
                if self.depth > MAX_ARGUMENT_DEPTH:
                    raise UnusableError(f"they nest deeper than {MAX_ARGUMENT_DEPTH} levels")
            elif self.depth > 1:
                self.depth -= mark != ","
            else:
                self._member.append(text[start : at - 1])
                self._end_member(mark)
                if self.closed:
                    return at
                start = at
        self._escaped = at > len(text)
        self._member.append(text[start:])
        return len(text)

    def _end_member(self, mark: str) -> None:
        try:
            member = _decode_object("".join(["{", *self._member, "}"]))
        except (msgspec.DecodeError, UnicodeError) as error:
            raise UnusableError(f"they are not valid JSON ({error})") from error
        self._member.clear()
        if mark == "]" or (not member and (mark == "," or self.members)):
            raise UnusableError("they are not valid JSON (a stray comma or bracket)")
        for name, value in member.items():
            if name in self.members:
                raise UnusableError(f"they give {name!r} twice")
            self.members[name] = value
            self.fresh.append(name)
        self.closed = mark == "}"
