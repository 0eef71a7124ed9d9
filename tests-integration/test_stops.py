"""Stopping a run that another runtime drives."""

import asyncio

import pytest
from harness import Probe, calls, forever, until

from runably_sdk import (
    AbortReason,
    AgentDefinition,
    AgentTool,
    ExitReason,
    MemoryStorage,
    SqliteStorage,
    StorageError,
)


@pytest.fixture(params=["local", "staged"])
def driver(request):
    return request.param


@pytest.fixture(params=["memory", "sqlite"])
def handle(request, tmp_path):
    """Gives handles on one store. Those on SQLite share nothing but the file."""
    memory = MemoryStorage()
    return lambda: memory if request.param == "memory" else SqliteStorage(tmp_path / "runs.db")


async def test_an_interrupt_reaches_the_driver_and_no_later_run(rig, handle):
    hang = Probe("hang", forever)
    driver, other = (
        rig(calls("hang"), "Done.", tools=[hang], storage=handle()),
        rig(storage=handle()),
    )
    assert not await other.sdk.interrupt(driver.conversation)
    running = driver.start()
    await until(lambda: hang.invocations)
    assert await other.sdk.interrupt(driver.conversation)
    assert (await running).exit is ExitReason.INTERRUPTED
    assert not await other.sdk.interrupt(driver.conversation)
    assert (await driver.resume()).text == "Done."

    await other.sdk.delete_conversation(driver.conversation)
    store = handle()
    assert set(await store.list_namespaces()) <= {"scratch"}  # That one is the store's own.
    await store.aclose()


async def test_a_call_and_a_turn_can_be_cancelled_from_elsewhere(rig, handle):
    hang = Probe("hang", forever)
    driver = rig(calls("hang"), calls("hang"), "Done.", tools=[hang], storage=handle())
    other, running = rig(storage=handle()), driver.start()
    await until(lambda: hang.invocations)
    assert await other.sdk.cancel_call(driver.conversation, hang.contexts[0].part)
    await until(lambda: len(hang.invocations) == 2)
    assert await other.sdk.cancel_turn(driver.conversation)
    assert (await running).text == "Done."
    assert [result.reason for result in await driver.results()] == [AbortReason.INTERRUPTED] * 2


async def test_requests_that_race_are_all_heeded(rig, handle):
    hang = Probe("hang", forever, read_only=True)
    turn = calls(*(("hang", {"n": n}) for n in range(5)))
    driver, other = rig(turn, "Done.", tools=[hang], storage=handle()), rig(storage=handle())
    running = driver.start()
    await until(lambda: len(hang.invocations) == 5)
    parts = [ctx.part for ctx in hang.contexts]
    await asyncio.gather(*(other.sdk.cancel_call(driver.conversation, part) for part in parts))
    assert (await running).text == "Done."


async def test_an_interrupt_reaches_a_parent_that_is_parked_on_its_child(rig, handle):
    hang, helper = Probe("hang", forever), AgentDefinition("helper", "Help.")
    delegate = calls(("agent", {"agent": "helper", "prompt": "Hang."}))
    driver = rig(
        delegate, calls("hang"), tools=[hang, AgentTool()], agents=helper, storage=handle()
    )
    running = driver.start()
    await until(lambda: hang.invocations)
    assert await rig(storage=handle()).take_over(driver).sdk.interrupt(driver.conversation)
    assert (await running).exit is ExitReason.INTERRUPTED


async def test_a_driver_goes_on_listening_after_its_store_has_failed(rig):
    class Flaky(MemoryStorage):
        failures = 1

        async def wait_for_record(self, *where):
            if self.failures:
                self.failures -= 1
                raise StorageError("The connection dropped.")
            return await super().wait_for_record(*where)

    store, hang = Flaky(), Probe("hang", forever)
    driver = rig(calls("hang"), tools=[hang], storage=store)
    running = driver.start()
    await until(lambda: hang.invocations and not store.failures)
    assert await rig(storage=store).sdk.interrupt(driver.conversation)
    assert (await running).exit is ExitReason.INTERRUPTED


@pytest.mark.parametrize("stop", ["interrupt", "cancel_turn"])
async def test_a_send_that_is_about_to_be_refused_does_not_swallow_a_stop(rig, stop):
    class Slow(MemoryStorage):
        async def acquire_lease(self, conversation, ttl):
            if hang.invocations:
                asked.set()
                await go_on.wait()
            return await super().acquire_lease(conversation, ttl)

    hang, store, asked, go_on = Probe("hang", forever), Slow(), asyncio.Event(), asyncio.Event()
    driver = rig(calls("hang"), "Done.", tools=[hang], storage=store)
    running = driver.start()
    await until(lambda: hang.invocations)
    other = rig(storage=store).take_over(driver)
    refused = other.start()
    await asked.wait()
    stopped = await getattr(other.sdk, stop)(driver.conversation)
    go_on.set()
    await asyncio.gather(refused, return_exceptions=True)
    assert stopped
    await asyncio.wait_for(running, 10)
    assert [result.reason for result in await driver.results()] == [AbortReason.INTERRUPTED]
