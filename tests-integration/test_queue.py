"""Messages sent during a run are delivered once, in order."""

import asyncio

import pytest
from harness import Probe, allow_all, calls, until

from runably_sdk import (
    Agent,
    Custom,
    ErrorKind,
    InvalidInputError,
    MemoryStorage,
    MockLlmClient,
    NotFoundError,
    QueueDelivered,
    Role,
    SqliteStorage,
    StorageError,
    Turn,
)


def prompts(r):
    return [m.text for m in r.model.received[-1].messages if m.role is Role.USER]


async def test_a_steer_comes_at_the_next_turn_and_a_follow_up_at_the_end(rig, tmp_path):
    async def speak(*_):
        ids.append(await other.sdk.follow_up(r.conversation, "Then this."))
        ids.append(await other.sdk.follow_up(r.conversation, "Last."))
        ids.extend([await other.sdk.steer(r.conversation, "Same.") for _ in range(2)])

    ids, other = [], rig(storage=SqliteStorage(tmp_path / "db"))
    turns = calls("speak"), "One.", "Two.", "Three."
    r = rig(*turns, tools=[Probe("speak", speak)], storage=SqliteStorage(tmp_path / "db"))
    assert (await r.send()).text == "Three."
    texts = [message.text for message in r.model.received[-1].messages]
    assert texts == ["Go.", "", "Same.", "Same.", "One.", "Then this.", "Two.", "Last."]
    assert [event.message for event in r.seen(QueueDelivered)] == ids[2:] + ids[:2]
    assert not await r.sdk.queued(r.conversation)


async def test_a_steer_during_the_last_reply_keeps_the_run_going():
    gate = asyncio.Event()
    agent = Agent(model := MockLlmClient.from_turns(Turn().text("One.").wait(gate), "Two.", "End."))
    running = asyncio.create_task(agent.prompt("Go."))
    await until(lambda: model.open_streams)
    await agent.follow_up("Later.")
    await agent.steer("Now.")
    gate.set()
    assert (await running).text == "End."
    assert [message.text for message in model.received[-1].messages][2::2] == ["Now.", "Later."]


async def test_a_message_waits_through_a_pause_and_never_parts_a_call_from_its_result(rig):
    r = rig(calls("do"), "Done.", tools=[Probe("do", resource=Custom("do"))])
    paused = await r.send()
    await r.sdk.steer(r.conversation, "Also this.")
    assert (await r.resume()).waits == paused.waits
    await r.resume(allow_all(paused))
    assert prompts(r) == ["Go.", "Also this."]


async def test_a_message_that_came_too_late_is_delivered_by_resume(rig):
    r = rig("One.", "Two.")
    await r.send()
    await r.sdk.follow_up(r.conversation, "More.")
    assert (await r.resume()).text == "Two."


async def test_a_message_can_be_withdrawn_until_it_is_delivered(rig):
    r = rig("One.", "Two.")
    await r.send()
    regretted, meant = [await r.sdk.steer(r.conversation, text) for text in ("No.", "Yes.")]
    assert await r.sdk.withdraw(r.conversation, regretted)
    await r.resume()
    assert not await r.sdk.withdraw(r.conversation, meant)
    assert prompts(r) == ["Go.", "Yes."]


class Interposing(MemoryStorage):
    """Does `action` just before the nth operation that has to do with the queue."""

    countdown, action = 0, None

    def __getattribute__(self, name):
        method = super().__getattribute__(name)
        if name not in ("list_queued", "dequeue", "put_record", "delete_record", "append"):
            return method

        async def interposed(*arguments, **options):
            self.countdown -= 1
            if self.countdown == 0:
                await self.action()
            return await method(*arguments, **options)

        return interposed


@pytest.mark.parametrize("step", range(1, 12))
async def test_a_withdrawal_at_any_step_of_delivery_wins_or_loses_cleanly(rig, step):
    async def withdraw():
        outcomes.append(await r.sdk.withdraw(r.conversation, item))

    outcomes, storage = [], Interposing()
    r = rig(model=MockLlmClient(default="Done."), storage=storage)
    await r.send()
    item = await r.sdk.steer(r.conversation, "Maybe.")
    storage.countdown, storage.action = step, withdraw
    await r.send("Again.")
    stored = [message.text for message in (await r.state()).messages]
    assert stored.count("Maybe.") == (not any(outcomes))
    assert not await storage.list_records("queue-fates")


async def test_a_withdrawal_that_is_under_way_keeps_a_message_from_delivery(rig):
    r = rig(model=MockLlmClient(default="Done."), storage=(storage := Interposing()))
    await r.send()
    item = await r.sdk.follow_up(r.conversation, "Maybe.")
    storage.countdown, storage.action = 2, r.send
    assert await r.sdk.withdraw(r.conversation, item)
    assert prompts(r) == ["Go.", "Go."]


@pytest.mark.parametrize("step", range(2, 10))
async def test_a_failure_at_any_step_of_delivery_neither_loses_nor_repeats(rig, step):
    async def fail():
        raise StorageError("Down.")

    storage, model = Interposing(), MockLlmClient(default="Done.")
    first = rig(model=model, storage=storage)
    await first.send()
    await first.sdk.follow_up(first.conversation, "Once.")
    storage.countdown, storage.action = step, fail
    assert (await first.resume()).error.kind is ErrorKind.STORAGE
    r = rig(model=model, storage=storage).take_over(first)
    await r.resume()
    assert [message.text for message in (await r.state()).messages].count("Once.") == 1
    assert not await r.sdk.queued(r.conversation)


async def test_what_could_not_be_delivered_is_refused(rig):
    r = rig("Hi.")
    with pytest.raises(NotFoundError):
        await r.sdk.steer(r.conversation, "Too early.")
    await r.send()
    with pytest.raises(InvalidInputError, match="empty"):
        await r.sdk.steer(r.conversation, " ")


async def test_follow_ups_are_not_all_read_again_for_each(rig):
    class Counting(MemoryStorage):
        read = 0

        async def list_queued(self, *arguments, **options):
            self.read += len(queued := await super().list_queued(*arguments, **options))
            return queued

    r = rig(*["Noted."] * 41, storage=(store := Counting()))
    await r.send()
    ids = [await r.sdk.follow_up(r.conversation, f"Item {n}.") for n in range(40)]
    await r.resume()
    assert [m.id for m in (await r.state()).messages[2::2]] == ids
    assert store.read < 6 * len(ids)


async def test_a_follow_up_that_the_run_has_read_can_still_be_withdrawn(rig):
    async def change_the_queue(*_):
        assert await r.sdk.withdraw(r.conversation, second)
        await r.sdk.steer(r.conversation, "Steer.")

    r = rig("Hi.", calls("do"), "Done.", "Noted.", tools=[Probe("do", change_the_queue)])
    await r.send()
    _, second = [await r.sdk.follow_up(r.conversation, text) for text in ("One.", "Two.")]
    await r.send("More.")
    said = [message.text for message in (await r.state()).messages[4:]]
    assert said == ["Steer.", "Done.", "One.", "Noted."]
