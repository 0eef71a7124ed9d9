"""Synthetic streams, for what no recording shows."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx
import pytest
from cohere_support import (
    adding,
    body_of,
    call_events,
    client_on,
    content,
    end,
    events_of,
    only,
    sse,
)

from runably_llm.conformance import LlmClientSuite, ScriptedReply
from runably_models import (
    Completed,
    ErrorKind,
    FinishReason,
    Opaque,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    ToolSpec,
    Usage,
)

CLOSED = ReasoningDelta("", Opaque("cohere", "command-a-03-2025", {}))


class FakeCohere(httpx.AsyncByteStream):
    """Gives every request the same scripted reply."""

    def __init__(self, reply):
        self.reply, self.serving = reply, 0

    def __call__(self, request):
        self.serving += 1
        failing = self.reply is ScriptedReply.FAILURE_AT_OPEN
        return httpx.Response(503 if failing else 200, stream=self)

    async def __aiter__(self):
        text = [content(text=piece) for piece in LlmClientSuite.TEXT]
        match self.reply:
            case ScriptedReply.TEXT:
                yield sse(*text, end())
            case ScriptedReply.PARALLEL_CALLS:
                (first, arguments), (second, _) = LlmClientSuite.CALLS
                calls = [*call_events(0, first, *json.dumps(arguments)), *call_events(1, second)]
                yield sse(*calls, end("TOOL_CALL"))
            case ScriptedReply.FAILURE_AT_OPEN:
                yield b'{"message":"It is overloaded."}'
            case ScriptedReply.BROKEN_STREAM:
                yield sse(*text)
                raise httpx.ReadError("reset")
            case ScriptedReply.NEVER_FINISHING:
                yield sse(*text)
                await asyncio.Event().wait()

    async def aclose(self):
        self.serving -= 1


class TestCohereClient(LlmClientSuite):
    @asynccontextmanager
    async def open_client(self, reply):
        self.provider = FakeCohere(reply)
        yield client_on(self.provider)

    def open_requests(self, client):
        return self.provider.serving


async def test_thinking_is_marked_with_its_model_and_a_plan_is_not():
    thinking = [content(thinking=piece) for piece in ("Hm", "", "\ud83c", "\udf0d")]
    usage = {"tokens": {"input_tokens": 9.0, "output_tokens": 5, "reasoning_tokens": 3}}
    plan = adding("tool-plan-delta", tool_plan="I will.")
    assert await events_of(*thinking, plan, content(text="Hi."), end(usage=usage)) == [
        ReasoningDelta("Hm🌍"),
        CLOSED,
        ReasoningDelta("I will."),
        TextDelta("Hi."),
        Completed(FinishReason.STOP, Usage(9, 5, reasoning_tokens=3)),
    ]


async def test_thinking_that_fills_the_limit_is_no_answer():
    events = await events_of(content(thinking="Hm"), end("MAX_TOKENS", usage={}))
    assert events == [ReasoningDelta("Hm"), CLOSED, Completed(FinishReason.LENGTH)]


@pytest.mark.parametrize("pieces", [(), ('{"path": "a',)])
async def test_a_call_that_was_cut_never_runs_even_if_it_is_said_to_have_ended(pieces):
    cut = call_events(1, "delete", *pieces)
    events = await events_of(*call_events(0, "clock"), *cut, end("MAX_TOKENS"))
    assert only(ToolCallDelta, events) == [ToolCallDelta(0, "id0", "clock", {})]


async def test_calls_are_told_apart_when_they_interleave_or_have_no_index():
    a, b = call_events(3, "a", '{"n":1}'), call_events(5, "b", '{"n":2}')
    interleaved = [event for pair in zip(a, b, strict=True) for event in pair]
    for stream in (interleaved, [{**event, "index": None} for event in a + b]):
        events = await events_of(*stream, end())
        calls = [(each.name, each.arguments) for each in only(ToolCallDelta, events)]
        assert calls == [("a", {"n": 1}), ("b", {"n": 2})]
        assert events[-1].finish is FinishReason.TOOL_CALLS


async def test_names_that_cohere_refuses_are_changed_and_changed_back():
    names = ["get-time", "get_time", "get.time", "get-time.", "9" + "-" * 90]
    tools = [ToolSpec(name, "", {}) for name in names]
    seen = [tool["function"]["name"] for tool in (await body_of(tools=tools))["tools"]]
    assert all(name.isidentifier() and len(name) <= 64 for name in seen)
    stream = [event for at, name in enumerate(seen) for event in call_events(at, name)]
    events = await events_of(*stream, end("TOOL_CALL"), tools=tools)
    assert [each.name for each in only(ToolCallDelta, events)] == names


async def test_unknown_events_are_skipped_whatever_their_shape():
    unknown = [{"type": "novelty", "delta": [1], "index": "x"}, {"type": "debug", "message": "Hi"}]
    empty = [{"type": "content-delta"}, content(image="..."), {"type": "tool-call-end", "index": 7}]
    assert await events_of(*unknown, *empty, end()) == [Completed()]


async def test_an_odd_finish_is_named():
    detail = "Cohere's finish reason was 'TIMEOUT'."
    assert await events_of(end("TIMEOUT")) == [
        Completed(FinishReason.OTHER, None, detail, fault="server")
    ]


@pytest.mark.parametrize(
    ("event", "kind"),
    [
        (end("ERROR", error="internal failure"), ErrorKind.SERVER),
        ({"message": "too many requests"}, ErrorKind.RATE_LIMIT),
        (content(text=["Hi."]), ErrorKind.INVALID_RESPONSE),
        ({"type": "message-end"}, ErrorKind.NETWORK),
    ],
)
async def test_a_failure_inside_the_stream(event, kind):
    first, last = await events_of(content(text="Hi."), event)
    assert (first, last.error.kind) == (TextDelta("Hi."), kind)
