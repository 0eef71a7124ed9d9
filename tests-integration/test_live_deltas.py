"""A reply streams to a watcher in another runtime, which shares only the store."""

import asyncio
from contextlib import aclosing, asynccontextmanager
from types import SimpleNamespace

import pytest
from harness import Probe, allow_all, calls, settle, until

from runably_sdk import (
    Custom,
    ErrorKind,
    MemoryStorage,
    MessageUpdated,
    NoHooks,
    PostgresStorage,
    ReasoningDelta,
    RemoteRuns,
    RunEnded,
    Snapshot,
    SqliteStorage,
    StorageError,
    TextDelta,
    TextWithdrawn,
    ToolEnded,
    Turn,
)


class Spy(MemoryStorage):
    def __init__(self):
        super().__init__()
        self.batches, self.read, self.fails, self.refused = [], [], (), 0

    async def put_record(self, namespace, key, value, *, expected):
        if namespace in self.fails:
            self.refused += 1
            raise StorageError("The disk is full.")
        if namespace == "drafts":
            self.batches.append(value)
        return await super().put_record(namespace, key, value, expected=expected)

    async def read_entries(self, conversation, after=0, limit=None):
        entries = await super().read_entries(conversation, after, limit)
        self.read += entries
        return entries


class Seen(list):
    def text(self, kind=TextDelta):
        text = ""
        for event in self:
            if isinstance(event, MessageUpdated) and isinstance(event.delta, kind):
                text += event.delta.text
            elif isinstance(event, TextWithdrawn) and kind is TextDelta:
                assert text.endswith(event.text)
                text = text.removesuffix(event.text)
        return text

    def shows(self, text, kind=TextDelta):
        return lambda: until(lambda: self.text(kind) == text)

    def of(self, kind):
        return [event for event in self if isinstance(event, kind)]


@asynccontextmanager
async def watching(sdk, conversation, seen, after=None):
    """To the end of the next run."""

    async def follow():
        async with aclosing(sdk.watch(conversation, after=after)) as watch:
            async for item in watch:
                seen.append(item)
                if isinstance(item, RunEnded):
                    return

    task = asyncio.create_task(follow())
    await until(lambda: seen or task.done())
    yield
    await task


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def open_store(request, tmp_path):
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_url")
        return lambda: PostgresStorage(url)
    memory = MemoryStorage()
    return lambda: memory if request.param == "memory" else SqliteStorage(tmp_path / "db")


async def test_each_piece_arrives_while_the_model_still_writes(rig, open_store):
    seen = Seen()
    first = Turn().reasoning("Hm").wait(seen.shows("Hm", ReasoningDelta)).reasoning("m.")
    first = first.text("Let ").wait(seen.shows("Let ")).text("me 😀").wait(seen.shows("Let me 😀"))
    first = first.tool_call("do").text(" and").wait(seen.shows("Let me 😀 and")).text(" see.")
    last = Turn().text(" Done").wait(seen.shows("Let me 😀 and see. Done")).text(".")
    store = open_store()
    r = rig("Hi.", first, last, tools=[Probe("do")], storage=store)
    await r.send()
    async with watching(rig(storage=open_store()).sdk, r.conversation, seen):
        assert (await r.send()).text == " Done."
    assert (seen.text(), seen.text(ReasoningDelta)) == ("Let me 😀 and see. Done.", "Hmm.")
    assert not seen.of(TextWithdrawn)
    assert not await store.list_records("drafts")


async def test_each_watcher_that_comes_late_gets_the_reply_from_its_start(rig, monkeypatch):
    monkeypatch.setattr("runably_runner._drafts._REPEATED_BATCHES", 1)
    store, early, late = Spy(), Seen(), Seen()
    turn = Turn().text("a").wait(early.shows("a")).text("b").wait(late.shows("ab")).text("c")
    r = rig(turn, storage=store)
    run = await r.sdk.start(await r.sdk.create_session(), "Go.")
    other = rig(storage=store).sdk
    async with watching(other, run.conversation, early):
        await early.shows("ab")()
        async with watching(other, run.conversation, late):
            pass
    assert early.text() == late.text() == "abc"


async def test_a_void_reply_is_withdrawn(rig):
    store, seen = Spy(), Seen()
    void = Turn().text("Gar").wait(seen.shows("Gar")).text("bled").error(ErrorKind.BAD_GENERATION)
    r = rig("Hi.", void, storage=store, config={"max_retries": 0})
    await r.send()
    async with watching(rig(storage=store).sdk, r.conversation, seen):
        await r.send()
    assert (seen.text(), [each.text for each in seen.of(TextWithdrawn)]) == ("", ["Gar"])


@pytest.mark.parametrize("namespace", ["drafts", "stops"])
async def test_what_cannot_be_passed_on_comes_from_the_journal(rig, namespace):
    store, seen = Spy(), Seen()
    store.fails = (namespace,)
    r = rig(
        "Hi.", Turn().text("a").wait(lambda: until(lambda: store.refused)).text("b"), storage=store
    )
    await r.send()
    async with watching(rig(storage=store).sdk, r.conversation, seen):
        assert (await r.send()).text == "ab"
    assert [event.delta.text for event in seen.of(MessageUpdated)] == ["ab"]


