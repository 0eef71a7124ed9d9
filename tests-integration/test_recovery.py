"""Crashes, failing stores, leases and repeated sends."""

import asyncio

import pytest
from harness import Probe, allow_all, calls, forever, settle, until

from runably_sdk import (
    AbortReason,
    Answer,
    BusyError,
    CallSettled,
    CallStarted,
    ConversationStatus,
    Custom,
    ErrorKind,
    ExitReason,
    InvalidInputError,
    MemoryStorage,
    MessageAdded,
    MockLlmClient,
    Remember,
    ReplyFinished,
    Request,
    RunablySDK,
    RunClosed,
    RunOpened,
    StorageError,
    Turn,
    WaitOpened,
)


class FaultyStorage(MemoryStorage):
    """Stores entries up to the first of kind `dies_at`, as a process killed there would have."""

    def __init__(self, dies_at=None, error=None):
        super().__init__()
        self.dies_at = dies_at
        self.error = error or StorageError("The disk is full.")
        self.lease = None

    async def acquire_lease(self, conversation, ttl):
        self.lease = await super().acquire_lease(conversation, ttl)
        return self.lease

    async def append(self, lease, entries, **standing):
        kinds = [type(entry) for entry in entries]
        if self.dies_at not in kinds:
            return await super().append(lease, entries, **standing)
        kept = entries[: kinds.index(self.dies_at)]
        await super().append(lease, kept, status=ConversationStatus.UNFINISHED)
        self.dies_at = None
        raise self.error


async def test_the_started_mark_is_stored_before_the_effect(rig):
    async def look_in_the_store(*_):
        seen.extend((await r.state()).messages)

    seen = []
    turn = Turn().text("First this.").tool_call("do")
    r = rig(turn, "Done.", tools=[Probe("do", look_in_the_store)])
    await r.send()
    assert [message.text for message in seen] == ["Go.", "First this."]
    assert seen[1].calls[0].started


@pytest.mark.parametrize("error", [None, OSError("unplugged")])
async def test_a_store_that_fails_ends_the_run_before_the_effect(rig, error):
    do = Probe("do")
    run = await rig(calls("do", "do"), tools=[do], storage=FaultyStorage(CallStarted, error)).send()
    assert (run.exit, run.error.kind, do.invocations) == (ExitReason.ERROR, ErrorKind.STORAGE, [])


async def test_an_exit_that_was_not_stored_is_not_reported(rig):
    r = rig("Done.", storage=FaultyStorage(RunClosed))
    assert (await r.send()).error.kind is ErrorKind.STORAGE
    assert (await r.resume()).text == "Done."
    assert r.model.call_count == 1


async def crashed_after_an_effect(rig, *turns, **options):
    storage, do = FaultyStorage(CallSettled), Probe("do")
    first = rig(calls(("do", {"a": 1, "b": 2})).hang(), tools=[do], storage=storage, **options)
    await first.send()
    return rig(*turns, tools=[do], storage=storage).take_over(first), do


@pytest.mark.parametrize("carry_on", ["resume", "send"])
async def test_a_call_that_started_before_a_crash_is_never_run_again(rig, carry_on):
    r, do = await crashed_after_an_effect(rig, "I will check.")
    assert [each.id for each in await r.sdk.unfinished()] == [r.conversation]
    assert (await getattr(r, carry_on)()).text == "I will check."
    assert (await r.results())[0].reason is AbortReason.OUTCOME_UNKNOWN
    assert len(do.invocations) == 1
    assert not await r.sdk.unfinished()


async def test_a_repeat_of_an_unknown_outcome_asks_and_keeps_the_key(rig):
    repeat = calls(("do", {"b": 2, "a": 1}))
    r, do = await crashed_after_an_effect(rig, repeat, repeat, repeat, "Done.")
    [wait] = (await r.resume()).waits
    assert "may do it twice" in wait.request.reason
    run = await r.resume([Answer.deny(wait.id)])
    assert (await r.resume(allow_all(run))).text == "Done."
    original, repeated, afresh = (ctx.idempotency_key for ctx in do.contexts)
    assert original == repeated != afresh


