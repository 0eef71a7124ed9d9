"""Runs the client against bytes held in memory."""

import json

import httpx

from runably_llm import Endpoint, LlmRequest, ModelInfo, Provider
from runably_llm.conformance import check_stream
from runably_models import Message, ModelRef, Role, TextPart, ToolPart, ToolSuccess, new_message_id
from runably_provider_cohere import CohereClient

KEY = "co-0123456789"
START = {"type": "message-start", "id": "r", "delta": {"message": {"content": []}}}


def endpoint(model="command-a-03-2025", base_url="http://127.0.0.1", key=KEY, **info):
    known = ModelInfo(ModelRef("cohere", model), **info) if info else None
    return Endpoint(Provider("cohere", "cohere-v2"), model, base_url, key, known)


def client_on(answer, to=None):
    http = httpx.AsyncClient(transport=httpx.MockTransport(answer))
    return CohereClient(to or endpoint(), http_client=http)


async def exchange(pieces, *, to=None, status=200, messages=(), **request):
    """The request that was sent, and the events that these pieces of a body gave."""

    async def body():
        for piece in pieces:
            yield piece

    sent = []
    client = client_on(lambda each: sent.append(each) or httpx.Response(status, content=body()), to)
    events = [event async for event in client.stream(LlmRequest(messages=messages, **request))]
    check_stream(events)
    return sent[0], events


async def body_of(*messages, **request):
    sent, _ = await exchange([], messages=messages, **request)
    return json.loads(sent.content)


def sse(*events):
    return b"".join(b"data: %b\n\n" % json.dumps(event).encode() for event in (START, *events))


async def events_of(*events, **request):
    """The events after `Created`."""
    return (await exchange([sse(*events)], **request))[1][1:]


def adding(kind, index=0, **message):
    return {"type": kind, "index": index, "delta": {"message": message}}


def content(**fields):
    return adding("content-delta", content=fields)


def call_events(index, name, *pieces):
    function = {"name": name, "arguments": ""}
    return [
        adding("tool-call-start", index, tool_calls={"id": f"id{index}", "function": function}),
        *(
            adding("tool-call-delta", index, tool_calls={"function": {"arguments": p}})
            for p in pieces
        ),
        {"type": "tool-call-end", "index": index},
    ]


def end(reason="COMPLETE", **delta):
    return {"type": "message-end", "delta": {"finish_reason": reason, **delta}}


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def message(role, parts):
    parts = tuple(TextPart(part) if isinstance(part, str) else part for part in parts)
    return Message(new_message_id(), role, parts)


def user(*parts):
    return message(Role.USER, parts)


def assistant(*parts):
    return message(Role.ASSISTANT, parts)


def call(call_id="call_1", name="read", arguments=None, result=None):
    return ToolPart("part_1", call_id, name, arguments or {}, result or ToolSuccess("done"))
