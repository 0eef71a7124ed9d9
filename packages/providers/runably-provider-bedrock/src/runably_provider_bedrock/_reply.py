"""Converse events as stream events."""

from runably_llm import Endpoint, LlmRequest, ReplyCalls, StreamedCall
from runably_llm_http import (
    EventDecoder,
    SplitText,
    finish_fault,
    finish_reason,
    object_in,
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
    TextDelta,
)
from runably_provider_bedrock._events import Block, Event, Metadata, Reasoning, ToolUse

_decode = EventDecoder(Event).decode
_WHOLE = (FinishReason.STOP, FinishReason.TOOL_CALLS)


class ConverseReply:
    """`Completed` waits for the usage, which follows the stop.

    `prefix` is the checksum of the request that it answers.
    """

    def __init__(self, endpoint: Endpoint, request: LlmRequest, prefix: int) -> None:
        self._endpoint = endpoint
        self._prefix = prefix
        self._tool_names = tool_names(request.tools)
        self._numbered = ReplyCalls(request.tools)
        self._ttl = object_in(request.settings.extra.get("cache_control")).get("ttl")
        self._calls: dict[int | None, tuple[StreamedCall, SplitText]] = {}
        self._unfinished: list[StreamedCall] = []
        self._ended: list[StreamedCall] = []
        self._text = SplitText()
        self._thought = SplitText()
        self._signature: str | None = None  # None outside a block of reasoning.
        self._ran_its_own_tool = False
        self._stop_reason = ""
        self._metadata: Metadata | None = None

    def feed(self, data: bytes) -> list[StreamEvent]:
        event = _decode(data)
        events: list[StreamEvent] = []
        if block := event.content_block_delta:
            self._add(block, events)
        elif block := event.content_block_start:
            self._end_reasoning(events)
            if block.start and block.start.tool_use:
                self._start_call(block.content_block_index, block.start.tool_use, events)
        elif block := event.content_block_stop:
            self._end_reasoning(events)
            if call := self._calls.get(block.content_block_index):
                self._ended.append(call[0])  # It may only have been cut off.
        elif event.message_start:
            events.append(Created())
        else:
            self._stop_reason = (event.message_stop and event.message_stop.stop_reason) or (
                self._stop_reason
            )
            self._metadata = event.metadata or self._metadata
            return self.end() if self._metadata else []
        return events

    def end(self) -> list[StreamEvent]:
        if not (word := self._stop_reason):
            return []
        events: list[StreamEvent] = []
        self._end_reasoning(events)
        finish = finish_reason(word, called=self._numbered.count > 0)
        if finish in _WHOLE:
            events += [event for call in self._unfinished for event in call.finish()]
        odd = finish in (FinishReason.OTHER, FinishReason.CONTENT_FILTER)
        detail = whole_text(f"Bedrock's stop reason was {word!r}.") if odd else ""
        metadata = self._metadata or Metadata()
        charges = metadata.charges(other_fees=self._ran_its_own_tool, ttl=self._ttl)
        end = Completed(
            finish, metadata.tokens(), detail, charges=charges, fault=finish_fault(word)
        )
        return [*events, end]

    def _add(self, block: Block, events: list[StreamEvent]) -> None:
        if not (delta := block.delta):
            return
        if delta.text:
            self._end_reasoning(events)
            if text := self._text.feed(delta.text):
                events.append(TextDelta(text))
        elif delta.reasoning_content:
            self._reason(delta.reasoning_content, events)
        elif delta.tool_use and (call := self._calls.get(block.content_block_index)):
            streamed, arguments = call
            events += streamed.feed(arguments.feed(delta.tool_use.input or ""))

    def _reason(self, piece: Reasoning, events: list[StreamEvent]) -> None:
        if piece.redacted_content:
            self._end_reasoning(events)
            events.append(self._kept({"redacted": whole_text(piece.redacted_content)}))
            return
        self._signature = (self._signature or "") + (piece.signature or "")
        if text := self._thought.feed(piece.text or ""):
            events.append(ReasoningDelta(text))

    def _end_reasoning(self, events: list[StreamEvent]) -> None:
        if self._signature is not None:
            events.append(self._kept({"signature": whole_text(self._signature)}))
            self._signature = None

    def _kept(self, data: JsonObject) -> ReasoningDelta:
        provider, model = self._endpoint.provider.id, self._endpoint.model
        return ReasoningDelta("", Opaque(provider, model, data | {"prefix": self._prefix}))

    def _start_call(self, index: int | None, use: ToolUse, events: list[StreamEvent]) -> None:
        while self._ended:
            events += self._ended.pop(0).finish()
        if use.type == "server_tool_use":
            self._ran_its_own_tool = True
            return
        name = whole_text(use.name or "")
        call_id = whole_text(use.tool_use_id or "")
        call = self._numbered.open(call_id, self._tool_names.get(name, name))
        self._calls[index] = call, SplitText()
        self._unfinished.append(call)
        events.append(call.start())
