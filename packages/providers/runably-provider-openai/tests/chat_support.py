"""Runs the client against bytes held in memory."""

import json
from itertools import groupby

import httpx

from runably_llm import Endpoint, LlmRequest, Provider
from runably_models import (
    Message,
    ReasoningDelta,
    ReasoningPart,
    Role,
    TextDelta,
    TextPart,
    ToolCallDelta,
    ToolPart,
    ToolSuccess,
)
from runably_provider_openai import ChatCompletionsClient


def endpoint(*quirks, provider="acme", model="small", key="sk-0123456789"):
    return Endpoint(Provider(provider, quirks=frozenset(quirks)), model, "http://127.0.0.1/v1", key)


async def exchange(chunks, *, to=None, status=200, headers=None, messages=(), **request):
    """The request that was sent, and the events that these chunks gave."""

    async def body():
        for chunk in chunks:
            yield chunk

    def answer(request):
        sent.append(request)
        return httpx.Response(status, headers=headers, content=body())

    sent = []
    async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http:
        client = ChatCompletionsClient(to or endpoint(), http_client=http)
        events = [event async for event in client.stream(LlmRequest(messages=messages, **request))]
    return sent[0], events


async def body_of(*messages, **request):
    sent, _ = await exchange([], messages=messages, **request)
    return json.loads(sent.content)


async def events_of(*chunks, **request):
    """The events after `Created`."""
    data = [b"data: %b\n\n" % json.dumps(chunk).encode() for chunk in chunks]
    return (await exchange(data, **request))[1][1:]


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def finish(reason="stop", **fields):
    return {"choices": [{"finish_reason": reason}], **fields}


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def user(*parts, **fields):
    return Message("msg_1", Role.USER, tuple(map(_part, parts)), **fields)


def assistant(*parts, **fields):
    return Message("msg_2", Role.ASSISTANT, tuple(map(_part, parts)), **fields)


def _part(part):
    return TextPart(part) if isinstance(part, str) else part


def call(call_id="call_1", name="read", arguments=None, result=None):
    return ToolPart("part_1", call_id, name, arguments or {}, result or ToolSuccess("done"))


def reply_from(events, results=None):
    """The message that a run would keep of these events."""
    parts = []
    for kind, group in groupby(events, type):
        if kind is TextDelta:
            parts.append("".join(event.text for event in group))
        elif kind is ReasoningDelta:
            text = ""
            for event in group:
                text += event.text
                if event.opaque:
                    parts.append(ReasoningPart(text, event.opaque))
                    text = ""
        elif kind is ToolCallDelta:
            for event in group:
                result = ToolSuccess((results or {}).get(event.call_id, "done"))
                parts.append(call(event.call_id, event.name, event.arguments, result))
    return assistant(*parts)
