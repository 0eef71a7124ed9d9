"""Turns a call's arguments, as they stream, into events. It reads each character once."""

import re
from typing import Any

import msgspec

from runably_models import (
    JsonObject,
    StreamEvent,
    ToolCallChunk,
    ToolCallDelta,
    ToolCallStart,
    ToolInputParam,
    ToolInputProgress,
)

MAX_ARGUMENT_CHARACTERS = 32 * 1024 * 1024
MAX_ARGUMENT_DEPTH = 64
_PROGRESS_STEP = 4096
_NEXT_IN_STRING = re.compile(r'["\\]')
_NEXT_IN_STRUCTURE = re.compile(r'["{}\[\],]')
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


class _UnusableError(Exception):
    """The message tells the model what is wrong with its arguments."""


class StreamedCall:
    """One call of a reply: emit `start()`, then what `feed` and `finish` return.

    `ToolCallDelta` comes the moment the object closes, and whatever follows it is ignored.
    """

    def __init__(self, index: int, call_id: str, name: str) -> None:
        self.index = index
        self.call_id = call_id
        self.name = name
        self.complete = False
        self._arguments: JsonObject = {}
        self._member: list[str] = []  # The text of the top-level `"name": value` being read.
        self._characters = 0
        self._next_report = _PROGRESS_STEP
        self._depth = 0
        self._in_string = False
        self._escaped = False

    def start(self) -> ToolCallStart:
        return ToolCallStart(self.index, self.call_id, self.name)

    def feed(self, text: str) -> list[StreamEvent]:
        if self.complete or not text:
            return []
        events: list[StreamEvent] = [ToolCallChunk(self.index, text)]
        before = self._characters
        self._characters = now = before + len(text)
        if now >= self._next_report:
            self._next_report = now - now % _PROGRESS_STEP + _PROGRESS_STEP
            events.append(ToolInputProgress(self.index, now))
        within_string = self._in_string and not (self._escaped or '"' in text or "\\" in text)
        if within_string and now <= MAX_ARGUMENT_CHARACTERS:
            self._member.append(text)  # As most pieces of a long argument are.
            return events
        try:
            self._scan(text[: MAX_ARGUMENT_CHARACTERS - before], events)
            if self._characters > MAX_ARGUMENT_CHARACTERS and not self.complete:
                raise _UnusableError(f"they exceed {MAX_ARGUMENT_CHARACTERS:,} characters")
        except _UnusableError as problem:
            events.append(self._whole(str(problem)))
        return events

    def finish(self) -> list[StreamEvent]:
        """The provider says that the call is whole. Do not call it for one that was cut off."""
        if self.complete:
            return []
        if self._depth:
            return [self._whole("the JSON object is never closed")]
        if "".join(self._member).strip() in ("", "null"):  # Both mean "no arguments".
            return [self._whole()]
        return [self._whole("they are not a JSON object")]

    def _scan(self, text: str, events: list[StreamEvent]) -> None:
        start, at = 0, int(self._escaped)
        while found := (_NEXT_IN_STRING if self._in_string else _NEXT_IN_STRUCTURE).search(
            text, at
        ):
            mark, at = found[0], found.end()
            if self._depth == 0:
                if mark != "{" or ("".join(self._member) + text[: at - 1]).strip():
                    raise _UnusableError("they are not a JSON object")
                self._member.clear()
                self._depth, start = 1, at
            elif mark == "\\":
                at += 1
            elif mark == '"':
                self._in_string = not self._in_string
            elif mark in "{[":
                self._depth += 1
                if self._depth > MAX_ARGUMENT_DEPTH:
                    raise _UnusableError(f"they nest deeper than {MAX_ARGUMENT_DEPTH} levels")
            elif self._depth > 1:
                self._depth -= mark != ","
            else:
                self._member.append(text[start : at - 1])
                self._end_member(mark, events)
                if self.complete:
                    return
                start = at
        self._escaped = at > len(text)
        self._member.append(text[start:])

    def _end_member(self, mark: str, events: list[StreamEvent]) -> None:
        try:
            member = _decode_object("".join(["{", *self._member, "}"]))
        except (msgspec.DecodeError, UnicodeError) as error:
            raise _UnusableError(f"they are not valid JSON ({error})") from error
        self._member.clear()
        if mark == "]" or (not member and (mark == "," or self._arguments)):
            raise _UnusableError("they are not valid JSON (a stray comma or bracket)")
        for name, value in member.items():
            if name in self._arguments:
                raise _UnusableError(f"they give {name!r} twice")
            self._arguments[name] = value
            events.append(ToolInputParam(self.index, name, value))
        if mark == "}":
            events.append(self._whole())

    def _whole(self, problem: str | None = None) -> ToolCallDelta:
        self.complete = True
        arguments = {} if problem else self._arguments
        return ToolCallDelta(self.index, self.call_id, self.name, arguments, problem)
