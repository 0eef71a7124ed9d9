"""History as Cohere's messages."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from runably_llm_http import data_url, encode_json, sendable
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
from runably_provider_cohere._names import call_id, tool_name

GO_ON = b'{"role":"user","content":"[Continue.]"}'
_JSON_START = re.compile(r"\s*[\[{]")


class MessageEncoder(Struct, frozen=True):
    """Its fields are all that a message's bytes depend on, so it is also their key in the cache."""

    provider: str
    model: str

    def encode(self, message: Message) -> bytes:
        """The wire messages that this one becomes, with commas between. There may be none."""
        asked = message.role is Role.USER
        wire = _user(_segments(message.parts)) if asked else self._reply(message)
        return b",".join(map(encode_json, wire))

    def _reply(self, reply: Message) -> Iterator[JsonObject]:
        """A tool plan never goes back: it is optional, and newer models refuse it."""
        thinking = "".join(
            part.text
            for part in reply.parts
            if isinstance(part, ReasoningPart)
            and part.opaque
            and (part.opaque.provider, part.opaque.model) == (self.provider, self.model)
        )
        content = [{"type": "thinking", "thinking": thinking}] if thinking else []
        if (text := reply.text).strip():  # It may not share a message with calls.
            yield {"role": "assistant", "content": [*content, {"type": "text", "text": text}]}
            content = []
        if calls := reply.calls:
            thought = {"content": content} if content else {}
            yield {"role": "assistant", **thought, "tool_calls": [*map(_call, calls)]}
            shown: list[Segment] = []
            yield from (_result(call, shown) for call in calls)
            yield from _user(shown)


def _user(segments: Iterable[Segment]) -> Iterator[JsonObject]:
    if content := [*map(_content_item, segments)]:
        yield {"role": "user", "content": content}


def _call(call: ToolPart) -> JsonObject:
    function = {"name": tool_name(call.name), "arguments": encode_json(call.arguments).decode()}
    return {"id": call_id(call.call_id), "type": "function", "function": function}


def _result(call: ToolPart, shown: list[Segment]) -> JsonObject:
    """A result holds only text, so its images are added to `shown`."""
    result, label = call.result, call_id(call.call_id)
    attached = [*_segments(result.attachments if isinstance(result, ToolSuccess) else ())]
    texts = [result.text] if result and result.text.strip() else []
    texts += [segment.text for segment in attached if isinstance(segment, TextPart)]
    if images := [segment for segment in attached if isinstance(segment, ImagePart)]:
        texts.append("[The attachments are in the next user message.]")
        shown += [TextPart(f"[Attached to the result of call {label}]"), *images]
    content = "\n\n".join(texts) or "[No output.]"
    if _JSON_START.match(content) and '"id"' in content:
        # Cohere reads JSON as documents, and refuses one whose `id` is not a string.
        content = encode_json({"content": content}).decode()
    return {"role": "tool", "tool_call_id": label, "content": content}


def _segments(parts: Iterable[Part]) -> Iterator[Segment]:
    for part in parts:
        if isinstance(part, ImagePart | FilePart):
            yield sendable(part, images=True, pdfs=False, urls=True)
        elif isinstance(part, TextPart) and part.text.strip():
            yield part


def _content_item(segment: Segment) -> JsonObject:
    if isinstance(segment, TextPart):
        return {"type": "text", "text": segment.text}
    return {"type": "image_url", "image_url": {"url": data_url(segment)}}
