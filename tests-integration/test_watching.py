"""Watching cannot influence."""

import logging

import pytest
from harness import Probe, calls

from runably_sdk import (
    InvalidInputError,
    Lagged,
    MessageUpdated,
    MockLlmClient,
    RunEnded,
    ToolCallChunk,
    ToolContext,
    ToolData,
    ToolProgress,
    ToolUpdated,
    Turn,
)


class Broken:
    def emit(self, event):
        raise RuntimeError("A broken watcher.")


class Collecting(list):
    emit = list.append


async def test_a_watcher_that_raises_is_logged_and_the_others_still_hear(rig, caplog):
    sink, later = Collecting(), []
    r = rig("Done.", sink=[Broken(), sink])
    r.sdk.subscribe(Broken().emit)
    r.sdk.subscribe(later.append)
    assert (await r.send()).text == "Done."
    assert sink == later == r.events
    assert len(caplog.records) == 2 * len(sink)
    assert {record.scope.conversation for record in caplog.records} == {r.conversation}


async def test_a_log_record_names_the_call_that_it_is_about(rig, caplog):
    caplog.set_level(logging.INFO, "runably")
    do = Probe("do", lambda *_: 1 / 0)
    await rig(calls("do"), "Done.", tools=[do]).send()
    [record], [ctx] = caplog.records, do.contexts
    assert record.name == "runably.tool"
    assert (record.scope.session, record.scope.run) == (ctx.session, ctx.run)
    assert record.scope.call == ctx.part


async def test_a_subscriber_hears_its_own_conversation_until_it_leaves(rig):
    r, heard = rig(model=MockLlmClient(default="Hi.")), []
    unsubscribe = r.sdk.subscribe(heard.append, r.conversation)
    await r.send()
    await r.sdk.send(r.session, "Elsewhere.")
    unsubscribe()
    await r.send()
    assert heard == r.events[: len(r.events) // 3]


async def test_an_async_subscriber_is_pointed_to_events(rig):
    async def listener(event):
        pass

    with pytest.raises(InvalidInputError, match="iterate over `events"):
        rig().sdk.subscribe(listener)


async def test_progress_arrives_from_any_thread_until_the_call_settles(rig):
    def blocking(ctx: ToolContext) -> None:
        ctx.progress("From a thread.")

    data = ToolData("percent", {"value": 50})
    first = Probe("first", lambda _, ctx: ctx.progress("Half.", data))
    late = Probe("late", lambda *_: first.contexts[0].progress("Too late."))
    r = rig(calls("first", "blocking", "late"), "Done.", tools=[first, blocking, late])
    await r.send()
    assert r.updates(ToolProgress) == [ToolProgress("Half.", data), ToolProgress("From a thread.")]


async def test_a_reader_that_falls_behind_gets_merged_deltas(rig):
    words = [f"{n} " for n in range(1000)]
    turn = Turn().text(*words).tool_call("do", {"text": "x" * 1000}, chunk_size=1)
    r = rig(turn, "Done.", tools=[Probe("do")])
    with r.sdk.events(r.conversation, buffer=100) as subscription:
        await r.send()
    events = [event async for event in subscription]
    assert len(events) <= 100
    assert "".join(e.delta.text for e in events if isinstance(e, MessageUpdated)) == "".join(
        [*words, "Done."]
    )
    updates = [event.update for event in events if isinstance(event, ToolUpdated)]
    chunks = [update.text for update in updates if isinstance(update, ToolCallChunk)]
    assert "".join(chunks).count("x") == 1001
    ordinary = [e for e in r.events if not isinstance(e, MessageUpdated | ToolUpdated)]
    assert [e for e in events if not isinstance(e, MessageUpdated | ToolUpdated)] == ordinary


async def test_a_reader_that_falls_far_behind_is_told_what_it_missed(rig):
    r = rig(*(calls(("do", {"n": n})) for n in range(20)), "Done.", tools=[Probe("do")])
    with r.sdk.events(buffer=20) as subscription:
        await r.send()
    lagged, *rest = [event async for event in subscription]
    assert lagged == Lagged(r.conversation, len(r.events) - len(rest))
    assert rest == r.events[-len(rest) :]
    assert isinstance(rest[-1], RunEnded)
