"""Synthetic streams, for what no recording shows."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx
import pytest
from anthropic_support import (
    begin,
    delta,
    end,
    endpoint,
    events_of,
    exchange,
    only,
    reply_from,
    sse,
    start,
    stop,
    streamed,
    thinking,
    tool_use,
)

from runably_llm.conformance import LlmClientSuite, ScriptedReply
from runably_llm_http import safe_tool_name
from runably_models import (
    Completed,
    Created,
    ErrorKind,
    FinishReason,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    ToolInputParam,
    ToolSpec,
    Usage,
    UsageDelta,
)
from runably_provider_anthropic import AnthropicClient


def error(kind, message, **fields):
    return {"type": "error", "error": {"type": kind, "message": message, **fields}}


def arguments(index, text):
    return delta(index, "input_json_delta", partial_json=text)


def calls(events):
    return [(event.name, event.problem or event.arguments) for event in only(ToolCallDelta, events)]


@pytest.mark.parametrize(
    ("reason", "finish"),
    [
        ("stop_sequence", FinishReason.STOP),
        ("max_tokens", FinishReason.LENGTH),
        ("model_context_window_exceeded", FinishReason.LENGTH),
        ("refusal", FinishReason.CONTENT_FILTER),
        ("pause_turn", FinishReason.PAUSE),
        ("schema_enforcement_failed", FinishReason.OTHER),
    ],
)
async def test_stop_reasons(reason, finish):
    last = (await events_of(*streamed("Hi"), *end(reason)))[-1]
    assert (last.finish, last.usage) == (finish, None)
    assert (reason in last.detail) == (finish is FinishReason.OTHER)


async def test_a_refusal_says_why():
    events = await events_of(*end("refusal", stop_details={"explanation": "Not that."}))
    assert events == [Completed(FinishReason.CONTENT_FILTER, None, "Not that.")]


async def test_later_counts_replace_earlier_ones_and_the_prompt_is_counted_at_once():
    first = {"input_tokens": 5, "cache_read_input_tokens": 100, "output_tokens": 1}
    last = {"cache_read_input_tokens": None, "cache_creation_input_tokens": 20, "output_tokens": 9}
    _, events = await exchange(sse(begin(usage=first), *streamed("A"), *end(usage=last)))
    assert events[1] == UsageDelta(Usage(105, 1, 100))
    assert events[-1].usage == Usage(125, 9, 100, 20)


async def test_a_call_is_whole_before_its_block_stops_and_has_its_own_name():
    block = tool_use(name=safe_tool_name("a.b"))
    pieces = arguments(0, '{"x": 1, "y"'), arguments(0, ": 2}")
    events = await events_of(start(0, **block), *pieces, tools=[ToolSpec("a.b", "", {})])
    assert only(ToolInputParam, events) == [ToolInputParam(0, "x", 1), ToolInputParam(0, "y", 2)]
    assert calls(events) == [("a.b", {"x": 1, "y": 2})]


@pytest.mark.parametrize("written", ["", '{"path": "a'])
@pytest.mark.parametrize("reason", ["max_tokens", "refusal", "schema_enforcement_failed"])
async def test_a_call_that_was_cut_off_never_runs(reason, written):
    cut = start(1, **tool_use("b", "write")), arguments(1, written), stop(1)
    events = await events_of(*streamed(tool_use()), *cut, *end(reason))
    assert calls(events) == [("read", {})]


async def test_arguments_that_are_not_json_are_a_problem_for_the_model():
    events = await events_of(start(0, **tool_use()), arguments(0, '{"a": '), *end("tool_use"))
    assert calls(events) == [("read", "the JSON object is never closed")]


async def test_blocks_that_come_whole():
    blocks = thinking(), {"type": "text", "text": "Hi"}, tool_use(path="a")
    at_start = [begin(content=blocks, stop_reason="tool_use"), {"type": "message_stop"}]
    one_by_one = [begin(), *(start(at, **block) for at, block in enumerate(blocks)), *end()]
    usual = [begin(), *streamed(*blocks), *end("tool_use")]
    replies = [(await exchange(sse(*each)))[1] for each in (at_start, one_by_one, usual)]
    assert {events[-1].finish for events in replies} == {FinishReason.TOOL_CALLS}
    assert reply_from(replies[0]).parts == reply_from(replies[1]).parts
    assert reply_from(replies[0]).parts == reply_from(replies[2]).parts


async def test_a_server_that_stops_no_block_until_the_end():
    events = await events_of(
        start(0, type="thinking"),
        delta(0, "thinking_delta", thinking="Hm"),
        delta(1, "text_delta", text="Unannounced"),
        start(2, type="tool_use", name="read"),
        start(3, type="tool_use", name="clock"),
        arguments(2, '{"a":'),
        arguments(2, "1}"),
        delta(0, "signature_delta", signature=""),
        *map(stop, range(4)),
        *end(),
        to="local",
    )
    thought, text, first, second = reply_from(events).parts
    assert (thought.text, text.text) == ("Hm", "Unannounced")
    assert calls(events) == [("read", {"a": 1}), ("clock", {})]
    assert first.call_id != second.call_id


async def test_what_is_unknown_is_passed_over():
    events = await events_of(
        {"type": "news", "delta": "text", "message": 1, "index": []},
        begin(),
        start(0, type="hologram", text="No"),
        delta(0, "text_delta", text="No"),
        stop(0),
        start(1, type="text"),
        delta(1, "tone_delta", text="No"),
        delta(1, "text_delta", text="Yes", extra={}),
        {"type": "content_block_delta"},
        *end(),
    )
    assert events == [TextDelta("Yes"), Completed()]


async def test_an_emoji_that_is_cut_in_two_arrives_whole():
    halves = "\ud83c\udf0d"
    events = await events_of(*streamed(thinking(halves, "s\ud800"), halves), *end())
    assert only(TextDelta, events) == [TextDelta("🌍")]
    assert events[0] == ReasoningDelta("🌍")
    assert events[1].opaque.data == {"block": {"type": "thinking", "signature": "s\ufffd"}}


@pytest.mark.parametrize(
    ("rest", "kind"),
    [
        ([], ErrorKind.NETWORK),
        ([{"type": "message_stop"}], ErrorKind.NETWORK),
        ([begin(id="msg_2"), *end()], ErrorKind.SERVER),
        ([delta(0, "text_delta", text=[]), *end()], ErrorKind.INVALID_RESPONSE),
        ([error("overloaded_error", "Overloaded")], ErrorKind.SERVER),
        ([error("api_error", "Internal server error")], ErrorKind.SERVER),
        ([error("rate_limit_error", "Slow down")], ErrorKind.RATE_LIMIT),
        ([{"error": {"code": 500, "message": "A proxy's"}}], ErrorKind.SERVER),
    ],
)
async def test_a_stream_that_fails_keeps_its_text_and_never_passes_for_an_answer(rest, kind):
    text, last = await events_of(*streamed("A"), *rest)
    assert (text, last.error.kind) == (TextDelta("A"), kind)


async def test_the_stop_reason_is_enough():
    assert (await exchange(sse(begin(), end()[0])))[1] == [Created("msg_1"), Completed()]


SPENT = {"error_code": "enforced_spend_limit_reached"}
TOO_MUCH = "input length and `max_tokens` exceed context limit: 198000 + 4096 > 200000"


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (529, error("overloaded_error", "Overloaded"), ErrorKind.SERVER),
        (429, error("rate_limit_error", "Too many tokens per minute"), ErrorKind.RATE_LIMIT),
        (429, error("rate_limit_error", "Paused", details=SPENT), ErrorKind.QUOTA),
        (402, error("billing_error", "Payment failed"), ErrorKind.QUOTA),
        (400, error("invalid_request_error", "Your credit balance is too low"), ErrorKind.QUOTA),
        (400, error("invalid_request_error", "You reached your API usage limits"), ErrorKind.QUOTA),
        (400, error("invalid_request_error", TOO_MUCH), ErrorKind.CONTEXT_OVERFLOW),
        (413, error("request_too_large", "Too large"), ErrorKind.CONTEXT_OVERFLOW),
        (403, error("permission_error", "Not allowed"), ErrorKind.AUTH),
    ],
)
async def test_errors(status, body, kind):
    _, [failure] = await exchange([json.dumps(body).encode()], status=status)
    assert failure.error.kind is kind
    assert body["error"]["message"] in failure.error.message


class Body(httpx.AsyncByteStream):
    def __init__(self, events, reply, serving):
        self._events, self._reply, self._serving = events, reply, serving
        serving.add(self)

    async def __aiter__(self):
        yield b"".join(sse(*self._events))
        if self._reply is ScriptedReply.BROKEN_STREAM:
            raise httpx.ReadError("Reset")
        if self._reply is ScriptedReply.NEVER_FINISHING:
            await asyncio.Event().wait()

    async def aclose(self):
        self._serving.remove(self)


class TestAnthropicClient(LlmClientSuite):
    @asynccontextmanager
    async def open_client(self, reply):
        def answer(_):
            if reply is ScriptedReply.FAILURE_AT_OPEN:
                return httpx.Response(529, json=error("overloaded_error", "Overloaded"))
            uses = (tool_use(name, name, **values) for name, values in self.CALLS)
            events = {
                ScriptedReply.TEXT: [*streamed(self.TEXT), *end()],
                ScriptedReply.PARALLEL_CALLS: [*streamed(*uses), *end("tool_use")],
            }.get(reply, streamed(self.TEXT))
            return httpx.Response(200, stream=Body([begin(), *events], reply, self.serving))

        self.serving = set()
        async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http:
            yield AnthropicClient(endpoint(), http_client=http)

    def open_requests(self, client):
        return len(self.serving)