@pytest.mark.parametrize(
    ("again", "asks"),
    [
        ({"cents": "84"}, True),
        ({"cents": 84.0}, True),
        ({"cents": 84, "currency": "EUR"}, True),
        ({"cents": 84, "note": None}, True),
        ({"cents": 84, "currency": "USD"}, False),
        ({"cents": "many"}, False),
    ],
)
async def test_a_repeat_is_known_however_its_arguments_are_spelt(rig, again, asks):
    def pay(cents: int, currency: str = "EUR", note: str | None = None) -> None:
        """Pay."""

    storage = FaultyStorage(CallSettled)
    first = rig(calls(("pay", {"cents": 84})).hang(), tools=[pay], storage=storage)
    await first.send()
    r = rig(calls(("pay", again)), "Done.", tools=[pay], storage=storage).take_over(first)
    assert bool((await r.resume()).waits) is asks


async def test_in_bypass_mode_the_repeat_runs_with_the_same_key(rig):
    repeat = calls(("do", {"a": 1, "b": 2}))
    r, do = await crashed_after_an_effect(rig, repeat, "Done.", session={"mode": "bypass"})
    assert (await r.resume()).text == "Done."
    assert do.contexts[0].idempotency_key == do.contexts[1].idempotency_key


async def test_doubt_outlasts_a_repeat_that_was_itself_cut_short(rig):
    repeat = calls(("do", {"a": 1, "b": 2}))
    r, do = await crashed_after_an_effect(rig, repeat, repeat)
    do.action = lambda _, ctx: ctx.cancellation.cancel() or forever()
    assert (await r.resume(allow_all(await r.resume()))).waits
    assert len(do.invocations) == 2


async def test_a_call_that_a_person_changed_is_in_doubt_as_it_really_ran(rig):
    storage, do = FaultyStorage(CallSettled), Probe("do", resource=Custom("do"))
    first = rig(calls("do"), tools=[do], storage=storage)
    [wait] = (await first.send()).waits
    await first.resume([Answer.allow(wait.id, arguments={"n": 2}, remember=Remember.SESSION)])
    r = rig(calls(("do", {"n": 2})), tools=[do], storage=storage).take_over(first)
    assert "twice" in (await r.resume()).waits[0].request.reason
    assert 'arguments to {"n":2}' in (await r.results())[0].text


async def test_a_store_that_fails_in_a_permission_check_loses_no_answer(rig):
    class Unreadable(MemoryStorage):
        failing = False

        async def list_records(self, namespace, *more, **options):
            if self.failing and "permission" in namespace:
                raise StorageError("Unreadable.")
            return await super().list_records(namespace, *more, **options)

    storage, do = Unreadable(), Probe("do", resource=Custom("do"))
    first = rig(calls("do"), tools=[do], storage=storage)
    paused = await first.send()
    storage.failing = True
    assert (await first.resume(allow_all(paused))).error.kind is ErrorKind.STORAGE
    storage.failing = False
    await rig("Done.", tools=[do], storage=storage).take_over(first).resume()
    assert len(do.invocations) == 1


async def test_a_read_that_a_crash_cut_short_just_runs_again(rig):
    storage, look = FaultyStorage(ReplyFinished), Probe("look", read_only=True)
    first = rig(calls("look"), tools=[look], storage=storage)
    await first.send()
    r = rig("Done.", tools=[look], storage=storage).take_over(first)
    await r.resume()
    assert (await r.results())[0].text == "look done"


@pytest.mark.parametrize("carry_on", ["resume", "send"])
async def test_a_crash_just_after_the_claim_loses_no_answer(rig, carry_on):
    storage, do = FaultyStorage(), Probe("do", resource=Custom("do"))
    first = rig(calls("do"), tools=[do], storage=storage)
    [wait] = (await first.send()).waits
    storage.dies_at = RunOpened
    await first.resume([Answer.allow(wait.id, remember=Remember.SESSION)])
    assert do.invocations == []
    r = rig("Done.", tools=[do], storage=storage).take_over(first)
    assert (await getattr(r, carry_on)()).text == "Done."
    assert len(do.invocations) == 1


async def test_a_prompt_that_was_never_stored_overtakes_nothing(rig):
    storage, model = (
        FaultyStorage(),
        MockLlmClient.from_turns(Turn().error(ErrorKind.AUTH), default="Hi."),
    )
    first = rig(model=model, storage=storage)
    await first.send("a", key="k")
    storage.dies_at = MessageAdded
    await first.send("b")
    r = rig(model=model, storage=storage).take_over(first)
    assert (await r.send("a", key="k")).text == "Hi."


