"""However a run is stopped, the conversation goes on."""

import asyncio
import threading
from contextlib import suppress

import pytest
from harness import Probe, calls, forever, settle, until

from runably_sdk import (
    AbortReason,
    ErrorKind,
    ExitReason,
    MemoryStorage,
    NoHooks,
    ToolContext,
    ToolProgress,
    ToolStarted,
    ToolSuccess,
    Turn,
)


@pytest.mark.parametrize("how", ["interrupt", "cancel", "cancel twice", "close"])
async def test_stopping_a_run_closes_the_stream_and_stops_the_tools(rig, how):
    slow = Probe("slow", forever)
    r = rig(Turn().text("On it.").tool_call("slow").tool_call("slow").hang(), "Back.", tools=[slow])
    running = r.start()
    await until(lambda: slow.invocations)
    if how.startswith("cancel"):
        for _ in how.split():
            running.cancel()
            await asyncio.sleep(0)
        with pytest.raises(asyncio.CancelledError):
            await running
    else:
        await (r.sdk.close() if how == "close" else r.sdk.interrupt(r.conversation))
        run = await running
        assert (run.exit, run.partial_text) == (ExitReason.INTERRUPTED, "On it.")
    assert (r.model.open_streams, slow.contexts[0].cancellation.cancelled) == (0, True)
    if how == "close":  # As after a crash, the next driver settles or runs each call.
        slow.action, wanted = None, [AbortReason.OUTCOME_UNKNOWN, None]
    else:
        wanted = [AbortReason.INTERRUPTED, AbortReason.NEVER_STARTED]
        assert not await r.sdk.interrupt(r.conversation)
    assert (await r.resume()).text == "Back."
    assert [getattr(result, "reason", None) for result in await r.results()] == wanted


async def test_a_repeat_of_an_interrupted_call_keeps_its_key_and_does_not_ask(rig):
    do = Probe("do", lambda *_: forever() if len(do.invocations) == 1 else None)
    r = rig(calls("do"), calls("do"), "Done.", tools=[do])
    running = r.start()
    await until(lambda: do.invocations)
    await r.sdk.interrupt(r.conversation)
    await running
    assert (await r.send("Again.")).text == "Done."
    assert do.contexts[0].idempotency_key == do.contexts[1].idempotency_key


async def test_a_turn_can_be_cancelled_alone(rig):
    slow = Probe("slow", forever)
    r = rig(calls("slow").hang(), "Next.", tools=[slow])
    running = r.start()
    await until(lambda: slow.invocations)
    assert await r.sdk.cancel_turn(r.conversation)
    assert (await running).text == "Next."


async def test_a_call_can_be_cancelled_alone_whether_it_runs_or_queues(rig):
    slow, quick = Probe("slow", forever), Probe("quick")
    r = rig(calls("slow", "quick", "quick"), "Done.", tools=[slow, quick])
    running = r.start()
    await until(lambda: slow.invocations)
    first, second, _ = (event.part for event in r.seen(ToolStarted))
    assert await r.sdk.cancel_call(r.conversation, second)
    assert await r.sdk.cancel_call(r.conversation, first)
    assert not await r.sdk.cancel_call(r.conversation, "part_unknown")
    assert (await running).text == "Done."
    stopped, skipped, done = await r.results()
    assert (stopped.reason, skipped.reason) == (AbortReason.INTERRUPTED, AbortReason.NEVER_STARTED)
    assert done == ToolSuccess("quick done")


@pytest.mark.parametrize("phase", ["pre_tool", "post_tool", "on_stop"])
async def test_a_hook_that_hangs_can_be_interrupted(rig, phase):
    async def hang(_):
        reached.set()
        await forever()

    reached, hooks = asyncio.Event(), NoHooks()
    setattr(hooks, phase, hang)
    r = rig(calls("do"), "Done.", tools=[Probe("do")], hooks=hooks)
    running = r.start()
    await reached.wait()
    await r.sdk.interrupt(r.conversation)
    assert (await running).exit is ExitReason.INTERRUPTED
    said = {"pre_tool": "never started", "post_tool": "This call ran", "on_stop": "do done"}
    assert said[phase] in (await r.results())[0].text


