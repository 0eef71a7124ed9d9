"""Synthetic streams, for what no recording shows."""

import pytest
from openai_support import exchange, only, responses, sse
from responses_support import (
    added,
    arguments_delta,
    completed,
    done,
    event,
    function_call,
    incomplete,
    message,
    read,
    reasoning,
    streamed_call,
    text_delta,
)

from runably_llm_http import safe_tool_name
from runably_models import (
    Completed,
    Created,
    FinishReason,
    ModelSettings,
    ReasoningDelta,
    TextDelta,
    ToolCallDelta,
    ToolInputParam,
    ToolSpec,
    Usage,
)


def calls(events):
    return [(call.call_id, call.arguments) for call in only(ToolCallDelta, events)]


def text(events):
    return "".join(each.text for each in only(TextDelta, events))


async def test_a_plain_reply_gives_its_id_its_text_and_nothing_else():
    created = event("created", response={"id": "resp_1"})
    body = sse(created, added(message("")), text_delta("Hi"), done(message("Hi")), completed())
    _, events = await exchange([body], to=responses())
    assert events == [Created("resp_1"), TextDelta("Hi"), Completed()]


async def test_a_call_and_its_parameters_come_before_the_provider_says_that_it_is_done():
    *events, broken = await read(
        added(function_call(arguments="")), arguments_delta('{"a":1,'), arguments_delta('"b":2}')
    )
    assert only(ToolInputParam, events) == [ToolInputParam(0, "a", 1), ToolInputParam(0, "b", 2)]
    assert (calls(events), broken.error.kind) == ([("call_1", {"a": 1, "b": 2})], "network")


async def test_a_call_without_arguments_is_whole_once_the_next_item_begins():
    events = await read(*streamed_call(function_call(arguments="")), added(message(""), 1))
    assert calls(events) == [("call_1", {})]


A, B = function_call("a", '{"n":1}'), function_call("b", '{"n":2}')


@pytest.mark.parametrize(
    "stream",
    [
        [added(A, 0), added(B, 1), arguments_delta('{"n":', 1), *streamed_call(A)[1:], done(B, 1)],
        [*streamed_call(A), *streamed_call(B)],
        [*streamed_call(A, None), *streamed_call(B, None)],
        [added(A), added(A), done(A), done(A), done(B, 1)],
        [added(A | {"name": ""}), arguments_delta("{"), done(A), done(B, 1)],
        [
            added(A | {"id": None}, None),
            added(B | {"id": None}, None),
            arguments_delta(A["arguments"], None, item_id="call_a"),
            event("function_call_arguments.done", None, item_id="call_b", arguments=B["arguments"]),
        ],
        [added(A), arguments_delta(A["arguments"], item_id="changed"), done(B, 1)],
        [text_delta("Reading.")],
        [],
    ],
    ids=[
        "interleaved",
        "one-position",
        "no-position",
        "repeated",
        "late-name",
        "by-call-id",
        "changing-ids",
        "only-text-streams",
        "nothing-streams",
    ],
)
async def test_each_call_comes_once_however_a_server_labels_it(stream):
    events = await read(*stream, completed(output=[A, B]))
    assert calls(events) == [("call_a", {"n": 1}), ("call_b", {"n": 2})]
    assert events[-1].finish is FinishReason.TOOL_CALLS


async def test_a_call_has_its_tools_own_name_and_always_an_id():
    item = function_call(name=safe_tool_name("a.b"), call_id=None)
    events = await read(done(item), completed(), tools=[ToolSpec("a.b", "", {})])
    [call] = only(ToolCallDelta, events)
    assert (call.name, call.call_id[:5]) == ("a.b", "call_")


async def test_malformed_arguments_are_a_problem_for_the_model():
    events = await read(*streamed_call(function_call(arguments='{"a":')), completed())
    assert "never closed" in only(ToolCallDelta, events)[0].problem


@pytest.mark.parametrize("arguments", ["", '{"a":'])
@pytest.mark.parametrize(
    ("status", "end"),
    [
        ("incomplete", incomplete("max_output_tokens")),
        ("completed", completed(usage={"output_tokens": 20})),  # As llama.cpp ends at the limit.
    ],
)
async def test_a_call_that_the_limit_cut_never_runs(arguments, status, end):
    item = function_call(arguments=arguments, status=status)
    events = await read(*streamed_call(item), end, settings=ModelSettings(max_output_tokens=20))
    assert (calls(events), events[-1].finish) == ([], FinishReason.LENGTH)


