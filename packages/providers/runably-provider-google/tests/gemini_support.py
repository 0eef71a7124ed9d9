"""Runs the client against bytes held in memory."""

import json

import httpx
import msgspec

from runably_llm import Endpoint, LlmRequest, ModelInfo, Provider
from runably_llm.conformance import check_stream
from runably_models import (
    Message,
    ModelRef,
    ReasoningDelta,
    ReasoningPart,
    Role,
    TextDelta,
    TextPart,
    ToolCallDelta,
    ToolPart,
    ToolSuccess,
    new_message_id,
)
from runably_provider_google import GeminiClient

KEY = "AIza-0123456789"
PLACEHOLDER = "skip_thought_signature_validator"


def endpoint(model="gemini-3-flash-preview", *quirks, provider="google", info=None, **fields):
    return Endpoint(
        Provider(provider, "gemini", quirks=frozenset(quirks)),
        model,
        **{"base_url": "http://127.0.0.1", "api_key": KEY, **fields},
        info=info and ModelInfo(ModelRef(provider, model), **info),
    )


def client_on(answer, to=None):
    http = httpx.AsyncClient(transport=httpx.MockTransport(answer))
    return GeminiClient(to or endpoint(), http_client=http)


async def exchange(pieces, *, to=None, status=200, messages=(), **request):
    """The request that was sent, and the events that these pieces of a body gave."""

    async def body():
        for piece in pieces:
            yield piece

    def answer(request):
        sent.append(request)
        return httpx.Response(status, content=body())

    sent = []
    stream = client_on(answer, to).stream(LlmRequest(messages=messages, **request))
    events = [event async for event in stream]
    check_stream(events)
    return sent[0], events


async def body_of(*messages, **request):
    sent, _ = await exchange([], messages=messages, **request)
    return json.loads(sent.content)


async def contents_of(*messages, **request):
    return (await body_of(*messages, **request))["contents"]


def sse(*chunks):
    return b"".join(b"data: %b\r\n\r\n" % json.dumps(each).encode() for each in chunks)


async def events_of(*chunks, **request):
    """The events after `Created`."""
    return (await exchange([sse(*chunks)], **request))[1][1:]


def chunk(*parts, **candidate):
    return {"candidates": [{"content": {"role": "model", "parts": parts}, **candidate}]}


STOP = chunk({"text": ""}, finishReason="STOP")


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def user(*parts):
    return Message(new_message_id(), Role.USER, _parts(parts))


def assistant(*parts, **fields):
    return Message(new_message_id(), Role.ASSISTANT, _parts(parts), **fields)


def _parts(parts):
    return tuple(TextPart(part) if isinstance(part, str) else part for part in parts)


def call(call_id="call_1", name="read", arguments=None, result=None):
    return ToolPart("part_1", call_id, name, arguments or {}, result or ToolSuccess("done"))


def reply_from(events, **fields):
    """The message that a run would keep of these events, as it comes back from a store."""
    parts = []
    for event in events:
        last = parts[-1] if parts else None
        if isinstance(event, TextDelta):
            parts.append((parts.pop() if isinstance(last, str) else "") + event.text)
        elif isinstance(event, ReasoningDelta):
            before = parts.pop().text if isinstance(last, ReasoningPart) and not last.opaque else ""
            parts.append(ReasoningPart(before + event.text, event.opaque))
        elif isinstance(event, ToolCallDelta):
            parts.append(call(event.call_id, event.name, event.arguments))
    return msgspec.json.decode(msgspec.json.encode(assistant(*parts, **fields)), type=Message)
