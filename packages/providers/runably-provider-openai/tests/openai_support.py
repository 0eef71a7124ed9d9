"""Runs either client against bytes held in memory."""

import json
import random
from functools import partial
from itertools import groupby, pairwise

import httpx
import msgspec
import pytest

from runably_llm import Endpoint, LlmRequest, ModelInfo, Provider
from runably_models import (
    Error,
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
)
from runably_provider_openai import ChatCompletionsClient, ResponsesClient

CLIENTS = {"openai-chat": ChatCompletionsClient, "openai-responses": ResponsesClient}


def endpoint(
    *quirks, dialect="openai-chat", provider="acme", model="small", key="sk-0123456789", able=None
):
    row = Provider(provider, dialect, quirks=frozenset(quirks))
    info = None if able is None else ModelInfo(ModelRef(provider, model), abilities=frozenset(able))
    return Endpoint(row, model, "http://127.0.0.1/v1", key, info)


responses = partial(endpoint, dialect="openai-responses")


async def exchange(chunks, *, to=None, status=200, headers=None, messages=(), **request):
    """The request that was sent, and the events that these chunks gave."""

    async def body():
        for chunk in chunks:
            yield chunk

    def answer(request):
        sent.append(request)
        return httpx.Response(status, headers=headers, content=body())

    sent, to = [], to or endpoint()
    async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http:
        client = CLIENTS[to.provider.dialect](to, http_client=http)
        events = [event async for event in client.stream(LlmRequest(messages=messages, **request))]
    return sent[0], events


async def replayed(recording, cuts=lambda size: (), **request):
    """The events that a recorded response gives, when its body is cut at these places."""
    response = recording["response"]
    body = response["body"].encode()
    chunks = (body[start:end] for start, end in pairwise([0, *cuts(len(body)), None]))
    answer = {"status": response["status"], "headers": response["headers"]}
    return (await exchange(chunks, to=endpoint_of(recording), **answer, **request))[1]


def endpoint_of(recording):
    model = recording["request"]["body"]["model"] if recording["request"] else "unknown"
    return endpoint(dialect=recording["dialect"], provider=recording["provider"], model=model)


def recorded(shared, dialect):
    paths = sorted(shared.glob(f"wire/recordings/{dialect}/*.json"))
    return {path.stem: json.loads(path.read_bytes()) for path in paths}


async def body_of(*messages, **request):
    sent, _ = await exchange([], messages=messages, **request)
    return json.loads(sent.content)


async def events_of(*chunks, **request):
    """The events after `Created`."""
    return (await exchange(map(sse, chunks), **request))[1][1:]


def sse(*values):
    return b"".join(b"data: %b\n\n" % json.dumps(value).encode() for value in values)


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


def outcome(events, signatures):
    """The events in the form of a recording's `expect`. `signatures` reads opaque data."""
    last = events[-1]
    if isinstance(last, Error):
        return {"error": last.error.kind}
    reasoning = only(ReasoningDelta, events)
    return {
        "text": "".join(event.text for event in only(TextDelta, events)),
        "reasoning": "".join(event.text for event in reasoning),
        "tool_calls": [
            {"id": event.call_id, "name": event.name, "arguments": event.arguments}
            for event in only(ToolCallDelta, events)
        ],
        "refusal": last.detail,
        "opaque": [
            each for e in reasoning if e.opaque for each in signatures(e.opaque.data) if each
        ],
        "finish": last.finish,
        "usage": msgspec.to_builtins(last.usage),
    }


def expected(recording):
    expect = dict(recording["expect"])
    if "error" in expect:
        return expect
    del expect["finish_raw"]
    whole = [call for call in expect["tool_calls"] if call["arguments"] is not None]
    return {"refusal": "", "opaque": [], **expect, "tool_calls": whole}


any_cuts = pytest.mark.parametrize(
    "cuts",
    [
        lambda size: (),
        lambda size: range(1, size, 7),
        lambda size: sorted(random.Random(size).sample(range(size), size // 100 + 1)),
    ],
    ids=["whole", "finely", "at-random"],
)
