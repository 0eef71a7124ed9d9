"""Responses events as stream events."""

import msgspec

from runably_llm import Endpoint, LlmRequest, ReplyCalls, StreamedCall
from runably_llm_http import (
    EventDecoder,
    classify,
    encode_json,
    finish_fault,
    finish_reason,
    lines,
    object_in,
    objects_in,
    sources_in,
    tool_names,
    whole_text,
)
from runably_models import (
    Completed,
    Created,
    FinishReason,
    JsonObject,
    Opaque,
    ReasoningDelta,
    StreamEvent,
    Usage,
)
from runably_provider_openai._responses_events import Event, Item, Response
from runably_provider_openai._responses_items import (
    ARGUMENTS,
    CallItem,
    MessageItem,
    OutputItem,
    ReasoningItem,
)
from runably_provider_openai._responses_tools import REPLAYED, shown

_decode = EventDecoder(Event).decode
_decode_item = EventDecoder(Item).decode
_KIND_OF_DELTA = {
    ARGUMENTS: "function_call",
    "response.output_text.delta": "message",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.refusal.delta": "message",
}
_WHOLE = (FinishReason.STOP, FinishReason.TOOL_CALLS)


class ResponsesReply:
    """Built from the events of each item, since Codex's final response lists no items."""

    def __init__(self, endpoint: Endpoint, request: LlmRequest) -> None:
        self._endpoint = endpoint
        self._tool_names = tool_names(request.tools)
        self._numbered = ReplyCalls(request.tools)
        self._output_limit = request.settings.max_output_tokens
        self._created = False
        self._items: dict[tuple[str, int | str | None], OutputItem] = {}
        self._calls: list[StreamedCall] = []
        self._ended_calls: list[CallItem] = []
        self._refusal: list[str] = []
        self._tied = False

    def feed(self, data: bytes) -> list[StreamEvent]:
        event = _decode(data)
        name = event.type or ""
        if (kind := _KIND_OF_DELTA.get(name)) and isinstance(event.delta, str):
            self._created = True
            channel = self._item(kind, event.output_index, event.item_id).channels.get(name)
            return channel.feed(event.delta) if channel else []
        response = event.response or Response()
        if name in ("error", "response.failed") or event.error or response.error:
            raise classify(data)
        events: list[StreamEvent] = []
        if not self._created and event.type:
            self._created = True
            events.append(Created(whole_text(response.id or "")))
        match name:
            case "response.output_item.added" if event.item:
                self._added(event.item, event.output_index, events)
            case "response.output_item.done" if event.item:
                self._done(event.item, event.output_index, events)
            case "response.function_call_arguments.done" if isinstance(event.arguments, str):
                call = self._item("function_call", event.output_index, event.item_id)
                if isinstance(call, CallItem):
                    events += call.settle(event.arguments)
            case "response.output_text.annotation.added":
                events += sources_in([object_in(event.annotation)])
            case "response.completed" | "response.incomplete":
                self._finish(response, response.status or name.removeprefix("response."), events)
            case _:
                pass
        return events

    def end(self) -> list[StreamEvent]:
        return []

    def _item(self, kind: str, index: int | None, item_id: str | None) -> OutputItem:
        """By position where there is one: Copilot changes ids, and llama.cpp gives only those."""
        key = (kind, item_id if index is None else index)
        if item := self._items.get(key):
            return item
        match kind:
            case "message":
                item = MessageItem(self._refusal)
            case "reasoning":
                item = ReasoningItem()
            case "function_call":
                item = CallItem(self._start_call)
            case _:
                item = OutputItem()
        self._items[key] = self._items[kind, item_id] = self._items[kind, None] = item
        return item

    def _added(self, raw: JsonObject, index: int | None, events: list[StreamEvent]) -> None:
        # Only now is it sure that no limit cut them: llama.cpp calls every item completed.
        while self._ended_calls:
            events += self._ended_calls.pop(0).finish()
        kind, label, item = _read(raw)
        if (kind, label) not in self._items:  # Some servers give every item the same position.
            self._items.pop((kind, index), None)
        events += self._item(kind, index, label).begin(item)

    def _done(self, raw: JsonObject, index: int | None, events: list[StreamEvent]) -> None:
        kind, label, item = _read(raw)
        output = self._item(kind, index, label)
        if output.done:
            return
        output.done = True
        events += output.complete(item)
        if isinstance(output, CallItem) and item.status != "incomplete":
            self._ended_calls.append(output)
        self._tied = self._tied or bool(item.encrypted_content) or kind in REPLAYED
        if mark := output.mark(item, raw, tied=self._tied):
            data = msgspec.json.decode(encode_json({"item": mark}))
            opaque = Opaque(self._endpoint.provider.id, self._endpoint.model, data)
            events.append(ReasoningDelta("", opaque))
        if kind not in _KIND_OF_DELTA.values():
            events += shown(raw)
        for part in objects_in(raw.get("content")):
            events += sources_in(objects_in(part.get("annotations")))

    def _start_call(self, item: Item) -> StreamedCall:
        name = self._tool_names.get(item.name or "", item.name or "")
        self._calls.append(self._numbered.open(item.call_id, name))
        return self._calls[-1]

    def _finish(self, response: Response, status: str, events: list[StreamEvent]) -> None:
        streamed = {kind for kind, _ in self._items}
        for index, raw in enumerate(response.output or ()):
            if str(raw.get("type")) not in streamed:  # Some proxies stream only text, or nothing.
                self._done(raw, index, events)
        usage = response.usage.usage() if response.usage else None
        word, detail = self._reason(response, usage) or status, "".join(self._refusal)
        finish = finish_reason(word, called=bool(self._calls), refused=bool(detail))
        if finish in _WHOLE:
            for call in self._calls:
                events += call.finish()
        if finish is FinishReason.OTHER and not detail:
            detail = whole_text(f"The provider's finish reason was {word!r}.")
        charges, fault = response.charges(), finish_fault(word)
        events.append(Completed(finish, usage, detail, charges=charges, fault=fault))

    def _reason(self, response: Response, usage: Usage | None) -> str | None:
        """Why the reply is incomplete, if it is."""
        details, limit = response.incomplete_details, self._output_limit
        if details is not msgspec.UNSET:
            return details.reason if details else None
        # llama.cpp has no such field, and says "completed" at the limit too.
        return "max_output_tokens" if limit and usage and usage.output_tokens >= limit else None


def _read(raw: JsonObject) -> tuple[str, str | None, Item]:
    """An item's kind, the id that its deltas bear, and its fields."""
    kind = str(raw.get("type"))
    item = _decode_item(encode_json(raw)) if kind in _KIND_OF_DELTA.values() else Item()
    return kind, item.id or item.call_id or lines(raw.get("id")) or None, item
