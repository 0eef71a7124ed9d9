"""Reads a history that an application kept in OpenAI's format."""

import base64
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, cast
from urllib.parse import unquote_to_bytes

import msgspec
from msgspec.structs import replace

from runably_functions import to_json_value
from runably_models import (
    FilePart,
    FinishReason,
    ImagePart,
    InvalidInputError,
    JsonObject,
    Message,
    Role,
    Segment,
    TextPart,
    ToolCallId,
    ToolPart,
    ToolSuccess,
    new_message_id,
    new_part_id,
)

_DATA_URL = re.compile(r"data:([^;,]*)[^,]*?(;base64)?,(.*)", re.DOTALL | re.IGNORECASE)


def from_openai(rows: Iterable[object]) -> list[Message]:
    """Messages for `append`, from those of Chat Completions or the items of Responses.

    A row is a dict or one of the `openai` package's objects. A system or developer row becomes a
    `synthetic` message, which the model reads. Raises `InvalidInputError`, naming the row.
    """
    if isinstance(rows, str | bytes | dict):
        raise InvalidInputError(
            "`from_openai` takes a list of rows. If it is JSON, parse it first."
        )
    history = _History()
    for index, row in enumerate(rows):
        try:
            history.take(to_json_value(row))
        except (InvalidInputError, TypeError, ValueError) as error:
            raise InvalidInputError(f"rows[{index}] cannot be taken. {error}") from error
    return history.messages


class _History:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._open: list[tuple[int, int]] = []
        """Where the calls that have no result are: which message, and which part."""

    def take(self, row: Any) -> None:
        match row:
            case {"role": "user" | "system" | "developer" as role}:
                if parts := _segments(row.get("content")):
                    message = Message(new_message_id(), Role.USER, parts, synthetic=role != "user")
                    self.messages.append(message)
            case {"role": "assistant"}:
                self._take_reply(row)
            case {"role": "tool", "tool_call_id": str(call_id)}:
                self._settle(row.get("content"), "call_id", call_id)
            case {"role": "function" | "tool", "name": str(name)}:
                if not self._find("name", name):  # Many applications kept only the result.
                    self._add_call({"name": name})
                self._settle(row.get("content"), "name", name)
            case {"type": "function_call"}:
                self._add_call(row)
            case {"type": "function_call_output", "call_id": str(call_id)}:
                self._settle(row.get("output"), "call_id", call_id)
            case {"type": "reasoning"}:  # Only the model that wrote it could read it.
                pass
            case {"role": "tool" | "function"}:
                raise ValueError("It is a result with no `tool_call_id`.")
            case {"role": role}:
                raise ValueError(f"Its role is {role!r}, and not one of OpenAI's.")
            case _:
                raise ValueError("It is not an object with a `role`.")

    def _take_reply(self, row: JsonObject) -> None:
        parts = _segments(row.get("content") or row.get("refusal"))
        if not all(isinstance(part, TextPart) for part in parts):
            raise ValueError("An assistant's content can only be text.")
        calls: list[object] = [*(row.get("tool_calls") or filter(None, [row.get("function_call")]))]
        if parts or calls:
            self.messages.append(_reply(parts))
        elif row.get("audio"):
            raise ValueError("It is audio. Put its transcript in `content`.")
        for call in calls:
            self._add_call(call)

    def _add_call(self, call: Any) -> None:
        last = self.messages[-1] if self.messages else None
        if not last or last.role is Role.USER or any(each.result for each in last.calls):
            self.messages.append(last := _reply(()))
        self._open.append((len(self.messages) - 1, len(last.parts)))
        parts = (*last.parts, _call(call))
        self.messages[-1] = replace(last, parts=parts, finish=FinishReason.TOOL_CALLS)

    def _find(self, field: str, value: str) -> tuple[int, int] | None:
        """The first such call of the latest reply that has one, since ids can repeat."""
        found = [at for at in self._open if getattr(self._call_at(*at), field) == value]
        return max(found, key=lambda at: at[0], default=None)

    def _call_at(self, message: int, part: int) -> ToolPart:
        return cast("ToolPart", self.messages[message].parts[part])

    def _settle(self, content: Any, field: str, value: str) -> None:
        if not (at := self._find(field, value)):
            raise ValueError(f"It answers {value!r}, and no call before it waits.")
        self._open.remove(at)
        parts = [*self.messages[at[0]].parts]
        parts[at[1]] = replace(self._call_at(*at), result=_result(content))
        self.messages[at[0]] = replace(self.messages[at[0]], parts=tuple(parts))


def _reply(parts: tuple[Segment, ...]) -> Message:
    return Message(new_message_id(), Role.ASSISTANT, parts, finish=FinishReason.STOP)


def _call(call: Any) -> ToolPart:
    match call:
        case {"function": {"name": str(name), **rest}} | {"name": str(name), **rest} if name:
            call_id = ToolCallId(str(call.get("call_id") or call.get("id") or ""))
            return ToolPart(new_part_id(), call_id, name, _arguments(rest.get("arguments")))
        case _:
            raise ValueError("One of its calls has no function's `name`.")


def _arguments(given: Any) -> JsonObject:
    """A call must have an object, so what a model garbled is kept inside one."""
    if isinstance(given, str):
        with suppress(msgspec.DecodeError, RecursionError):
            given = msgspec.json.decode(given.strip() or "{}")
    if isinstance(given, dict):
        return cast("JsonObject", given)
    return {} if given is None else {"arguments": given}


def _result(content: Any) -> ToolSuccess:
    """Applications also store a tool's own value, and only encode it when they send it."""
    match content:
        case str() | None:
            return ToolSuccess(content or "")
        case [{"type": "text" | "input_text" | "image_url" | "input_image" | "input_file"}, *_]:
            parts = _segments(content)
            text = "\n".join(part.text for part in parts if isinstance(part, TextPart))
            others = tuple(part for part in parts if not isinstance(part, TextPart))
            return ToolSuccess(text, attachments=others)
        case _:
            return ToolSuccess(msgspec.json.encode(content).decode())


def _segments(content: Any) -> tuple[Segment, ...]:
    given = cast("list[Any]", content) if isinstance(content, list | tuple) else [content or ""]
    parts = map(_segment, given)
    return tuple(part for part in parts if not isinstance(part, TextPart) or part.text.strip())


def _segment(part: Any) -> Segment:
    match part:
        case str(text) | {"text": str(text)} | {"refusal": str(text)}:
            return TextPart(text)
        case {"image_url": str(url) | {"url": str(url)}}:
            return ImagePart(*_decoded(url)) if _DATA_URL.match(url) else ImagePart.from_url(url)
        case {"file": {"file_data": str(data), **rest}} | {"file_data": str(data), **rest}:
            url = data if _DATA_URL.match(data) else f"data:application/pdf;base64,{data}"
            return FilePart(rest.get("filename") or "document.pdf", *_decoded(url))
        case {"file_url": str(url)}:
            return FilePart.from_url(url)
        case {"type": kind}:
            raise ValueError(f"Its {kind!r} part holds no text, and no image or file or its URL.")
        case _:
            raise ValueError("Its content is neither text nor a list of parts.")


def _decoded(url: str) -> tuple[str, bytes]:
    [(media_type, in_base64, data)] = _DATA_URL.findall(url)
    if not in_base64:
        return media_type.lower(), unquote_to_bytes(data)
    return media_type.lower(), base64.b64decode("".join(data.split()), validate=True)
