"""Synthetic streams, for what no recording shows."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest
from gemini_support import STOP, chunk, client_on, events_of, exchange, only, sse

from runably_llm.conformance import LlmClientSuite, ScriptedReply
from runably_models import (
    Completed,
    Created,
    ErrorKind,
    FinishReason,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    ToolSpec,
    Usage,
    UsageDelta,
)


class Body(httpx.AsyncByteStream):
    def __init__(self, data, reply):
        self.data, self.reply, self.open = data, reply, True

    async def __aiter__(self):
        yield self.data
        if self.reply is ScriptedReply.BROKEN_STREAM:
            raise httpx.ReadError("reset")
        if self.reply is ScriptedReply.NEVER_FINISHING:
            await asyncio.Event().wait()

    async def aclose(self):
        self.open = False


class TestGeminiClient(LlmClientSuite):
    @asynccontextmanager
    async def open_client(self, reply):
        text = [chunk({"text": piece}) for piece in self.TEXT]
        calls = [{"functionCall": {"name": name, "args": args}} for name, args in self.CALLS]
        status, data = {
            ScriptedReply.TEXT: (200, sse(*text, STOP)),
            ScriptedReply.PARALLEL_CALLS: (200, sse(chunk(*calls), STOP)),
            ScriptedReply.FAILURE_AT_OPEN: (503, b'{"error":{"message":"It is overloaded."}}'),
        }.get(reply, (200, sse(*text)))
        self.bodies = []

        def answer(request):
            self.bodies.append(Body(data, reply))
            return httpx.Response(status, stream=self.bodies[-1])

        yield client_on(answer)

    def open_requests(self, client):
        return sum(body.open for body in self.bodies)


@pytest.mark.parametrize(
    ("reasons", "finish"),
    [
        (["STOP", "RECITATION"], FinishReason.CONTENT_FILTER),
        (["SAFETY", "STOP"], FinishReason.CONTENT_FILTER),
        (["MAX_TOKENS", "STOP"], FinishReason.LENGTH),
        (["FINISH_REASON_UNSPECIFIED", "STOP"], FinishReason.STOP),
        (["STOP", "SOMETHING_NEW"], FinishReason.OTHER),
    ],
)
async def test_a_cut_reply_never_looks_finished(reasons, finish):
    events = await events_of(*(chunk({"text": "a"}, finishReason=each) for each in reasons))
    assert events[:-1] == [TextDelta("aa")]
    assert events[-1].finish is finish


async def test_an_odd_finish_is_explained_in_geminis_words():
    malformed = {"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": "print(x"}
    detail = "Gemini's finish reason was MALFORMED_FUNCTION_CALL. print(x"
    assert await events_of({"candidates": [malformed]}) == [
        Completed(FinishReason.OTHER, None, detail, fault="bad_generation")
    ]
    blocked = {"promptFeedback": {"blockReason": "BLOCKLIST", "blockReasonMessage": "No."}}
    assert await events_of(blocked) == [
        Completed(FinishReason.CONTENT_FILTER, None, "Gemini blocked the prompt as BLOCKLIST. No.")
    ]


async def test_what_is_unknown_or_another_candidates_is_skipped():
    events = await events_of(
        {"novelty": [1], "candidates": None},
        chunk({"hologram": {}}, {}, {"text": None}, {"text": "yes"}),
        chunk({"text": "no"}, index=1, finishReason="SAFETY"),
        STOP,
    )
    assert events == [TextDelta("yes"), Completed()]


async def test_a_character_that_is_split_between_chunks_arrives_whole():
    halves = ["\ud83c", "\udf0d"]
    thoughts = [chunk({"text": half, "thought": True}) for half in halves]
    events = await events_of(*thoughts, *(chunk({"text": half}) for half in halves), STOP)
    assert events == [ReasoningDelta("🌍"), TextDelta("🌍"), Completed()]


async def test_a_reply_that_breaks_off_still_reports_its_prompt():
    first = {**chunk({"text": "a"}), "responseId": "r", "usageMetadata": {"promptTokenCount": 7}}
    _, (*events, last) = await exchange([sse(first)])
    assert events == [Created("r"), UsageDelta(Usage(7)), TextDelta("a")]
    assert last.error.kind is ErrorKind.NETWORK


async def test_a_report_without_counts_does_not_erase_the_usage():
    counted = {**STOP, "usageMetadata": {"promptTokenCount": 7, "candidatesTokenCount": 2}}
    events = await events_of(counted, {"usageMetadata": {"trafficType": "ON_DEMAND"}})
    assert events[-1].usage == Usage(7, 2)


async def test_calls_get_their_own_names_back_and_distinct_ids():
    tools = [ToolSpec("files.read", "", {})]
    sent, _ = await exchange([], tools=tools)
    seen = sent.content.partition(b'"name":"')[2].partition(b'"')[0].decode()
    calls = [{"name": seen}, {"name": seen, "args": {"a": "\ud83c"}}, {"args": [1]}]
    events = await events_of(chunk(*({"functionCall": c} for c in calls)), STOP, tools=tools)
    whole = only(ToolCallDelta, events)
    assert seen != "files.read"
    assert [(each.name, each.arguments, each.problem) for each in whole] == [
        ("files.read", {}, None),
        ("files.read", {"a": "\ufffd"}, None),
        ("", {}, "they are not a JSON object"),
    ]
    assert len({each.call_id for each in whole}) == 3


async def test_a_call_that_a_gateway_sends_twice_is_one_call():
    call = chunk({"functionCall": {"id": "a", "name": "pay", "args": {"cents": 1}}})
    assert [each.name for each in only(ToolCallDelta, await events_of(call, call, STOP))] == ["pay"]


async def test_the_first_piece_of_a_call_is_never_run_as_the_whole():
    piece = {"functionCall": {"name": "delete", "willContinue": True}}
    _, [last] = await exchange([sse(chunk(piece), STOP)])
    assert last.error.kind is ErrorKind.INVALID_RESPONSE
    assert "streamFunctionCallArguments" in last.error.message


@pytest.mark.parametrize("wrap", [lambda each: each, lambda each: {"response": each}])
async def test_an_error_inside_the_stream_is_classified(wrap):
    error = {"error": {"code": 429, "message": "Slow down.", "status": "RESOURCE_EXHAUSTED"}}
    events = await events_of(wrap(chunk({"text": "a"})), wrap(error))
    assert events[-1].error.kind is ErrorKind.RATE_LIMIT
    assert "Slow down." in events[-1].error.message
