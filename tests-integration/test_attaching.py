"""A UI that starts a run, goes away and comes back."""

import asyncio
from contextlib import aclosing

import pytest
from harness import Probe, allow_all, calls, until

from runably_sdk import (
    AbortReason,
    AgentTool,
    BusyError,
    ConversationStatus,
    Custom,
    ErrorKind,
    ExitReason,
    MemoryStorage,
    MessageEnded,
    MessageStarted,
    MessageUpdated,
    MockLlmClient,
    NotFoundError,
    RunEnded,
    RunStarted,
    Snapshot,
    SqliteStorage,
    TextDelta,
    ToolEnded,
    Turn,
    Usage,
    WaitAnswered,
    WaitOpened,
)


class Screen:
    """Builds a conversation from a watch, and fails on anything that is out of place."""

    def __init__(self):
        self.texts, self.results, self.items = {}, [], []

    async def follow(self, watch, runs=1):
        async with aclosing(watch):
            async for item in watch:
                self.show(item)
                if len(self.seen(RunEnded)) == runs:
                    return

    def show(self, item):
        self.items.append(item)
        match item:
            case Snapshot(messages=messages):
                self.texts = {message.id: message.text for message in messages}
                self.results = [c.result for m in messages for c in m.calls if c.result]
            case MessageStarted(message=message):
                assert message not in self.texts
                self.texts[message] = ""
            case MessageUpdated(message=message, delta=TextDelta(text)):
                self.texts[message] += text
            case MessageEnded(message=message) if message.finish is None:
                self.texts[message.id] += message.text
            case ToolEnded(result=result):
                self.results.append(result)

    def seen(self, kind):
        return [item for item in self.items if isinstance(item, kind)]

    async def check_against(self, r):
        assert self.texts == {message.id: message.text for message in (await r.state()).messages}
        assert self.results == await r.results()


async def test_a_started_run_outlives_whoever_started_it(rig):
    gate = asyncio.Event()
    r = rig(Turn().wait(gate).text("Done."))
    session = await r.sdk.create_session()
    started = await r.sdk.start(session, "Go.")
    with pytest.raises(BusyError):
        await r.sdk.start(session, "Again.", conversation=started.conversation)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(started.result(), 0.001)
    gate.set()
    assert (await started.result()).text == "Done."


async def test_a_run_has_started_only_once_its_prompt_is_stored(rig, tmp_path):
    r = rig(Turn().hang(), storage=SqliteStorage(tmp_path / "db"))
    started = await r.sdk.start(await r.sdk.create_session(), "Go.")
    reader = rig(storage=SqliteStorage(tmp_path / "db"))
    assert (await reader.sdk.state(started.conversation)).messages[0].text == "Go."


async def test_closing_the_sdk_ends_what_it_started(rig):
    r = rig(Turn().hang())
    async with r.sdk:
        started = await r.sdk.start(await r.sdk.create_session(), "Go.")
    assert (await started.result()).exit is ExitReason.INTERRUPTED


@pytest.mark.parametrize("elsewhere", [False, True])
@pytest.mark.parametrize("ticks", range(0, 60, 3))
async def test_attaching_at_any_moment_leaves_no_gap_and_no_repeat(rig, ticks, elsewhere):
    def tick():
        return asyncio.sleep(0)

    first = Turn().reasoning("Hm.").text("a").wait(tick).text("b").tool_call("do").wait(tick)
    last = Turn().text("c").wait(tick).text("d").wait(lambda: attached.wait())
    storage, attached, screen = MemoryStorage(), asyncio.Event(), Screen()
    r = rig("Hi.", first.tool_call("do"), first, last, tools=[Probe("do")], storage=storage)
    watcher = rig(storage=storage) if elsewhere else r
    await r.send("Hello.")
    running = r.start()
    for _ in range(ticks):
        await tick()
    watching = asyncio.create_task(screen.follow(watcher.sdk.watch(r.conversation)))
    await until(lambda: screen.items)
    attached.set()
    await asyncio.gather(running, watching)
    await screen.check_against(r)


async def test_a_watch_follows_a_conversation_from_process_to_process(rig):
    storage, screen, do = MemoryStorage(), Screen(), Probe("do", resource=Custom("do"))
    here = rig("Hi.", calls("do"), "Four.", tools=[do], storage=storage)
    await here.send()
    turns = calls("do").usage(Usage(1, 2)), Turn().text("Thr").error(ErrorKind.AUTH)
    there = rig(*turns, tools=[do], storage=storage).take_over(here)
    here.take_over(there)
    watching = asyncio.create_task(screen.follow(here.sdk.watch(here.conversation), runs=4))
    await until(lambda: screen.items)
    run = await there.resume(allow_all(await here.send()))
    ended = [run, await there.resume(allow_all(run)), await here.send()]
    await watching
    await screen.check_against(here)
    told = [event.result for event in screen.seen(RunEnded)[1:]]
    assert [(t.exit, t.usage, t.waits) for t in told] == [(e.exit, e.usage, e.waits) for e in ended]
    assert len(screen.seen(WaitOpened)) == len(screen.seen(WaitAnswered)) == 2


