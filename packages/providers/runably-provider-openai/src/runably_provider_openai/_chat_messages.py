"""History as Chat Completions messages."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from runably_llm import Provider, Quirk
from runably_llm_http import (
    data_url,
    encode_json,
    nine_character_id,
    safe_call_id,
    safe_tool_name,
    sendable,
)
from runably_models import (
    FilePart,
    ImagePart,
    JsonObject,
    Message,
    Part,
    ReasoningPart,
    Role,
    Segment,
    TextPart,
    ToolPart,
    ToolSuccess,
)
from runably_provider_openai._chat_reasoning import replayed

_KIMI_ID = re.compile(r"functions\.[\w-]+:\d+")


class MessageEncoder(Struct, frozen=True):
    """Its fields are all that a message's bytes depend on, so it is also their key in the cache."""

    provider: Provider
    model: str

    def encode(self, message: Message) -> bytes:
        """The wire messages that this one becomes, with commas between. There may be none."""
        wire = self._user(message) if message.role is Role.USER else self._reply(message)
        return b",".join(map(encode_json, wire))

    def _user(self, message: Message) -> Iterator[JsonObject]:
        if segments := self._segments(message.parts):
            yield {"role": "user", "content": _content(segments)}

    def _reply(self, message: Message) -> Iterator[JsonObject]:
        text, calls = message.text, message.calls
        if not (text or calls):  # It broke off while reasoning, and an empty reply is refused.
            return
        reply: JsonObject = {"role": "assistant"}
        if Quirk.REASONING_CONTENT_REQUIRED in self.provider.quirks:
            reply |= {"content": "", "reasoning_content": ""}
        if text:
            reply["content"] = text
        own = [
            (part.text, part.opaque.data)
            for part in message.parts
            if isinstance(part, ReasoningPart)
            and part.opaque
            and (part.opaque.provider, part.opaque.model) == (self.provider.id, self.model)
        ]
        reply |= replayed(own, text)
        ids = [self._call_id(call.call_id, made_here=bool(own)) for call in calls]
        if calls:
            reply["tool_calls"] = [*map(_call, calls, ids)]
        yield reply
        yield from self._results(calls, ids)

    def _results(self, calls: list[ToolPart], ids: list[str]) -> Iterator[JsonObject]:
        """A tool message holds only text, so images and PDFs follow in one user message."""
        shown: list[Segment] = []
        for call, call_id in zip(calls, ids, strict=True):
            result = call.result
            attached = self._segments(result.attachments if isinstance(result, ToolSuccess) else ())
            texts = [result.text] if result and result.text else []
            texts += [segment.text for segment in attached if isinstance(segment, TextPart)]
            if media := [segment for segment in attached if not isinstance(segment, TextPart)]:
                texts.append("[The attachments are in the next user message.]")
                shown += [TextPart(f"[Attached to the result of call {call_id}]"), *media]
            content = "\n\n".join(texts) or "[No output.]"
            yield {"role": "tool", "tool_call_id": call_id, "content": content}
        if shown:
            yield {"role": "user", "content": _content(shown)}

    def _segments(self, parts: Iterable[Part]) -> list[Segment]:
        quirks = self.provider.quirks
        segments: list[Segment] = []
        for part in parts:
            if isinstance(part, ImagePart | FilePart):
                images, pdfs = Quirk.NO_IMAGES not in quirks, Quirk.PDFS in quirks
                segments.append(sendable(part, images=images, pdfs=pdfs))
            elif isinstance(part, TextPart) and part.text:
                segments.append(part)
        return segments

    def _call_id(self, call_id: str, *, made_here: bool) -> str:
        if Quirk.NINE_CHARACTER_IDS in self.provider.quirks:
            return nine_character_id(call_id)
        # Signed reasoning may name its call, and Kimi models lose track of calls in another form.
        if made_here or ("kimi" in self.model.lower() and _KIMI_ID.fullmatch(call_id)):
            return call_id
        return safe_call_id(call_id)


def _call(call: ToolPart, call_id: str) -> JsonObject:
    function = {
        "name": safe_tool_name(call.name),
        "arguments": encode_json(call.arguments).decode(),
    }
    return {"id": call_id, "type": "function", "function": function}


def _content(segments: list[Segment]) -> str | list[JsonObject]:
    """A plain string where that will do, since some servers take nothing else."""
    texts = [segment.text for segment in segments if isinstance(segment, TextPart)]
    return "\n\n".join(texts) if len(texts) == len(segments) else [*map(_content_part, segments)]


def _content_part(segment: Segment) -> JsonObject:
    match segment:
        case TextPart(text):
            return {"type": "text", "text": text}
        case ImagePart():
            return {"type": "image_url", "image_url": {"url": data_url(segment)}}
        case FilePart(name):
            return {"type": "file", "file": {"filename": name, "file_data": data_url(segment)}}
