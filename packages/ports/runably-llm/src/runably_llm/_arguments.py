"""Turns the arguments of a reply's calls, as they stream, into events."""

from collections.abc import Iterable

import msgspec

from runably_llm._objects import NOT_AN_OBJECT, ObjectReader, UnusableError
from runably_models import (
    JsonObject,
    StreamEvent,
    ToolCallChunk,
    ToolCallDelta,
    ToolCallStart,
    ToolInputParam,
    ToolInputProgress,
    ToolSpec,
    new_id,
)

MAX_ARGUMENT_CHARACTERS = 32 * 1024 * 1024
"""The longest that a call's arguments may be, as JSON."""
_PROGRESS_STEP = 4096
_MAY_BE_THE_REST = "they came as a second object in the call before, which had only the first"


class ReplyCalls:
    """Numbers the calls of one reply, among them any that came inside another's arguments."""

    def __init__(self, tools: Iterable[ToolSpec] = ()) -> None:
        self.count = 0
        self._tools = tools

    def open(self, call_id: str | None, name: str) -> "StreamedCall":
        """The next call. If the provider gave it no id, it gets one."""
        self.count += 1
        return StreamedCall(self.count - 1, call_id or new_id("call"), name, self)

    def takes_nothing(self, name: str) -> bool:
        """Whether that tool's schema allows `{}` and no other object."""
        return any(
            schema.get("additionalProperties") is False
            and not (schema.get("properties") or schema.get("patternProperties"))
            for schema in (tool.parameters for tool in self._tools if tool.name == name)
        )


class StreamedCall:
    """One call of a reply: emit `start()`, then what `feed` and `finish` return.

    `ToolCallDelta` comes the moment an object with arguments closes. An empty one waits for
    `finish`, since some gateways send it ahead of the real one. Others join several calls'
    objects, so each further one becomes a call of `reply`, unless it only repeats one.
    """

    def __init__(
        self, index: int, call_id: str, name: str, reply: ReplyCalls | None = None
    ) -> None:
        self.index = index
        self.call_id = call_id
        self.name = name
        self.arguments: JsonObject | None = None
        """Set once the call is whole."""
        self._reply = reply
        self._reader: ObjectReader | None = ObjectReader()
        self._further: set[bytes] = set()
        self._broken = False
        self._characters = 0
        self._next_report = _PROGRESS_STEP

    @property
    def complete(self) -> bool:
        """Whether the call is whole, and no further object has begun."""
        return self.arguments is not None and self._reader is None

    @property
    def is_blank(self) -> bool:
        """Whether nothing has come yet but, at most, a placeholder."""
        return self.arguments is None and self._reader is not None and self._reader.is_blank

    def start(self) -> ToolCallStart:
        return ToolCallStart(self.index, self.call_id, self.name)

    def feed(self, text: str) -> list[StreamEvent]:
        if self._broken or not text:
            return []
        events: list[StreamEvent] = []
        before = self._characters
        self._characters = now = before + len(text)
        if self.arguments is None:
            events.append(ToolCallChunk(self.index, text))
            if now >= self._next_report:
                self._next_report = now - now % _PROGRESS_STEP + _PROGRESS_STEP
                events.append(ToolInputProgress(self.index, now))
        try:
            self._read(text[: max(MAX_ARGUMENT_CHARACTERS - before, 0)], events)
            if now > MAX_ARGUMENT_CHARACTERS and not self.complete:
                raise UnusableError(f"they exceed {MAX_ARGUMENT_CHARACTERS:,} characters")
        except UnusableError as problem:
            events += self._give_up(str(problem))
        return events

    def finish(self) -> list[StreamEvent]:
        """The provider says that the call is whole. Do not call it for one that was cut off."""
        if self._reader is None:
            return []
        if self.is_blank:
            return self._whole({})
        unclosed = self._reader.depth
        return self._give_up("the JSON object is never closed" if unclosed else NOT_AN_OBJECT)

    def _read(self, text: str, events: list[StreamEvent]) -> None:
        at = 0
        while at < len(text):
            if (reader := self._reader) is None:
                if (at := text.find("{", at)) < 0:
                    return
                reader = self._reader = ObjectReader()
            try:
                at = reader.read(text, at)
            finally:
                if reader.fresh and self.arguments is None:
                    events += self._params(reader.members, reader.fresh)
                    reader.fresh.clear()
            if reader.closed:
                events += self._closed(reader.members)

    def _closed(self, given: JsonObject) -> list[StreamEvent]:
        if (first := self.arguments) is None:
            if given or (self._reply and self._reply.takes_nothing(self.name)):
                return self._whole(given)
            self._reader = ObjectReader()
            return []
        self._reader, key = None, msgspec.json.encode(given, order="sorted")
        if given in ({}, first) or key in self._further:
            return []
        self._further.add(key)
        contradicts = any(first.get(name, value) != value for name, value in given.items())
        return self._another(given) if contradicts else self._another({}, _MAY_BE_THE_REST)

    def _give_up(self, problem: str) -> list[StreamEvent]:
        self._broken, self._reader = True, None
        return self._whole({}, problem) if self.arguments is None else self._another({}, problem)

    def _another(self, arguments: JsonObject, problem: str | None = None) -> list[StreamEvent]:
        if not self._reply:
            return []
        call = self._reply.open(None, self.name)
        return [call.start(), *call._params(arguments, arguments), *call._whole(arguments, problem)]

    def _params(self, arguments: JsonObject, names: Iterable[str]) -> list[StreamEvent]:
        return [ToolInputParam(self.index, name, arguments[name]) for name in names]

    def _whole(self, arguments: JsonObject, problem: str | None = None) -> list[StreamEvent]:
        self.arguments, self._reader = arguments, None
        return [ToolCallDelta(self.index, self.call_id, self.name, arguments, problem)]
