"""History as input items.

Encrypted reasoning is tied by id to the items that followed it, and OpenAI refuses either without
the other. So a reply goes back with all of them, or, if any item is missing, with none.
"""

import re
from collections.abc import Iterator

from runably_llm import Quirk
from runably_llm_http import data_url, encode_json, safe_call_id, safe_tool_name
from runably_models import (
    FilePart,
    ImagePart,
    JsonObject,
    Message,
    ReasoningPart,
    Segment,
    TextPart,
    ToolPart,
    ToolSuccess,
)
from runably_provider_openai._requests import NO_OUTPUT, Encoder, plain_text, segments
from runably_provider_openai._responses_tools import REPLAYED

NAMESPACE = "app"
_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
# DeepSeek refuses a message between a call and its result.
_PLAIN_ORDER = ("reasoning", "message", "function_call")


class InputEncoder(Encoder, frozen=True):
    def _user(self, message: Message) -> Iterator[JsonObject]:
        if content := segments(message.parts, self.provider):
            yield {"type": "message", "role": "user", "content": [*map(_input_part, content)]}

    def _reply(self, message: Message) -> Iterator[JsonObject]:
        calls = message.calls
        if calls or message.text:
            yield from self._output(message, {call.call_id: call for call in calls})
            yield from map(self._result, calls)

    def _output(self, message: Message, calls: dict[str, ToolPart]) -> list[JsonObject]:
        """Follows the marks that the reply's items left, each after its own text or call."""
        items: list[JsonObject] = []
        text, whole = "", True
        for part in message.parts:
            if isinstance(part, TextPart):
                text += part.text
            elif isinstance(part, ReasoningPart) and (mark := self._own_data(part).get("item")):
                if mark["type"] == "reasoning" or mark["type"] in REPLAYED:
                    items.append(mark)
                elif mark["type"] == "message":
                    items.append(mark | {"role": "assistant", "content": text})
                    text = ""
                elif call := calls.pop(mark.get("call_id", ""), None):
                    items.append(mark | self._call(call))
                else:
                    whole = False
        if text or calls or not whole:
            rest = {"type": "message", "role": "assistant", "content": text}
            return _untied([*items, rest, *map(self._call, calls.values())])
        while items[-1]["type"] == "reasoning":
            items.pop()
        return [item for item in map(_as_output, items) if item.get("content") != ""]

    def _call(self, call: ToolPart) -> JsonObject:
        item = {
            "type": "function_call",
            "call_id": _call_id(call),
            "name": safe_tool_name(call.name),
            "arguments": encode_json(call.arguments).decode(),
        }
        if Quirk.CHATGPT_PLAN in self.provider.quirks:
            item["namespace"] = NAMESPACE
        return item

    def _result(self, call: ToolPart) -> JsonObject:
        result = call.result
        output: str | list[JsonObject] = result.text if result else ""
        if isinstance(result, ToolSuccess) and result.attachments:
            content = segments((TextPart(result.text), *result.attachments), self.provider)
            output = plain_text(content) or [*map(_input_part, content)]
        call_id = _call_id(call)
        return {"type": "function_call_output", "call_id": call_id, "output": output or NO_OUTPUT}


def _untied(items: list[JsonObject]) -> list[JsonObject]:
    """The items that can stand on their own. Reasoning that came as plain text is one."""
    kept: list[JsonObject] = []
    for item in items:
        if item["type"] == "reasoning":
            if "encrypted_content" not in item:
                kept.append(item)
        elif item.get("content") != "" and item["type"] not in REPLAYED:
            kept.append({key: value for key, value in item.items() if key != "id"})
    return sorted(kept, key=lambda item: _PLAIN_ORDER.index(item["type"]))


def _as_output(item: JsonObject) -> JsonObject:
    """A message with an id must have the form that it came in."""
    if item["type"] != "message" or "id" not in item:
        return item
    part: JsonObject = {"type": "output_text", "text": item["content"], "annotations": []}
    return item | {"status": "completed", "content": [part]}


def _call_id(call: ToolPart) -> str:
    return call.call_id if _CALL_ID.fullmatch(call.call_id) else safe_call_id(call.call_id)


def _input_part(segment: Segment) -> JsonObject:
    match segment:
        case TextPart(text):
            return {"type": "input_text", "text": text}
        case ImagePart():
            return {"type": "input_image", "image_url": data_url(segment), "detail": "auto"}
        case FilePart(url=str(url)):
            return {"type": "input_file", "file_url": url}
        case FilePart(name):
            return {"type": "input_file", "filename": name, "file_data": data_url(segment)}
