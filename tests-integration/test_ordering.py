"""Effects happen in the order the model asked."""

import asyncio

from harness import Probe, allow_all, calls, settle, until

from runably_sdk import (
    AbortReason,
    Answer,
    Custom,
    ReadPath,
    ToolEnded,
    ToolSuccess,
    WritePath,
)

ASKS = Custom("guarded")


class Held:
    """An action that lasts until the test lets it go."""

    def __init__(self):
        self.running = set()
        self._gates = {}

    async def __call__(self, arguments, _ctx):
        self.running.add(n := arguments["n"])
        await self._gates.setdefault(n, asyncio.Event()).wait()
        self.running.remove(n)
        return ToolSuccess(str(n))

    async def finish(self, n):
        self._gates[n].set()
        await settle()
        return self.running


async def test_reads_overlap_and_a_write_runs_alone(rig):
    held = Held()
    tools = [Probe("read", held, read_only=True), Probe("write", held)]
    names = ["read", "read", "write", "write", "read", "read"]
    r = rig(calls(*((name, {"n": n}) for n, name in enumerate(names))), "Done.", tools=tools)
    running = r.start()
    await until(lambda: held.running == {0, 1})
    assert await held.finish(1) == {0}
    assert r.seen(ToolEnded) == []
    assert await held.finish(0) == {2}
    assert await held.finish(2) == {3}
    assert await held.finish(3) == {4, 5}
    await held.finish(5)
    await held.finish(4)
    await running
    assert [event.result.text for event in r.seen(ToolEnded)] == list("012345")


async def test_calls_behind_a_wait_are_checked_but_do_not_run(rig):
    guarded, read = Probe("guarded", resource=ASKS), Probe("read", read_only=True)
    turn = calls(("read", {"n": 0}), "guarded", ("read", {"n": 1}), "nope", "guarded")
    r = rig(turn, "Done.", tools=[guarded, read])
    run = await r.send()
    assert [wait.tool for wait in run.waits] == ["guarded", "guarded"]
    assert (read.invocations, guarded.invocations) == ([{"n": 0}], [])
    assert (await r.resume(allow_all(run))).text == "Done."
    assert read.invocations == [{"n": 0}, {"n": 1}]
    ended = [event.tool for event in r.seen(ToolEnded)]
    assert ended == ["read", "guarded", "read", "nope", "guarded"]


async def test_a_read_that_waits_lets_reads_by_but_no_write(rig):
    outside = Probe("outside", read_only=True, resource=ReadPath("/elsewhere"))
    read, write = Probe("read", read_only=True), Probe("write")
    r = rig(calls("outside", "read", "write", "read"), "Done.", tools=[outside, read, write])
    run = await r.send()
    assert (len(read.invocations), len(write.invocations)) == (1, 0)
    await r.resume(allow_all(run))
    assert [len(tool.invocations) for tool in (outside, read, write)] == [1, 2, 1]


async def test_a_later_answer_takes_effect_only_after_an_earlier_one(rig):
    do = Probe("do", resource=ASKS)
    r = rig(calls(("do", {"n": 1}), ("do", {"n": 2})), "Done.", tools=[do])
    first, second = (await r.send()).waits
    assert (await r.resume([Answer.allow(second.id)])).waits == (first,)
    assert do.invocations == []
    await r.resume([Answer.allow(first.id)])
    assert do.invocations == [{"n": 1}, {"n": 2}]


def moving_link(root):
    """A tool that moves a link, and one whose resource follows it."""
    target = [str(root / "inside")]

    async def move(*_):
        await settle()
        target[0] = "/elsewhere"

    return Probe("move", move), Probe("write", resource=lambda _: WritePath(target[0]))


async def test_a_call_is_classified_again_at_its_turn(rig, tmp_path):
    move, write = moving_link(tmp_path.resolve())
    session = {"workspace": tmp_path, "mode": "accept-edits"}
    [wait] = (await rig(calls("move", "write"), tools=[move, write], session=session).send()).waits
    assert wait.request.resource == WritePath("/elsewhere")
    assert write.invocations == []


async def test_a_call_that_stops_being_safe_to_overlap_does_not_run(rig, tmp_path):
    move, write = moving_link(tmp_path)
    write.is_concurrency_safe = lambda _: judged.append(True) or not finished
    judged, finished = [], []
    inner = move.action

    async def move_and_note(*arguments):
        await until(lambda: judged)  # The policy's check of a path is made in a thread.
        await inner(*arguments)
        finished.append(True)

    move.action = move_and_note
    r = rig(calls("move", "write"), "Done.", tools=[move, write], session={"mode": "bypass"})
    await r.send()
    assert write.invocations == []
    assert "has changed" in (await r.results())[1].text


async def test_results_stay_in_order_when_a_batch_is_abandoned(rig):
    turn = calls("guarded", "nope", "free").hang()
    r = rig(turn, tools=[Probe("guarded", resource=ASKS), Probe("free")])
    running = r.start()
    await until(lambda: r.model.open_streams)
    await settle()
    await r.sdk.interrupt(r.conversation)
    assert (await running).waits == ()
    assert [event.tool for event in r.seen(ToolEnded)] == ["guarded", "nope", "free"]
    guarded, unknown, free = await r.results()
    assert guarded.reason is free.reason is AbortReason.NEVER_STARTED
    assert "no tool named" in unknown.text
    assert await r.sdk.waits() == []