async def test_a_watch_leaves_out_subagents(rig):
    task = {"agent": "advisor", "prompt": "Advise."}
    r, screen = (
        rig("Hi.", calls(("agent", task)), "Advice.", "Done.", tools=[AgentTool()]),
        Screen(),
    )
    await r.send()
    watching = asyncio.create_task(screen.follow(r.sdk.watch(r.conversation)))
    await until(lambda: screen.items)
    await asyncio.gather(r.send(), watching)
    await screen.check_against(r)


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_a_watch_shows_a_subagents_approval_and_one_run_for_each_call(rig, elsewhere):
    storage, screen = MemoryStorage(), Screen()
    turns = "Hi.", calls(("agent", {"agent": "general", "prompt": "Do."})), calls("do"), "A.", "B."
    r = rig(*turns, tools=[AgentTool(), Probe("do", resource=Custom("do"))], storage=storage)
    watcher = (rig(storage=storage) if elsewhere else r).sdk
    await r.send()
    watching = asyncio.create_task(screen.follow(watcher.watch(r.conversation), runs=2))
    await until(lambda: screen.items)
    paused = await r.send()
    async with aclosing(watcher.watch(r.conversation)) as late:
        assert (await anext(late)).waits == paused.waits
    await r.resume(allow_all(paused))
    await watching
    await screen.check_against(r)
    assert [event.result.waits for event in screen.seen(RunEnded)] == [paused.waits, ()]
    assert tuple(event.wait for event in screen.seen(WaitOpened)) == paused.waits
    assert len(screen.seen(RunStarted)) == 2


async def test_a_cursor_leaves_out_only_what_can_no_longer_change(rig):
    async def snapshot(after=None):
        async with aclosing(r.sdk.watch(r.conversation, after=after)) as watch:
            return await anext(watch)

    r = rig(calls("do"), "Done.", tools=[Probe("do", resource=Custom("do"))])
    paused = await r.send()
    before = await snapshot()
    assert (before.cursor, before.waits) == (before.messages[0].id, paused.waits)
    await r.resume(allow_all(paused))
    assert (await snapshot(before.cursor)).messages == (await r.state()).messages[1:]
    with pytest.raises(NotFoundError, match="message"):
        await snapshot("msg_unknown")


async def test_a_watcher_that_falls_too_far_behind_gets_a_new_snapshot(rig):
    chatty = Probe("chatty", lambda _, ctx: [ctx.progress("More.") for _ in range(5000)] and None)
    r, screen = rig("Hi.", calls("chatty"), "Done.", tools=[chatty]), Screen()
    await r.send()
    async with aclosing(r.sdk.watch(r.conversation)) as watch:
        await anext(watch)
        await r.send()
        screen.show(await anext(watch))
    await screen.check_against(r)


async def test_a_fork_goes_its_own_way(rig):
    r = rig(model=MockLlmClient(default="Yes."))
    await r.send("a", key="k")
    await r.send("b")
    messages = (await r.state()).messages
    fork = await r.sdk.fork(r.conversation, messages[1].id)
    assert (await r.sdk.state(fork.id)).status is ConversationStatus.IDLE
    await r.sdk.send(r.session, "c", conversation=fork.id, key="k")
    assert [message.text for message in r.model.received[-1].messages] == ["a", "Yes.", "c"]
    assert (await r.state()).messages == messages
    asked_again = await r.sdk.fork(r.conversation, messages[2].id)
    assert (await r.sdk.resume(asked_again.id)).text == "Yes."
    assert (await r.sdk.rename_conversation(fork.id, "Mine")).name == "Mine"
    with pytest.raises(NotFoundError, match="message"):
        await r.sdk.fork(r.conversation, "msg_unknown")


async def test_a_call_that_waits_stays_with_the_original(rig):
    do = Probe("do", resource=Custom("do"))
    r = rig(Turn().text("First.").tool_call("do", call_id="x"), "Forked.", tools=[do])
    paused = await r.send()
    fork = await r.sdk.fork(r.conversation)
    assert (await r.sdk.resume(fork.id)).text == "Forked."
    assert r.model.received[-1].messages[1].calls[0].result.reason is AbortReason.NEVER_STARTED
    assert (do.invocations, tuple(await r.sdk.waits())) == ([], paused.waits)
