"""What is taken from a post of `useChat`."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from msgspec import Raw, Struct
from starlette.exceptions import HTTPException

from runably_http._ai_sdk_stream import REPLY, Writer
from runably_http._posts import Decision, Output, Post, attachment, decoded
from runably_sdk import (
    Segment,
    TextPart,
)


class _Approval(Struct):
    id: str
    approved: bool | None = None
    reason: str | None = None


class _Part(Struct, rename="camel"):
    type: str
    text: str = ""
    url: str = ""
    media_type: str = ""
    filename: str | None = None
    tool_call_id: str = ""
    state: str = ""
    input: Any = None
    output: Any = None
    error_text: str = ""
    approval: _Approval | None = None


class _Message(Struct):
    id: str
    role: str
    parts: list[_Part]


class _Body(Struct, rename="camel"):
    id: str
    messages: list[Raw]
    trigger: Literal["submit-message", "regenerate-message"] = "submit-message"
    message_id: str | None = None


def read(body: bytes) -> tuple[Post, Writer]:
    posted = decoded(body, _Body)
    last = decoded(posted.messages[-1], _Message) if posted.messages else None
    if last and last.role == "user":
        post = Post(
            chat=posted.id,
            message=last.id,
            parts=tuple(_segments(last.parts)),
            regenerate=posted.trigger == "regenerate-message",
            edit=posted.message_id == last.id,
            reply_to=last.id,
        )
        return post, Writer()
    if not last or last.role != "assistant":
        raise HTTPException(400, "The last message must be the user's or the assistant's.")
    starts = [index for index, part in enumerate(last.parts) if part.type == "step-start"]
    post = Post(
        chat=posted.id,
        decisions=tuple(
            Decision(part.approval.id, part.approval.approved, part.approval.reason)
            for part in last.parts
            if part.approval and part.state == "approval-responded"
        ),
        outputs=tuple(
            Output(part.tool_call_id, part.output, part.error_text if failed else None)
            for part in last.parts
            if (failed := part.state == "output-error") or part.state == "output-available"
        ),
        reply_to=last.id.removesuffix(REPLY),
        steps=len(starts),
    )
    step = last.parts[starts[-1] + 1 :] if starts else ()
    held = [(p.tool_call_id, p.input) if p.tool_call_id else p.text or p.url for p in step]
    return post, Writer(held)


def _segments(parts: Iterable[_Part]) -> Iterator[Segment]:
    for part in parts:
        if part.type == "text" and part.text:
            yield TextPart(part.text)
        elif part.type == "file":
            head, _, data = part.url.partition(",")
            inline = head.startswith("data:") and head.endswith(";base64")
            yield attachment(part.media_type, data if inline else None, part.filename)