async def test_a_wait_whose_run_died_is_announced_by_the_next(rig):
    storage, do = FaultyStorage(RunClosed), Probe("do", resource=Custom("do"))
    first = rig(calls("do"), tools=[do], storage=storage)
    await first.send()
    r = rig(tools=[do], storage=storage).take_over(first)
    [wait] = (await r.resume()).waits
    assert [event.wait for event in first.seen(WaitOpened) + r.seen(WaitOpened)] == [wait]


async def test_a_conversation_whose_prompt_was_never_stored_says_so(rig):
    r = rig(model=MockLlmClient(default="Hi."), storage=FaultyStorage(Request))
    await r.send()
    with pytest.raises(InvalidInputError, match="no message yet"):
        await r.resume()


async def test_a_second_driver_is_told_that_it_is_busy(rig):
    storage = MemoryStorage()
    first = rig(Turn().hang(), storage=storage)
    running = first.start()
    await until(lambda: first.model.open_streams)
    second = rig(storage=storage).take_over(first)
    for attempt in (second.send, second.resume, first.send):
        with pytest.raises(BusyError, match="is running"):
            await attempt()
    assert (await second.state()).status is ConversationStatus.RUNNING
    await first.sdk.close()
    assert (await running).exit is ExitReason.INTERRUPTED


class Leases(FaultyStorage):
    renewals = 0

    async def renew_lease(self, lease, ttl):
        self.renewals += 1
        if self.renewals == 1:
            raise StorageError("A hiccup.")
        await super().renew_lease(lease, ttl)


async def test_a_lease_is_renewed_until_it_is_lost():
    storage, slow = Leases(), Probe("slow", forever)
    sdk = RunablySDK.builder().with_storage(storage, lease_ttl=0.01).with_toolsets([slow]).build()
    model = MockLlmClient.from_turns(calls("slow"))
    running = asyncio.create_task(sdk.send(await sdk.create_session(), "Go.", model=model))
    await until(lambda: storage.renewals > 3 and slow.invocations)
    await storage.release_lease(storage.lease)
    run = await running
    assert run.error.kind is ErrorKind.STORAGE
    assert "no longer holds" in run.error.message
    assert (await sdk.state(run.conversation)).messages[1].calls[0].result is None
    with pytest.raises(InvalidInputError, match="lease_ttl"):
        RunablySDK.builder().with_storage(storage, lease_ttl=0)


async def test_a_lease_that_cannot_be_released_does_not_spoil_the_answer(rig):
    class Sticky(MemoryStorage):
        async def release_lease(self, lease):
            raise StorageError("Gone away.")

    assert (await rig("Done.", storage=Sticky()).send()).text == "Done."


async def test_a_cancel_while_the_lease_is_being_taken_leaves_it_free(rig):
    class Slow(MemoryStorage):
        async def acquire_lease(self, conversation, ttl):
            lease = await super().acquire_lease(conversation, ttl)
            taken.set()
            await settle()
            return lease

    taken = asyncio.Event()
    r = rig("Done.", storage=Slow())
    running = r.start()
    await taken.wait()
    running.cancel()
    await asyncio.wait([running])
    assert (await r.send()).text == "Done."


async def test_a_repeat_with_the_same_key_is_the_same_message(rig):
    r = rig(Turn().error(ErrorKind.SERVER), "One.", "Two.")
    assert (await r.send("a", key="k1")).exit is ExitReason.ERROR
    assert [(await r.send("a", key="k1")).text for _ in range(2)] == ["One.", "One."]
    assert (await r.send("b", key="k2")).text == "Two."
    assert (await r.send("a", key="k1")).text == "One."
    assert [message.text for message in r.model.received[-1].messages] == ["a", "One.", "b"]
    with pytest.raises(InvalidInputError, match="another prompt"):
        await r.send("c", key="k1")


async def test_a_repeat_of_a_send_that_was_overtaken_offers_no_stale_wait(rig):
    r = rig(calls("do"), "Two.", tools=[Probe("do", resource=Custom("do"))])
    await r.send("a", key="k")
    await r.send("b")
    again = await r.send("a", key="k")
    assert (again.exit, again.waits) == (ExitReason.INTERRUPTED, ())


async def test_a_key_alone_finds_the_conversation_that_it_started(rig):
    sdk = rig("Once.").sdk
    session = await sdk.create_session()
    first, again = [await sdk.send(session.id, "a", key="k") for _ in range(2)]
    assert (again.conversation, again.text) == (first.conversation, "Once.")
