"""Cohere's events as stream events."""

from collections.abc import Sequence

from runably_llm import Endpoint, ReplyCalls, StreamedCall
from runably_llm_http import (
    EventDecoder,
    ProviderError,
    SplitText,
    classify,
    finish_fault,
    finish_reason,
    whole_text,
)
from runably_models import (
    Completed,
    Created,
    FinishReason,
    Opaque,
    ReasoningDelta,
    StreamEvent,
    TextDelta,
    ToolSpec,
)
from runably_provider_cohere._events import Addition, Call, Content, Delta, Event, Function, Label
from runably_provider_cohere._names import tool_name

_decode = EventDecoder(Event).decode
_decode_label = EventDecoder(Label).decode
_ADDING = (
    "content-delta",
    "tool-call-delta",
    "tool-plan-delta",
    "content-start",
    "tool-call-start",
)
_WHOLE = (FinishReason.STOP, FinishReason.TOOL_CALLS)
_NO_CONTENT = Content()
_NO_FUNCTION = Function()


class CohereReply:
    def __init__(self, endpoint: Endpoint, tools: Sequence[ToolSpec]) -> None:
        self._endpoint = endpoint
        self._tool_names = {tool_name(tool.name): tool.name for tool in tools}
        self._numbered = ReplyCalls(tools)
        self._text = SplitText()
        self._reasoning = SplitText()
        self._thinking = False
        self._calls: list[StreamedCall] = []
        self._labelled: dict[int | None, tuple[StreamedCall, SplitText]] = {}
        self._ended: list[StreamedCall] = []

    def feed(self, data: bytes) -> list[StreamEvent]:
        try:
            event = _decode(data)
        except ProviderError:
            if _decode_label(data).type in (*_ADDING, "message-end"):
                raise
            return []  # An event of another kind may have any shape.
        kind, delta = event.type, event.delta
        if event.error or (delta and delta.error) or (event.message and kind in (None, "error")):
            raise classify(data)
        if kind in _ADDING:
            return self._add(event, delta.message) if delta and delta.message else []
        if kind == "message-start":
            return [Created(whole_text(event.id or ""))]
        if kind == "message-end" and delta and delta.finish_reason:
            return self._complete(delta, delta.finish_reason)
        if kind == "tool-call-end" and event.index in self._labelled:
            # It may only have been cut off, so it is whole once the model goes on.
            self._ended.append(self._labelled[event.index][0])
        return []

    def end(self) -> list[StreamEvent]:
        return []

    def _add(self, event: Event, addition: Addition) -> list[StreamEvent]:
        events: list[StreamEvent] = []
        content = addition.content or _NO_CONTENT
        if content.thinking:
            self._thinking = True
            self._reason(content.thinking, events)
        elif self._thinking and (content.text or addition.tool_plan or addition.tool_calls):
            events.append(self._close_thinking())
        if content.text and (text := self._text.feed(content.text)):
            events.append(TextDelta(text))
        if addition.tool_plan:
            self._reason(addition.tool_plan, events)
        if call := addition.tool_calls:
            if event.type == "tool-call-start":
                self._start(event.index, call, events)
            if call.function and (labelled := self._labelled.get(event.index)):
                streamed, arguments = labelled
                events += streamed.feed(arguments.feed(call.function.arguments or ""))
        return events

    def _reason(self, piece: str, events: list[StreamEvent]) -> None:
        if text := self._reasoning.feed(piece):
            events.append(ReasoningDelta(text))

    def _close_thinking(self) -> ReasoningDelta:
        """Thinking has no signature. The mark only says which model is to get it back."""
        self._thinking = False
        return ReasoningDelta("", Opaque(self._endpoint.provider.id, self._endpoint.model, {}))

    def _start(self, label: int | None, call: Call, events: list[StreamEvent]) -> None:
        while self._ended:
            events += self._ended.pop(0).finish()
        name = whole_text((call.function or _NO_FUNCTION).name or "")
        streamed = self._numbered.open(whole_text(call.id or ""), self._tool_names.get(name, name))
        self._calls.append(streamed)
        self._labelled[label] = self._labelled[None] = streamed, SplitText()
        events.append(streamed.start())

    def _complete(self, delta: Delta, reason: str) -> list[StreamEvent]:
        events: list[StreamEvent] = [self._close_thinking()] if self._thinking else []
        finish = finish_reason(reason, called=bool(self._calls))
        if finish in _WHOLE:
            events += [event for call in self._calls for event in call.finish()]
        detail = f"Cohere's finish reason was {reason!r}." if finish is FinishReason.OTHER else ""
        usage, billed = (delta.usage.usage(), delta.usage.billed()) if delta.usage else (None, None)
        return [*events, Completed(finish, usage, detail, billed, fault=finish_fault(reason))]
