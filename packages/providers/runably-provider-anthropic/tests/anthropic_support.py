"""Runs the client against bytes held in memory. The events that are built here are synthetic."""

import json
from itertools import count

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
)
from runably_provider_anthropic import AnthropicClient

OLD, BOUND = "claude-sonnet-4-5", "claude-fable-5-1"
_numbers = count()


def endpoint(model=OLD, *quirks, provider="anthropic", url="http://127.0.0.1", key="sk-1", **info):
    known = ModelInfo(ModelRef(provider, model), **info) if info else None
    row = Provider(provider, "anthropic-messages", quirks=frozenset(quirks))
    return Endpoint(row, model, url, key, known)


async def exchange(chunks, *, to=OLD, status=200, headers=None, messages=None, **request):
    """The request that was sent, and the events that these chunks gave."""

    async def body():
        for chunk in chunks:
            yield chunk

    def answer(request):
        sent.append(request)
        return httpx.Response(status, headers=headers, content=body())

    sent, request = [], LlmRequest(messages=messages or [user("Hi")], **request)
    async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http:
        client = AnthropicClient(endpoint(to) if isinstance(to, str) else to, http_client=http)
        events = [event async for event in client.stream(request)]
    check_stream(events)
    return sent[0], events


async def body_of(*messages, **request):
    sent, _ = await exchange([], messages=messages, **request)
    return json.loads(sent.content)


async def outline(*messages, **request):
    """Each message that is sent, as the first letter of its role and the types of its blocks."""
    sent = (await body_of(*messages, **request))["messages"]
    return [f"{m['role'][0]}: {' '.join(block['type'] for block in m['content'])}" for m in sent]


def sse(*events):
    return [b"data: %b\n\n" % json.dumps(event).encode() for event in events]


def begin(**message):
    return {"type": "message_start", "message": {"id": "msg_1", **message}}


def start(index, **block):
    return {"type": "content_block_start", "index": index, "content_block": block}


def delta(index, kind, **fields):
    return {"type": "content_block_delta", "index": index, "delta": {"type": kind, **fields}}


def stop(index):
    return {"type": "content_block_stop", "index": index}


def end(reason="end_turn", usage=None, **fields):
    return [
        {"type": "message_delta", "delta": {"stop_reason": reason, **fields}, "usage": usage},
        {"type": "message_stop"},
    ]


def streamed(*blocks):
    """Whole blocks, as the events in which Anthropic would send them."""
    for index, block in enumerate(map(_block, blocks)):
        match block:
            case {"type": "text", "text": text}:
                yield start(index, type="text", text="")
                for citation in block.get("citations", ()):
                    yield delta(index, "citations_delta", citation=citation)
                yield from (delta(index, "text_delta", text=piece) for piece in text)
            case {"type": "thinking", "thinking": text, "signature": signature}:
                yield start(index, type="thinking", thinking="", signature="")
                yield from (delta(index, "thinking_delta", thinking=piece) for piece in text)
                yield delta(index, "signature_delta", signature=signature)
            case {"input": arguments}:
                yield start(index, **block | {"input": {}})
                for piece in json.dumps(arguments) if arguments else [""]:
                    yield delta(index, "input_json_delta", partial_json=piece)
            case _:
                yield start(index, **block)
        yield stop(index)


def _block(block):
    return {"type": "text", "text": block} if isinstance(block, str) else block


def thinking(text="Hm", signature="signed"):
    return {"type": "thinking", "thinking": text, "signature": signature}


def tool_use(call_id="toolu_1", name="read", **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


async def events_of(*events, **request):
    """The stream events after `Created`."""
    return (await exchange(sse(begin(), *events), **request))[1][1:]


async def reply_to(history, *blocks, ending=None, served_by=None, results=None, **request):
    """The message that a run would keep, had the model answered that history with these blocks."""
    chunks = sse(begin(model=served_by), *streamed(*blocks), *(ending or end()))
    return reply_from((await exchange(chunks, messages=history, **request))[1], results)


def reply_from(events, results=None):
    """As it comes back from a store."""
    parts, reasoning = [], ""
    for event in events:
        match event:
            case TextDelta(text):
                parts.append(parts.pop() + text if parts and isinstance(parts[-1], str) else text)
            case ReasoningDelta(text, None):
                reasoning += text
            case ReasoningDelta(text, opaque):
                parts.append(ReasoningPart(reasoning + text, opaque))
                reasoning = ""
            case ToolCallDelta(call_id=call_id, name=name, arguments=arguments):
                parts.append(call(call_id, name, arguments, (results or {}).get(call_id)))
    return msgspec.json.decode(msgspec.json.encode(assistant(*parts)), type=Message)


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def user(*parts):
    return Message(f"msg_{next(_numbers)}", Role.USER, tuple(map(_part, parts)))


def assistant(*parts):
    return Message(f"msg_{next(_numbers)}", Role.ASSISTANT, tuple(map(_part, parts)))


def _part(part):
    return TextPart(part) if isinstance(part, str) else part


def call(call_id="call_1", name="read", arguments=None, result=None):
    return ToolPart("part_1", call_id, name, arguments or {}, result or ToolSuccess("done"))