async def test_an_interrupt_while_the_started_mark_is_written_runs_nothing(rig):
    class Interrupting(MemoryStorage):
        async def append(self, lease, entries, **standing):
            await super().append(lease, entries, **standing)
            if any(call.started for m in (await r.state()).messages for call in m.calls):
                await r.sdk.interrupt(r.conversation)

    do = Probe("do")
    r = rig(calls("do"), tools=[do], storage=Interrupting())
    await r.send()
    assert (do.invocations, (await r.results())[0].reason) == ([], AbortReason.NEVER_STARTED)


async def test_a_tool_that_interrupts_its_own_run_keeps_its_result(rig):
    async def stop(*_):
        await r.sdk.interrupt(r.conversation)

    r = rig(calls("stop"), tools=[Probe("stop", stop)])
    assert (await r.send()).exit is ExitReason.INTERRUPTED
    assert await r.results() == [ToolSuccess("stop done")]


class Stubborn:
    """A sync tool that runs until the test lets it go."""

    def __init__(self):
        self.entered, self.release, self.done = (threading.Event() for _ in range(3))

    def grind(self, ctx: ToolContext) -> str:
        """Work."""
        self.entered.set()
        self.release.wait(30)
        ctx.progress("Late news.")
        self.done.set()
        return "ground"


async def test_a_sync_tool_that_ends_within_the_grace_period_is_reported_truly(rig):
    stubborn, after = Stubborn(), Probe("after")
    tools = [stubborn.grind, after]
    r = rig(calls("grind", "after"), "Done.", tools=tools, config={"per_tool_timeout": 1})
    running = r.start()
    await until(stubborn.entered.is_set)
    r.clock.advance(1)
    await settle()
    assert after.invocations == []
    stubborn.release.set()
    assert (await running).text == "Done."
    assert [result.text for result in await r.results()] == ["ground", "after done"]


@pytest.mark.parametrize("exit_reason", [ExitReason.ERROR, ExitReason.INTERRUPTED])
async def test_a_sync_tool_that_outlasts_it_is_reported_as_still_running(rig, exit_reason):
    stubborn, after = Stubborn(), Probe("after")
    tools = [stubborn.grind, after]
    r = rig(calls("grind", "after"), calls("grind"), tools=tools, config={"per_tool_timeout": 1})
    running = r.start()
    await until(stubborn.entered.is_set)
    if exit_reason is ExitReason.INTERRUPTED:
        await r.sdk.interrupt(r.conversation)
    r.clock.advance(6)
    run = await running
    assert (run.exit, run.error.kind) == (exit_reason, ErrorKind.TOOL_STILL_RUNNING)
    reasons = [result.reason for result in await r.results()]
    assert reasons == [AbortReason.STILL_RUNNING, AbortReason.NEVER_STARTED]
    assert (await r.resume()).waits
    stubborn.release.set()
    await until(stubborn.done.is_set)
    await settle()
    assert r.updates(ToolProgress) == []


async def test_an_async_tool_that_ignores_cancels_is_left_behind_unheard(rig):
    async def ignore(*_):
        for _ in range(2):
            with suppress(asyncio.CancelledError):
                await forever()

    class Listening(NoHooks):
        async def post_tool(self, state):
            heard.append(state)

    heard, deaf = [], Probe("deaf", ignore)
    r = rig(calls("deaf"), tools=[deaf], hooks=Listening())
    running = r.start()
    await until(lambda: deaf.invocations)
    await r.sdk.interrupt(r.conversation)
    await settle()
    r.clock.advance(5)
    await running
    await settle()
    assert ((await r.results())[0].reason, heard) == (AbortReason.STILL_RUNNING, [])
