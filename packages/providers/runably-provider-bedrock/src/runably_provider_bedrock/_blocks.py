"""The parts of a message as content blocks."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator

from runably_llm_http import encode_json, safe_call_id, safe_tool_name, sendable
from runably_models import (
    FilePart,
    ImagePart,
    JsonObject,
    Message,
    Part,
    ReasoningPart,
    TextPart,
    ToolPart,
    ToolSuccess,
)
from runably_provider_bedrock._model import Model

_MAX_IMAGE_BYTES = 3_750_000
_MAX_DOCUMENT_BYTES = 4_500_000


def user_blocks(parts: Iterable[Part], label: str) -> Iterator[JsonObject]:
    """`label` is unique in the conversation, as each document's name must be."""
    for number, part in enumerate(parts, 1):
        if isinstance(part, ImagePart | FilePart):
            part = sendable(part, images=True, pdfs=True, max_bytes=_MAX_DOCUMENT_BYTES)
        if isinstance(part, ImagePart):
            part = sendable(part, images=True, pdfs=True, max_bytes=_MAX_IMAGE_BYTES)
        match part:
            case TextPart(text) if text.strip():
                yield {"text": text}
            case ImagePart():
                yield {"image": {"format": part.media_type.partition("/")[2], **_source(part)}}
            case FilePart(name):
                words = " ".join(re.findall(r"[A-Za-z0-9-]+", name))[:100]
                plain = f"{words.strip()} ({label}-{number})".strip()
                yield {"document": {"format": "pdf", "name": plain, **_source(part)}}
                yield {"text": f"[That was the file {name!r}.]"}  # It is refused without a text.
            case _:
                pass


def reply_blocks(model: Model, reply: Message, prefix: int) -> list[JsonObject]:
    """Less whatever another model made for itself, or signed after another prefix."""
    blocks: list[JsonObject] = []
    for part in reply.parts:
        if isinstance(part, TextPart) and part.text.strip():
            blocks.append({"text": part.text})
        elif isinstance(part, ReasoningPart) and (kept := _reasoning(model, part, prefix)):
            blocks.append({"reasoningContent": kept})
    blocks += [_call_block(model, call) for call in reply.calls]  # No text may follow a call.
    while blocks and "reasoningContent" in blocks[-1]:  # No reply may end with it.
        blocks.pop()
    return blocks


def result_block(model: Model, call: ToolPart, label: str, shown: list[JsonObject]) -> JsonObject:
    """The attachments that a result cannot hold are added to `shown`."""
    result, call_id = call.result, safe_call_id(call.call_id)
    attachments = result.attachments if isinstance(result, ToolSuccess) else ()
    content = [*user_blocks([TextPart(result.text if result else "")], label)]
    attached = [*user_blocks(attachments, label)]
    kinds = {kind for block in attached for kind in block}
    if kinds <= ({"text", "image"} if model.rich_results and model.calls_tools else {"text"}):
        content += attached
    else:
        content.append({"text": "[The attachments are in the next user message.]"})
        shown += [{"text": f"[Attached to the result of call {call_id}]"}, *attached]
    content = content or [{"text": "[No output.]"}]
    if not model.calls_tools:
        said = "\n\n".join(block["text"] for block in content)
        return {"text": f"[The result of call {call_id}]\n{said}"}
    failed = model.rich_results and not isinstance(result, ToolSuccess)
    status = {"status": "error"} if failed else {}
    return {"toolResult": {"toolUseId": call_id, "content": content, **status}}


def _call_block(model: Model, call: ToolPart) -> JsonObject:
    call_id, name = safe_call_id(call.call_id), safe_tool_name(call.name)
    if not model.calls_tools:
        return {"text": f"[Call {call_id}: {name} with {encode_json(call.arguments).decode()}]"}
    return {"toolUse": {"toolUseId": call_id, "name": name, "input": call.arguments}}


def _reasoning(model: Model, part: ReasoningPart, prefix: int) -> JsonObject | None:
    opaque, claude = part.opaque, model.claude
    if not opaque or (opaque.provider, opaque.model) != (claude.provider, claude.name):
        return None
    if model.binds_signatures and opaque.data.get("prefix") != prefix:
        return None
    if redacted := opaque.data.get("redacted"):
        return {"redactedContent": redacted}
    if claude.is_claude:
        signature = opaque.data.get("signature")
        return {"reasoningText": {"text": part.text, "signature": signature}} if signature else None
    return {"reasoningText": {"text": part.text}} if part.text and model.takes_reasoning else None


def _source(attachment: ImagePart | FilePart) -> JsonObject:
    return {"source": {"bytes": b64encode(attachment.data).decode()}}
