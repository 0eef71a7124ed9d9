import asyncio
from dataclasses import dataclass

import pytest
from mock_support import assistant, events, request

from runably_models import (
    Completed,
    Created,
    Error,
    ErrorInfo,
    ErrorKind,
    FinishReason,
    InvalidInputError,
    Opaque,
    ReasoningDelta,
    TextDelta,
    ToolCallChunk,
    ToolCallDelta,
    ToolCallStart,
    ToolInputParam,
    Usage,
    UsageDelta,
)
from runably_provider_mock import MockLlmClient, Turn


async def played(turn, *messages):
    return await events(MockLlmClient.from_turns(turn), *messages)


def only(kind, received):
    return [event for event in received if isinstance(event, kind)]


async def start(turn):
    """A task that drains the turn into a list, which has had time to get as far as it can."""
    client, received = MockLlmClient.from_turns(turn), []

    async def drain():
        async for event in client.stream(request()):
            received.append(event)

    task = asyncio.create_task(drain())
    for _ in range(20):
        await asyncio.sleep(0)
    return client, task, received


async def test_a_string_is_a_turn_of_text_that_completes():
    assert await played("Hello") == [TextDelta("Hello"), Completed(FinishReason.STOP)]


async def test_steps_play_in_order():
    opaque = Opaque("p", "m", {"signature": "s"})
    turn = Turn().created("r1").reasoning("Hm", opaque=opaque).text("a", "b").usage(Usage(1, 2))
    assert await played(turn.completed(usage=Usage(3, 4))) == [
        Created("r1"),
        ReasoningDelta("Hm", opaque),
        TextDelta("a"),
        TextDelta("b"),
        UsageDelta(Usage(1, 2)),
        Completed(FinishReason.STOP, Usage(3, 4)),
    ]


async def test_building_on_a_turn_leaves_it_as_it_was():
    base = Turn().text("a")
    base.text("b")
    assert await played(base) == [TextDelta("a"), Completed()]


async def test_a_call_streams_as_a_provider_streams_it():
    assert await played(Turn().tool_call("read", {"path": "é"})) == [
        ToolCallStart(0, "call_0_0", "read"),
        ToolCallChunk(0, '{"path": "é"}'),
        ToolInputParam(0, "path", "é"),
        ToolCallDelta(0, "call_0_0", "read", {"path": "é"}),
        Completed(FinishReason.TOOL_CALLS),
    ]


async def test_calls_are_numbered_and_their_ids_differ_from_turn_to_turn():
    turn = Turn().tool_call("a").event(ToolCallStart(1, "raw", "b")).tool_call("c", call_id="")
    received = await played(turn.tool_call("d"), "Hi", assistant("Yes?"), "Go")
    assert [(e.index, e.call_id) for e in only(ToolCallStart, received)] == [
        (0, "call_1_0"),
        (1, "raw"),
        (2, ""),
        (3, "call_1_3"),
    ]


async def test_arguments_can_come_in_chunks():
    received = await played(Turn().tool_call("t", {"a": 1}, chunk_size=3))
    assert [chunk.text for chunk in only(ToolCallChunk, received)] == ['{"a', '": ', "1}"]


@pytest.mark.parametrize(("raw", "unusable"), [("", False), ('{"a": ', True), ("[]", True)])
async def test_raw_arguments_are_judged_as_a_real_models_are(raw, unusable):
    (whole,) = only(ToolCallDelta, await played(Turn().tool_call("t", raw)))
    assert (whole.arguments, whole.problem is not None) == ({}, unusable)


@pytest.mark.parametrize("arguments", [{"a": 1}, '{"a": 1'])
async def test_a_cut_off_call_is_never_whole(arguments):
    assert (await played(Turn().tool_call("t", arguments, cut_off=True)))[1:] == [
        ToolCallChunk(0, '{"a": 1'),
        Completed(FinishReason.LENGTH),
    ]


async def test_an_early_call_holds_back_its_last_argument():
    gate = asyncio.Event()
    arguments = {"path": "a", "mode": 1, "content": "x"}
    _, task, received = await start(Turn().tool_call_early("write", arguments, until=gate))
    assert [param.name for param in only(ToolInputParam, received)] == ["path", "mode"]
    assert not only(ToolCallDelta, received)
    gate.set()
    await task
    assert only(ToolCallDelta, received) == [ToolCallDelta(0, "call_0_0", "write", arguments)]


@pytest.mark.parametrize("arguments", [{}, {"a": [1]}, {"a": {}, "b": ","}])
async def test_an_early_call_needs_no_gate(arguments):
    received = await played(Turn().tool_call_early("t", arguments, call_id="x"))
    assert only(ToolCallDelta, received) == [ToolCallDelta(0, "x", "t", arguments)]


async def test_an_explicit_finish_replaces_the_natural_one():
    turn = Turn().tool_call("t")
    assert (await played(turn.completed()))[-1] == Completed(FinishReason.TOOL_CALLS)
    received = await played(turn.completed(FinishReason.OTHER, detail="odd"))
    assert only(Completed, received) == [Completed(FinishReason.OTHER, detail="odd")]


async def test_a_turn_can_fail_at_open_or_after_its_content():
    failure = Error(ErrorInfo(ErrorKind.AUTH, "No."))
    assert await played(Turn().error(ErrorKind.AUTH, "No.")) == [failure]
    assert await played(Turn().text("a").error("auth", "No.")) == [TextDelta("a"), failure]
    assert await played(Turn().text("a").end_abruptly()) == [TextDelta("a")]


async def test_a_hanging_turn_stays_open_until_it_is_cancelled():
    client, task, received = await start(Turn().text("a").hang())
    assert (received, task.done(), client.open_streams) == ([TextDelta("a")], False, 1)
    task.cancel()
    await asyncio.wait([task])
    assert client.open_streams == 0


@pytest.mark.parametrize("gate", [lambda e: e, lambda e: e.wait(), lambda e: e.wait])
async def test_a_turn_waits_on_an_event_an_awaitable_or_an_async_function(gate):
    event = asyncio.Event()
    _, task, received = await start(Turn().text("a").wait(gate(event)).text("b"))
    assert received == [TextDelta("a")]
    event.set()
    await task
    assert received[1:] == [TextDelta("b"), Completed()]


async def test_a_plain_function_tells_how_far_the_stream_is():
    reached = asyncio.Event()
    await played(Turn().wait(reached.set))
    assert reached.is_set()


async def test_cancelling_the_stream_spares_the_future_that_it_waits_on():
    future = asyncio.get_running_loop().create_future()
    _, task, _ = await start(Turn().wait(future))
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert not future.done()


def test_mistakes_are_refused_at_once():
    with pytest.raises(InvalidInputError, match=r"Turn\(\).text"):
        Turn("Hello")
    with pytest.raises(InvalidInputError, match="chunk_size"):
        Turn().tool_call("t", chunk_size=0)


async def test_typed_output_is_scripted_as_a_value():
    @dataclass
    class City:
        name: str

    received = await played(Turn().json({"cities": [City("Tromsø")]}))
    assert only(TextDelta, received) == [TextDelta('{"cities":[{"name":"Tromsø"}]}')]
