"""What is taken from the body of an AG-UI run."""

from itertools import takewhile
from typing import Any, Literal

from msgspec import Raw, Struct
from starlette.exceptions import HTTPException

from runably_http._ag_ui_stream import REASONING, Writer
from runably_http._posts import (
    Decision,
    Output,
    Post,
    attachment,
    decoded,
    structured,
)
from runably_sdk import JsonObject, Segment, TextPart, ToolSpec


class _Source(Struct, rename="camel"):
    type: str
    value: str
    mime_type: str = ""


class _Part(Struct):
    type: str
    text: str = ""
    source: _Source | None = None
    metadata: Any = None


class _Message(Struct, rename="camel"):
    id: str
    role: str
    content: Raw = Raw(b'""')
    tool_call_id: str = ""
    error: str | None = None


class _Tool(Struct):
    name: str
    description: str = ""
    parameters: JsonObject | None = None


class _Resume(Struct, rename="camel"):
    interrupt_id: str
    status: Literal["resolved", "cancelled"]
    payload: Any = None


class _Body(Struct, rename="camel"):
    thread_id: str
    run_id: str
    messages: list[_Message] = []
    tools: list[_Tool] | None = None
    resume: list[_Resume] | None = None
    forwarded_props: Any = None


def read(body: bytes) -> tuple[Post, Writer]:
    posted = decoded(body, _Body)
    messages = [m for m in posted.messages if m.role in ("user", "assistant", "reasoning", "tool")]
    reply = [*takewhile(lambda message: message.role != "user", reversed(messages))]
    prompt = messages[-1] if messages and not reply else None
    match posted.forwarded_props:
        case {"regenerate": True}:
            regenerate = True
        case _:
            regenerate = False
    post = Post(
        chat=posted.thread_id,
        message=prompt and prompt.id,
        parts=_segments(prompt) if prompt else (),
        regenerate=regenerate,
        edit=regenerate,
        decisions=tuple(map(_decision, posted.resume or ())),
        outputs=tuple(_output(message) for message in reply if message.role == "tool"),
        tools=tuple(
            ToolSpec(tool.name, tool.description, {"type": "object"} | (tool.parameters or {}))
            for tool in posted.tools or ()
        ),
        steps=len({m.id.removesuffix(REASONING) for m in reply if m.role != "tool"}),
    )
    return post, Writer(posted.thread_id, posted.run_id, [m.id for m in posted.messages])


def _segments(message: _Message) -> tuple[Segment, ...]:
    content: Any = str | list[_Part]
    parts: str | list[_Part] = decoded(message.content, content)
    segments = [TextPart(parts)] if isinstance(parts, str) else map(_segment, parts)
    return tuple(segment for segment in segments if segment != TextPart(""))


def _segment(part: _Part) -> Segment:
    if part.type == "text":
        return TextPart(part.text)
    if not (source := part.source):
        raise HTTPException(400, f"A part of type {part.type!r} needs a `source`.")
    match part.metadata:
        case {"filename": str(name)}:
            pass
        case _:
            name = None
    return attachment(source.mime_type, source.value if source.type == "data" else None, name)


def _output(message: _Message) -> Output:
    text = "".join(part.text for part in _segments(message) if isinstance(part, TextPart))
    return Output(message.tool_call_id, structured(text), message.error)


def _decision(entry: _Resume) -> Decision:
    match entry.status, entry.payload:
        case "cancelled", _:
            return Decision(entry.interrupt_id, approved=False)
        case _, {"approved": bool(approved), "reason": str(reason)}:
            return Decision(entry.interrupt_id, approved, reason)
        case _, {"approved": bool(approved)}:
            return Decision(entry.interrupt_id, approved)
        case _, str(text):
            return Decision(entry.interrupt_id, text=text)
        case _:
            return Decision(entry.interrupt_id)
