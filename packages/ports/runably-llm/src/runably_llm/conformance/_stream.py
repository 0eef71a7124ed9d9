"""The rules that the events of any one reply keep."""

from collections.abc import Iterable

from runably_models import (
    Completed,
    Created,
    Error,
    FinishReason,
    JsonObject,
    ProviderCall,
    ProviderResult,
    ReasoningDelta,
    Retrying,
    Source,
    StreamEvent,
    TextDelta,
    ToolCallChunk,
    ToolCallDelta,
    ToolCallStart,
    ToolInputParam,
    ToolInputProgress,
    UsageDelta,
)


def check_stream(events: Iterable[StreamEvent]) -> None:
    """Raise `AssertionError`, naming the event and the rule, if a reply breaks the protocol."""
    reply = _Reply()
    for position, event in enumerate(events):
        if rule := reply.broken_by(event):
            raise AssertionError(f"Event {position}, {event!r}, breaks a rule: {rule}.")
    if not reply.ended:
        raise AssertionError("The stream just ends. It must end with `Completed` or `Error`.")


class _Reply:
    def __init__(self) -> None:
        self.ended = False
        self._created = False
        self._has_content = False
        self._starts: list[ToolCallStart] = []
        self._open: dict[int, JsonObject] = {}  # The arguments so far of each unfinished call.

    def broken_by(self, event: object) -> str | None:
        if not isinstance(event, StreamEvent):
            return "a client yields only stream events"
        if self.ended:
            return "nothing follows `Completed` or `Error`"
        match event:
            case Created():
                if self._created or self._has_content:
                    return "`Created` comes once for each attempt, before any content"
                self._created = True
            case Retrying():
                if self._has_content:
                    return "a client retries only before any content"
                self._created = False
            case TextDelta() | ReasoningDelta() | ProviderCall() | ProviderResult() | Source():
                self._has_content = True
            case ToolCallStart(index):
                if index != len(self._starts):
                    return f"calls are numbered from 0, so this one is {len(self._starts)}"
                self._has_content = True
                self._starts.append(event)
                self._open[index] = {}
            case ToolCallChunk() | ToolInputProgress() | ToolInputParam() | ToolCallDelta():
                if event.index not in self._open:
                    return "a call's events lie between its `ToolCallStart` and its `ToolCallDelta`"
                if isinstance(event, ToolInputParam):
                    return self._add_argument(event)
                if isinstance(event, ToolCallDelta):
                    return self._close_call(event)
            case UsageDelta():
                pass
            case Completed(finish):
                self.ended = True
                return self._finish(finish)
            case Error():
                self.ended = True
        return None

    def _add_argument(self, param: ToolInputParam) -> str | None:
        if param.name in self._open[param.index]:
            return "each argument has one `ToolInputParam`"
        self._open[param.index][param.name] = param.value
        return None

    def _close_call(self, call: ToolCallDelta) -> str | None:
        start, streamed = self._starts[call.index], self._open.pop(call.index)
        if (call.call_id, call.name) != (start.call_id, start.name):
            return f"a call keeps the id and the name of its {start!r}"
        if call.problem is not None:
            return "a call with a `problem` has no arguments" if call.arguments else None
        if call.arguments != streamed:
            return f"a call's arguments are those of its `ToolInputParam` events, {streamed!r}"
        return None

    def _finish(self, finish: FinishReason) -> str | None:
        if finish is FinishReason.BROKEN_OFF:
            return "a reply that breaks off ends with `Error`"
        if finish is FinishReason.STOP and self._starts:
            return "a reply with calls finishes with `TOOL_CALLS`, not `STOP`"
        if finish is FinishReason.TOOL_CALLS and self._open:
            return f"call {min(self._open)} was not cut off, so it needs a `ToolCallDelta`"
        return None