@pytest.mark.parametrize(
    ("end", "finish", "detail"),
    [
        (completed(usage={"output_tokens": 19}), "stop", ""),
        (completed(usage={"output_tokens": 20}, incomplete_details=None), "stop", ""),
        (incomplete("content_filter"), "content_filter", ""),
        (incomplete("steered"), "other", "The provider's finish reason was 'steered'."),
        (event("incomplete"), "other", "The provider's finish reason was 'incomplete'."),
        (completed(status="cancelled"), "other", "The provider's finish reason was 'cancelled'."),
        (completed(output=[message("", content=[{"refusal": "No."}])]), "content_filter", "No."),
    ],
)
async def test_only_a_finished_answer_looks_like_one(end, finish, detail):
    [last] = await read(end, settings=ModelSettings(max_output_tokens=20))
    assert (last.finish, last.detail) == (finish, detail)


@pytest.mark.parametrize(("total", "output"), [(30, 20), (35, 25)])
async def test_usage_counts_each_token_once(total, output):
    usage = {
        "input_tokens": 10,
        "output_tokens": 20,
        "total_tokens": total,
        "input_tokens_details": {"cached_tokens": 3, "cache_write_tokens": 4},
        "output_tokens_details": {"reasoning_tokens": 5},
    }
    assert (await read(completed(usage=usage)))[-1].usage == Usage(10, output, 3, 4, 5)


@pytest.mark.parametrize(
    ("pieces", "whole", "expected"),
    [
        ([], "Hi", "Hi"),
        (["H"], "Hi", "Hi"),
        (["Hello"], "Hi", "Hello"),
        (["\ud83d", "\ude00"], "😀", "😀"),
        (["a\ud83d"], "a😀", "a😀"),
        (["\ude00"], "\ude00", "\ufffd"),
    ],
)
async def test_a_finished_item_adds_only_what_did_not_stream(pieces, whole, expected):
    assert text(await read(*map(text_delta, pieces), done(message(whole)), completed())) == expected


async def test_reasoning_that_did_not_stream_is_read_from_its_item():
    item = reasoning(summary=[{"text": "A"}, {"text": "B"}], content=[{"text": "C"}])
    events = await read(done(item), completed())
    assert [each.text for each in only(ReasoningDelta, events)] == ["ABC", ""]


async def test_unknown_events_and_items_are_skipped():
    search = {"type": "novel_item", "call_id": "x", "arguments": {}, "content": "text"}
    unknown = [{}, {"type": "keepalive"}, event("novel.delta", delta={"a": 1}), text_delta(None)]
    events = await read(*unknown, added(search), done(search), completed(output=[search]))
    assert events == [Completed()]


@pytest.mark.parametrize(
    ("failure", "kind"),
    [
        ({"type": "error", "code": "rate_limit_exceeded", "message": "Why"}, "rate_limit"),
        ({"error": {"message": "Why", "code": 503}}, "server"),
        (event("failed", response={"error": {"code": "server_error", "message": "Why"}}), "server"),
        (
            completed(error={"code": "context_length_exceeded", "message": "Why"}),
            "context_overflow",
        ),
    ],
)
async def test_a_failure_in_the_stream_is_an_error_after_what_came(failure, kind):
    said, failed = await read(text_delta("Hi"), failure)
    assert (said, failed.error.kind) == (TextDelta("Hi"), kind)
    assert failed.error.message.endswith("Why")


@pytest.mark.parametrize("deltas", [["{}"], ["{}", '{"p":', "1}"], ["{}", '{"p":']])
async def test_a_placeholder_gives_way_to_the_real_arguments(deltas):
    item = function_call(arguments='{"p":1}')
    pieces = map(arguments_delta, deltas)
    events = await read(added(function_call()), *pieces, done(item), completed())
    assert [call.arguments for call in only(ToolCallDelta, events)] == [{"p": 1}]


async def test_arguments_that_end_before_their_call_has_a_name_come_with_its_item():
    whole = event("function_call_arguments.done", arguments='{"p":1}')
    events = await read(whole, done(function_call(arguments='{"p":1}')), completed())
    assert [call.arguments for call in only(ToolCallDelta, events)] == [{"p": 1}]
