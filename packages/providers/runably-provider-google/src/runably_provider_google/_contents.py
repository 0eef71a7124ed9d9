"""History as Gemini's contents."""

from base64 import b64encode
from collections.abc import Iterable, Iterator

from msgspec import Struct

from runably_llm_http import encode_json, sendable
from runably_models import (
    FilePart,
    ImagePart,
    JsonObject,
    Message,
    Part,
    Role,
    Segment,
    TextPart,
    ToolPart,
    ToolSuccess,
)
from runably_provider_google._model import Model
from runably_provider_google._signatures import call_label, replayed

GO_ON = b'{"role":"user","parts":[{"text":"[Continue.]"}]}'
_FIT_IN_A_RESULT = ("application/pdf", "image/jpeg", "image/png", "image/webp")


class ContentEncoder(Struct, frozen=True):
    """Its model is all that a message's bytes depend on, so it is also their key in the cache."""

    model: Model

    def encode(self, message: Message) -> bytes:
        """The contents that this message becomes, with commas between. There may be none."""
        turns = self._turns(message)
        return b",".join(encode_json({"role": role, "parts": each}) for role, each in turns if each)

    def _turns(self, message: Message) -> Iterator[tuple[str, list[JsonObject]]]:
        if message.role is Role.USER:
            yield "user", [*map(_part, _segments(message.parts))]
        elif message.text or message.calls:
            yield "model", replayed(self.model, message)
            # All results go in one turn, which may hold nothing else.
            shown: list[Segment] = []
            yield "user", [self._result(call, shown) for call in message.calls]
            yield "user", [*map(_part, shown)]

    def _result(self, call: ToolPart, shown: list[Segment]) -> JsonObject:
        """Adds to `shown` whatever the model cannot take inside a result."""
        result, response = call.result, call_label(call)
        succeeded = isinstance(result, ToolSuccess)
        texts = [result.text] if result and result.text else []
        fitting = _FIT_IN_A_RESULT if self.model.is_gemini(since=(3, 0)) else ()
        outside: list[Segment] = []
        for segment in _segments(result.attachments if succeeded else ()):
            if isinstance(segment, TextPart):
                texts.append(segment.text)
            elif segment.media_type in fitting and not segment.url:
                response.setdefault("parts", []).append(_part(segment))
            else:
                outside.append(segment)
        if outside:
            texts.append("[The attachments are in the next user message.]")
            shown += [TextPart(f"[Attached to the result of call {response['id']}]"), *outside]
        response["response"] = {"output" if succeeded else "error": "\n\n".join(texts)}
        return {"functionResponse": response}


def _segments(parts: Iterable[Part]) -> Iterator[Segment]:
    for part in parts:
        if isinstance(part, ImagePart | FilePart):
            yield sendable(part, images=True, pdfs=True, urls=True)
        elif isinstance(part, TextPart) and part.text:
            yield part


def _part(segment: Segment) -> JsonObject:
    if isinstance(segment, TextPart):
        return {"text": segment.text}
    if segment.url:
        return {"fileData": {"mimeType": segment.media_type, "fileUri": segment.url}}
    data = b64encode(segment.data).decode()
    return {"inlineData": {"mimeType": segment.media_type, "data": data}}
