"""The blocks of a reply, as they stream."""

from collections.abc import Sequence

import msgspec

from runably_llm import ReplyCalls, StreamedCall
from runably_llm_http import (
    SplitText,
    encode_json,
    object_in,
    objects_in,
    sources_in,
    tool_names,
    whole_text,
)
from runably_models import JsonObject, Opaque, ReasoningDelta, StreamEvent, TextDelta, ToolSpec
from runably_provider_anthropic._blocks import (
    THINKING,
    call_block,
    extended,
    text_block,
    thinking_block,
)
from runably_provider_anthropic._events import Delta
from runably_provider_anthropic._model import Model, binds_signatures
from runably_provider_anthropic._server_tools import shown

_SERVER_PAIRS = ("_tool_use", "_tool_result")
_SERVER_NOTES = ("compaction", "container_upload", "fallback", "mcp_tool_listing")


class _Block:
    def __init__(self, start: JsonObject) -> None:
        self.kind = str(start.get("type"))
        self.fields = start
        self.text = SplitText()
        self.pieces: list[str] = []
        """Of its text, its thinking or its input."""
        self.signature: list[str] = []
        self.call: StreamedCall | None = None
        self.stopped = False

    def add(self, piece: str | None) -> str:
        self.pieces.append(text := self.text.feed(piece or ""))
        return text

    def whole(self) -> JsonObject:
        """The block as the server made it, in the form in which it would go back."""
        fields, streamed = self.fields, "".join(self.pieces)
        if self.kind == "text":
            return text_block(streamed) | ({"citations": True} if fields.get("citations") else {})
        if self.kind == "thinking":
            signature = "".join(self.signature) or fields.get("signature") or ""
            return thinking_block(streamed, signature)
        if call := self.call:
            return call_block(call.call_id, str(fields.get("name")), call.arguments or {})
        return fields | {"input": _parsed(streamed)} if streamed else fields


class Content:
    """Blocks are told apart by index, since some servers stop none of them until the very end."""

    def __init__(self, model: Model, tools: Sequence[ToolSpec], prefix: int) -> None:
        self.bound = binds_signatures(model.name)
        """Whether reasoning must record what came before it."""
        self.calls = ReplyCalls(tools)
        self._model = model
        self._tool_names = tool_names(tools)
        self._open: dict[int | None, _Block] = {}
        self._last_index: int | None = None
        self._prefix = prefix
        self._after_prefix: list[_Block] = []

    def start(self, index: int | None, fields: JsonObject) -> list[StreamEvent]:
        last = self._open.get(self._last_index)
        # Reasoning must be closed before what follows it. A call that stopped was not cut off.
        moved_on = last and (last.stopped or last.kind in THINKING)
        events = self._close(self._last_index) if moved_on else []
        self._open[index] = block = _Block(fields)
        self._last_index = index
        self._after_prefix.append(block)
        match fields:
            case {"type": "text", "text": str(text)} if text:
                events += self.add(index, Delta(type="text_delta", text=text))
                events += sources_in(objects_in(fields.get("citations")))
            case {"type": "thinking", "thinking": str(text)} if text:
                events += self.add(index, Delta(type="thinking_delta", thinking=text))
            case {"type": "tool_use"}:
                call_id, name = (whole_text(str(fields.get(key) or "")) for key in ("id", "name"))
                name = self._tool_names.get(name, name)
                block.call = self.calls.open(call_id, name)
                events.append(block.call.start())
            case _:
                pass
        return events

    def add(self, index: int | None, delta: Delta) -> list[StreamEvent]:
        if not (block := self._open.get(index)):  # Some gateways never announce their text.
            unannounced = {"type": "text", "text": delta.text}
            return self.start(index, unannounced) if delta.type == "text_delta" else []
        match delta.type:
            case "text_delta" if block.kind == "text":
                return [TextDelta(text)] if (text := block.add(delta.text)) else []
            case "input_json_delta":
                text = block.add(delta.partial_json)
                return block.call.feed(text) if block.call else []
            case "thinking_delta" if block.kind == "thinking":
                return [ReasoningDelta(text)] if (text := block.add(delta.thinking)) else []
            case "signature_delta":
                block.signature.append(delta.signature or "")
            case "citations_delta":
                block.fields["citations"] = True
                return [*sources_in([object_in(delta.citation)])]
            case "compaction_delta":
                block.fields["content"] = delta.content
                if delta.encrypted_content:
                    block.fields["encrypted_content"] = delta.encrypted_content
            case _:
                pass
        return []

    def stop(self, index: int | None) -> list[StreamEvent]:
        if not (block := self._open.get(index)):
            return []
        # The token limit stops a block too, and only what comes next tells whether it did.
        if block.call and index == self._last_index:
            block.stopped = True
            return []
        return self._close(index)

    def end(self, *, cut: bool) -> list[StreamEvent]:
        """The reply is over. If it was `cut` short, what is unfinished must never run."""
        return [] if cut else [event for index in [*self._open] for event in self._close(index)]

    def opaque(self, data: JsonObject) -> ReasoningDelta:
        storable = msgspec.json.decode(encode_json(data))
        return ReasoningDelta("", Opaque(self._model.provider, self._model.name, storable))

    def _close(self, index: int | None) -> list[StreamEvent]:
        block = self._open.pop(index)
        if call := block.call:
            given = block.fields.get("input") if call.is_blank else None
            return call.feed(encode_json(given).decode() if given else "") + call.finish()
        if block.kind in THINKING:
            return [self.opaque(self._reasoning(block))]
        if block.kind.endswith(_SERVER_PAIRS):
            whole = block.whole()
            return [self.opaque({"block": whole}), *shown(whole)]
        if block.kind in _SERVER_NOTES:
            return [self.opaque({"block": block.whole()})]
        return []

    def _reasoning(self, block: _Block) -> JsonObject:
        kept = {name: value for name, value in block.whole().items() if name != "thinking"}
        if kept.get("signature") == "" and self._model.is_claude:  # Local models sign nothing.
            return {}
        if not self.bound:
            return {"block": kept}
        *before, last = self._after_prefix
        made = (each.whole() for each in before if each.kind != "text" or any(each.pieces))
        self._prefix, self._after_prefix = extended(self._prefix, made), [last]
        return {"block": kept, "prefix": self._prefix}


def _parsed(text: str) -> object:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return {"unreadable": text}