async def test_what_a_guardrail_holds_back_is_never_written(rig):
    class Mask(NoHooks):
        async def on_reply(self, state):
            await a_batch_later()
            state.text = state.text.replace("4111", "****")

    async def a_batch_later():
        await until(lambda: any("DraftWriter" in repr(task) for task in asyncio.all_tasks()))
        await asyncio.sleep(0.05)

    store, seen = Spy(), Seen()
    r = rig(Turn().text("Card 4111").wait(a_batch_later).text("."), storage=store, hooks=Mask())
    run = await r.sdk.start(await r.sdk.create_session(), "Go.")
    async with watching(rig(storage=store).sdk, run.conversation, seen):
        pass
    assert (seen.text(), "4111" in repr([*seen, *store.batches])) == ("Card ****.", False)


async def test_a_run_that_only_its_own_process_watches_writes_no_draft(rig):
    store, seen = Spy(), Seen()
    r = rig("Hi.", Turn().text("a").wait(seen.shows("a")).wait(settle).text("b"), storage=store)
    await r.send()
    async with watching(r.sdk, r.conversation, seen):
        await r.send()
    assert not store.batches
    assert not await store.list_records("stops")


async def test_drafts_stop_once_nobody_asks_and_go_on_while_somebody_does(rig, monkeypatch):
    store, seen, gate = Spy(), Seen(), asyncio.Event()
    monkeypatch.setattr("runably_runner._drafts._ASK_EVERY", 0.01)
    turn = Turn().text("a").wait(gate).text("b").wait(seen.shows("ab")).text("c")
    r = rig(turn, storage=store)
    run = await r.sdk.start(await r.sdk.create_session(), "Go.")
    other = rig(storage=store).sdk
    async with aclosing(other.watch(run.conversation)) as watch:
        while not isinstance(await anext(watch), MessageUpdated):
            pass
    monkeypatch.setattr("runably_runner._drafts._ASK_LASTS", 0)
    await until(lambda: not any("DraftWriter" in repr(task) for task in asyncio.all_tasks()))
    gate.set()
    await settle()
    assert not any(b'"ab"' in batch or b'"b"' in batch for batch in store.batches)
    monkeypatch.setattr("runably_runner._drafts._ASK_LASTS", 60)
    async with watching(other, run.conversation, seen):
        pass
    assert seen.text() == "abc"


@pytest.mark.parametrize("taken_over_here", [False, True])
async def test_text_of_a_driver_that_died_is_withdrawn(rig, taken_over_here):
    store, seen = Spy(), Seen()
    dying = rig(Turn().text("Half").hang(), storage=store)
    run = await dying.sdk.start(await dying.sdk.create_session(), "Go.")
    run_of = SimpleNamespace(conversation=run.conversation, session=None)
    watcher, other = rig("Whole.", storage=store), rig("Whole.", storage=store)
    async with watching(watcher.sdk, run.conversation, seen):
        await seen.shows("Half")()
        leased = dying.sdk._runtime.services.engine.leased[run.conversation]
        await store.release_lease(leased._lease)
        await (watcher if taken_over_here else other).take_over(run_of).resume()
    assert (seen.text(), [each.text for each in seen.of(TextWithdrawn)]) == ("Whole.", ["Half"])


async def test_a_reconnect_reads_no_earlier_exchange(rig):
    store, seen, do = Spy(), Seen(), Probe("do", resource=Custom("do"))
    r = rig(*["Old."] * 20, calls("do"), calls("do"), "New.", tools=[do], storage=store)
    for _ in range(21):
        await r.send()
    await r.resume(allow_all(await r.state()))
    messages = (await r.state()).messages
    other, store.read = rig(storage=store).sdk, []
    async with watching(other, r.conversation, seen, after=messages[-2].id):
        assert len(store.read) < 60 < len(await MemoryStorage.read_entries(store, r.conversation))
        result = await r.resume(allow_all(await r.state()))
    assert seen.of(Snapshot)[0].messages == messages[-1:]
    assert (len(seen.of(ToolEnded)), seen[-1].result) == (1, result)

    store.read = []
    async with aclosing(other.watch(r.conversation, after=messages[-4].id)) as watch:
        assert len((await anext(watch)).messages) == 4
    assert repr(store.read).count("Old.") == 1


async def test_the_text_of_a_run_that_a_worker_drives_streams_to_its_caller(rig, open_store):
    pieces = []
    turn = Turn().text("One").wait(lambda: until(lambda: pieces)).text(" two.")
    worker, caller = rig(turn, storage=open_store()).sdk, rig(storage=open_store()).sdk
    async with asyncio.TaskGroup() as steps:

        async def wake(root, session):
            steps.create_task(worker.relay.advance(root, root=root))

        run = await RemoteRuns(caller, wake).start(await caller.create_session(), "Go.")
        async for piece in run.text():
            pieces.append(piece)
    assert pieces == ["One", " two."]
