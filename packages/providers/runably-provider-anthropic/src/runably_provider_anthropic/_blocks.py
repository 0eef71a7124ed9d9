"""Content blocks, and the opaque data in which a reply keeps those that only its model can read.

That data holds one of these:
- `block`: reasoning (less its text, which the part has), or a server tool's call or result. Beside
  reasoning whose signature is bound, `prefix` is the checksum of everything that came before it.
- `paused` and `container`: whether the server paused the reply, and where its tools were running.
"""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from zlib import crc32

from runably_llm_http import encode_json, safe_call_id, sendable
from runably_models import (
    Attachment,
    FilePart,
    ImagePart,
    JsonObject,
    Part,
    Segment,
    TextPart,
    ToolPart,
    ToolSuccess,
)

THINKING = ("thinking", "redacted_thinking")
_MAX_IMAGE_BYTES = 5 * 1024 * 1024 * 3 // 4  # The limit is on its size in base64.
_MAX_TITLE = 200


def extended(prefix: int, blocks: Iterable[JsonObject]) -> int:
    """The checksum of a prefix, once these blocks are part of it."""
    for block in blocks:
        prefix = crc32(encode_json(block), prefix)
    return prefix


def text_block(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def thinking_block(text: str, signature: str) -> JsonObject:
    return {"type": "thinking", "thinking": text, "signature": signature}


def call_block(call_id: str, name: str, arguments: object) -> JsonObject:
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def result_block(call: ToolPart) -> JsonObject:
    result = call.result
    text = result.text if result else ""
    block: JsonObject = {"type": "tool_result", "tool_use_id": safe_call_id(call.call_id)}
    if isinstance(result, ToolSuccess) and result.attachments:
        block["content"] = [*user_blocks((TextPart(text), *result.attachments))]
    else:
        block["content"] = text if text and not text.isspace() else "[No output.]"
    if not isinstance(result, ToolSuccess):
        block["is_error"] = True
    return block


def user_blocks(parts: Iterable[Part]) -> Iterator[JsonObject]:
    for part in parts:
        if isinstance(part, TextPart):
            if part.text.strip():
                yield text_block(part.text)
        elif isinstance(part, ImagePart | FilePart):
            yield _segment_block(_accepted(part))


def _accepted(attachment: Attachment) -> Segment:
    segment = sendable(attachment, images=True, pdfs=True, urls=True)
    if isinstance(segment, ImagePart):
        return sendable(attachment, images=True, pdfs=True, urls=True, max_bytes=_MAX_IMAGE_BYTES)
    return segment


def _segment_block(segment: Segment) -> JsonObject:
    match segment:
        case TextPart(text):
            return text_block(text)
        case ImagePart():
            return {"type": "image", "source": _source(segment)}
        case FilePart(name):
            return {"type": "document", "title": name[:_MAX_TITLE], "source": _source(segment)}


def _source(attachment: Attachment) -> JsonObject:
    if attachment.url:
        return {"type": "url", "url": attachment.url}
    data = b64encode(attachment.data).decode()
    return {"type": "base64", "media_type": attachment.media_type, "data": data}
