"""Reasoning, which each provider streams in a field of its own and wants back in that field.

A part's opaque data holds `field`, where its text came, and any `reasoning_details` (OpenRouter),
`reasoning_opaque` (Copilot) or `signature` (Mistral) that came with it. Or it holds a call's
`extra_content` (Gemini).
"""

from collections.abc import Iterable

import msgspec

from runably_llm import Endpoint
from runably_llm_http import SplitText, encode_json
from runably_models import JsonObject, Opaque, ReasoningDelta, StreamEvent

THINKING_PARTS = "thinking"
"""Not a field: Mistral streams its reasoning as parts of `content`."""
_STREAMED_KEYS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class Reasoning:
    """The reasoning part that is streaming now, if there is one."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.data: JsonObject = {}
        """Empty while no part is open."""
        self._endpoint = endpoint
        self._text = SplitText()

    def add_text(self, field: str, piece: str, events: list[StreamEvent]) -> None:
        self.data["field"] = field
        if text := self._text.feed(piece):
            events.append(ReasoningDelta(text))

    def add_details(self, details: list[JsonObject]) -> None:
        self.data.setdefault("reasoning_details", []).extend(details)

    def close(self) -> ReasoningDelta:
        data, self.data = self.data, {}
        if "reasoning_details" in data:
            data["reasoning_details"] = _merged(data["reasoning_details"])
        return self.kept(data)

    def kept(self, data: JsonObject) -> ReasoningDelta:
        storable = msgspec.json.decode(encode_json(data))
        return ReasoningDelta(
            "", Opaque(self._endpoint.provider.id, self._endpoint.model, storable)
        )


def replayed(parts: Iterable[tuple[str, JsonObject]], reply_text: str) -> JsonObject:
    """The fields of an assistant message that give back these parts, each a text and its data."""
    fields: JsonObject = {}
    texts: dict[str, list[str]] = {}
    details: list[JsonObject] = []
    signed: JsonObject = {}
    for text, data in parts:
        if "field" in data:
            texts.setdefault(data["field"], []).append(text)
        if "reasoning_opaque" in data:
            fields["reasoning_opaque"] = data["reasoning_opaque"]
        if "signature" in data:
            signed = {"signature": data["signature"]}
        details += data.get("reasoning_details", ())
    if details:
        fields["reasoning_details"] = _merged(details)
    if thinking := texts.pop(THINKING_PARTS, None):
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": "".join(thinking)}]}
        said = [{"type": "text", "text": reply_text}] if reply_text else []
        fields["content"] = [thought | signed, *said]
    return fields | {field: "".join(pieces) for field, pieces in texts.items()}


def _merged(details: list[JsonObject]) -> list[JsonObject]:
    """A block streams as many details with its signature in the last, but goes back as one."""
    blocks: list[list[JsonObject]] = []
    for detail in details:
        if blocks and _continues(blocks[-1][-1], detail):
            blocks[-1].append(detail)
        else:
            blocks.append([detail])
    return [*map(_joined, blocks)]


def _continues(last: JsonObject, detail: JsonObject) -> bool:
    return (
        str(detail.get("type")) in _STREAMED_KEYS
        and (last.get("type"), last.get("index")) == (detail["type"], detail.get("index"))
        and not last.get("signature")
    )


def _joined(pieces: list[JsonObject]) -> JsonObject:
    block = {key: value for piece in pieces[1:] for key, value in piece.items() if value}
    if len(pieces) > 1:
        key = _STREAMED_KEYS[pieces[0]["type"]]
        block[key] = "".join(str(piece.get(key) or "") for piece in pieces)
    return pieces[0] | block
