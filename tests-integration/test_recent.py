"""One more message does not load the history again, and is right whatever others have done."""

import asyncio
import gc
import sys
import weakref
from collections import Counter
from contextlib import aclosing

import pytest
from harness import Probe, calls
from strict_server import MODELS, StrictServer

from runably_sdk import Agent, ImagePart, MemoryStorage, MockLlmClient, RunablySDK, SqliteStorage


class Counting(SqliteStorage):
    read = 0

    async def read_entries(self, *where, **how):
        entries = await super().read_entries(*where, **how)
        self.read += len(entries)
        return entries


@pytest.fixture
async def stores(tmp_path):
    """Two processes' handles on one file."""
    both = Counting(tmp_path / "chat.db"), Counting(tmp_path / "chat.db")
    yield both
    for store in both:
        await store.aclose()


async def say(store, text, conversation="chat"):
    """What the model was sent before it."""
    model = MockLlmClient(default="Yes.")
    await Agent(model, storage=store, conversation=conversation).prompt(text)
    return [message.text for message in model.received[0].messages[:-1:2]]


async def test_a_fresh_agent_reads_only_what_another_process_has_added(stores):
    ours, theirs = stores
    for number in range(20):
        await say(ours, f"Mine {number}.")
    ours.read = 0
    assert len(await say(ours, "More.")) == 20
    assert ours.read == 2
    await say(theirs, "Theirs.")
    assert (await say(ours, "Again."))[-2:] == ["More.", "Theirs."]


async def test_a_conversation_that_was_deleted_and_made_again_elsewhere_is_read_afresh(stores):
    ours, theirs = stores
    await say(ours, "Secret.")
    await RunablySDK.builder().with_storage(theirs).build().delete_conversation("chat")
    await say(theirs, "Public.")
    assert await say(ours, "What came before?") == ["Public."]


@pytest.mark.parametrize("model", MODELS)
async def test_no_function_is_called_for_each_earlier_message(model):
    async def chat(exchanges):
        for _ in range(exchanges):
            server.replies = [{"text": "Yes."}]
            access = {"base_url": server.url, "api_key": "a-key"}
            await Agent(model, storage=store, conversation="chat", **access).prompt("And?")

    def count(frame, event, _):
        called[frame.f_code] += event == "call" and "runably_" in frame.f_code.co_filename

    store, called = MemoryStorage(), Counter()
    with StrictServer() as server:
        await chat(60)
        sys.setprofile(count)
        try:
            await chat(1)
        finally:
            sys.setprofile(None)
    assert 0 < max(called.values()) < 60, called.most_common(3)


async def test_what_is_kept_is_bounded(stores, monkeypatch):
    monkeypatch.setattr("runably_engine._recent._MOST_BYTES", 50_000)
    ours, _ = stores
    await say(ours, "One.")
    model = MockLlmClient.from_turns(calls("look"), "Seen.")
    await Agent(model, tools=[Probe("look")], storage=ours).prompt(
        ["See.", ImagePart("image/png", bytes(24_000))]
    )
    ours.read = 0
    assert await say(ours, "Two.") == ["One."]
    assert ours.read > 2


async def test_a_message_asks_the_store_few_questions(stores, monkeypatch):
    """Each is a thread's hop on SQLite, and a round trip on PostgreSQL."""

    def counted(method):
        def call(*arguments, **options):
            asked.append(method.__name__)
            return method(*arguments, **options)

        return call

    (ours, _), asked = stores, []
    await say(ours, "One.")
    for name in dir(ours):
        if name.startswith(("get_", "read_", "list_", "put_", "update_")):
            monkeypatch.setattr(ours, name, counted(getattr(ours, name)))
    await say(ours, "Two.")
    assert Counter(asked) == {
        "get_conversation": 1,
        "get_session": 1,
        "read_entries": 2,
        "get_record": 1,
        "list_queued": 2,
    }


async def test_a_reconnect_with_a_current_cursor_reads_only_the_last_exchange(stores):
    async def reconnect():
        cursor, theirs.read = (await sdk.state("chat", last=1)).messages[-1].id, 0
        async with aclosing(sdk.watch("chat", after=cursor)) as watch:
            assert (await anext(watch)).messages == ()
        return theirs.read

    ours, theirs = stores
    sdk = RunablySDK.builder().with_storage(theirs).build()
    await say(ours, "One.")
    await say(ours, "Two.")
    when_short = await reconnect()
    for _ in range(10):
        await say(ours, "More.")
    assert await reconnect() == when_short


async def test_an_agent_that_is_dropped_is_freed_without_the_collector():
    async with Agent(MockLlmClient(default="Yes.")) as agent:
        await agent.prompt("Hello.")
    store = weakref.ref(agent._runtime.storage)
    await asyncio.sleep(0)
    gc.disable()
    try:
        del agent
        assert store() is None
    finally:
        gc.enable()
