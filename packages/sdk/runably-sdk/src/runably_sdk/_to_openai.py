"""Writes a conversation as the messages of OpenAI's Chat Completions."""

import base64
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from runably_models import (
    ImagePart,
    JsonObject,
    Message,
    Role,
    Segment,
    TextPart,
    ToolPart,
    ToolSuccess,
)


def to_openai(messages: Iterable[Message]) -> list[JsonObject]:
    """Rows that Chat Completions accepts. Reasoning and a provider's own work are left out.

    A `synthetic` message is a system row, and a result's images follow it in a user's row.
    """
    return [row for message in messages for row in _rows(message)]


def _rows(message: Message) -> Iterator[JsonObject]:
    if message.role is Role.USER:
        parts = [part for part in message.parts if isinstance(part, Segment)]
        is_system = message.synthetic and all(isinstance(part, TextPart) for part in parts)
        yield {"role": "system" if is_system else "user", "content": _content(parts)}
    elif calls := message.calls:
        wanted = [*map(_call, calls)]
        yield {"role": "assistant", "content": message.text or None, "tool_calls": wanted}
        for call in calls:
            text = call.result.text if call.result else "This call has no result yet."
            yield {"role": "tool", "tool_call_id": call.call_id, "content": text}
        results = (call.result for call in calls if isinstance(call.result, ToolSuccess))
        if attachments := [part for result in results for part in result.attachments]:
            yield {"role": "user", "content": _content(attachments)}
    elif message.text:
        yield {"role": "assistant", "content": message.text}


def _call(call: ToolPart) -> JsonObject:
    function = {"name": call.name, "arguments": msgspec.json.encode(call.arguments).decode()}
    return {"id": call.call_id, "type": "function", "function": function}


def _content(parts: Sequence[Segment]) -> str | list[JsonObject]:
    match parts:
        case [TextPart(text)]:
            return text
        case _:
            return [*map(_part, parts)]


def _part(part: Segment) -> JsonObject:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.text}
    url = part.url or f"data:{part.media_type};base64,{base64.b64encode(part.data).decode()}"
    if isinstance(part, ImagePart):
        return {"type": "image_url", "image_url": {"url": url}}
    if part.url:  # This format takes no file by its URL.
        return {"type": "text", "text": part.url}
    return {"type": "file", "file": {"filename": part.name, "file_data": url}}
