"""`sdk.compact`, and what comes after it."""

import asyncio

from harness import Probe, calls, forever, until

from runably_sdk import (
    CompactionStarted,
    ErrorKind,
    ExitReason,
    FilePart,
    MemoryStorage,
    RunEnded,
    StorageError,
    ToolSuccess,
    Turn,
    Usage,
)

LONG = "A long answer. " * 400


class Silent:
    async def stream(self, request):
        yield await forever()


class Breakable(MemoryStorage):
    broken = False

    async def append(self, *arguments, **options):
        if self.broken:
            raise StorageError("The disk is full.")
        await super().append(*arguments, **options)


async def talked(rig, **ports):
    r = rig(*[LONG] * 6, "The summary.", "Done.", **ports)
    for _ in range(6):
        await r.send()
    return r


async def test_the_last_answer_is_reported_whole_after_the_models_copy_was_cut(rig):
    r = rig(LONG, "Next.")
    await r.send(key="once")
    assert (await r.sdk.compact(r.conversation)).exit is ExitReason.COMPLETED
    assert (await r.resume()).text == LONG
    assert (await r.send(key="once")).text == LONG
    assert (await r.send()).text == "Next."
    assert len(r.model.received[-1].messages[1].text) < len(LONG)
    assert (await r.resume()).text == "Next."


async def test_a_compaction_that_cannot_be_stored_ends_with_that_error(rig):
    r = await talked(rig, storage=(store := Breakable()))
    store.broken = True
    result = await r.sdk.compact(r.conversation)
    assert (result.exit, result.error.kind) == (ExitReason.ERROR, ErrorKind.STORAGE)
    assert r.seen(RunEnded)[-1].result == result


async def test_a_compaction_that_raises_ends_with_an_error(rig, monkeypatch):
    r = await talked(rig)
    monkeypatch.setattr("runably_compaction._plugin.Plan", None)
    result = await r.sdk.compact(r.conversation)
    assert (result.exit, result.error.kind) == (ExitReason.ERROR, ErrorKind.INTERNAL)
    assert not await r.sdk.unfinished()


async def test_a_compaction_keeps_to_the_deadline(rig):
    r = await talked(rig, config={"total_deadline": 5})
    compacting = asyncio.create_task(r.sdk.compact(r.conversation, model=Silent()))
    await until(lambda: r.seen(CompactionStarted))
    r.clock.advance(5)
    await until(compacting.done)
    assert compacting.result().exit is ExitReason.TIMEOUT
    assert not await r.sdk.unfinished()


async def test_a_watcher_follows_a_compaction_into_the_next_run(rig):
    r = await talked(rig)
    watch = r.sdk.watch(r.conversation)
    await anext(watch)
    before = len(r.events)
    await r.sdk.compact(r.conversation)
    fork = await r.sdk.fork(r.conversation)
    await r.send()
    assert [await anext(watch) for _ in r.events[before:]] == r.events[before:]
    await watch.aclose()
    assert len((await r.sdk.state(fork.id)).messages) == 12


async def test_what_the_last_run_spent_does_not_count_against_a_compaction(rig):
    reply = Turn().text(LONG).completed(usage=Usage(5000, 10))
    r = rig(*[LONG] * 5, reply, "The summary.", config={"token_budget": 1000})
    for _ in range(6):
        await r.send()
    assert (await r.sdk.compact(r.conversation)).exit is ExitReason.COMPLETED
    assert r.model.call_count == 7


async def test_a_small_file_stays_whole_in_a_result_that_is_cut(rig):
    note = FilePart("note.txt", "text/plain", b"Call back.")
    look = Probe("look", lambda *_: ToolSuccess(LONG, attachments=(note,)))
    r = rig(calls("look"), "Read.", "Next.", tools=[look])
    await r.send()
    await r.sdk.compact(r.conversation)
    await r.send()
    result = r.model.received[-1].messages[1].calls[0].result
    assert (len(result.text) < len(LONG), result.attachments) == (True, (note,))
