"""Runs that meet another holder, another request or a failing store at an awkward moment."""

import asyncio

import pytest
from harness import Probe, Workers, allow_all, calls, forever, settle, until
from relay_world import World, agent, script

from runably_sdk import (
    AgentDefinition,
    AgentTool,
    Answer,
    BusyError,
    CallSettled,
    ConversationStatus,
    ExitReason,
    LoopConfig,
    MemoryStorage,
    RemoteRuns,
    RunClosed,
    RunEnded,
    StorageError,
    WorkflowInterrupted,
)

ROOT = "root"


class Stage(World):
    async def send(self, *turns, **options):
        return await self.sdk.send(self.session, script(*turns), conversation=ROOT, **options)

    async def submit(self, *turns):
        return await self.sdk.relay.send(self.session, script(*turns), conversation=ROOT)

    def before(self, method, action, conversation=ROOT):
        """Do something just before the next such operation on a conversation."""
        real = getattr(self.storage, method)

        async def once(first, *arguments, **options):
            if getattr(first, "conversation", first) == conversation:
                setattr(self.storage, method, real)
                await action()
            return await real(first, *arguments, **options)

        setattr(self.storage, method, once)

    async def hold_until_asked(self, conversation, times=1):
        """Someone else has the lease, and lets go once it has been refused so often."""
        lease = await self.storage.acquire_lease(conversation, 30)

        async def count_down(left=times):
            if left:
                self.before("acquire_lease", lambda: count_down(left - 1), conversation)
            else:
                await self.storage.release_lease(lease)

        self.before("acquire_lease", count_down, conversation)


@pytest.fixture
async def stage():
    stage = Stage(MemoryStorage())
    async with stage.worker() as stage.sdk:
        stage.session = await stage.sdk.create_session()
        yield stage


async def down():
    raise StorageError("Down.")


@pytest.mark.parametrize("held", ["child", "root"])
async def test_an_answer_waits_for_a_lease_that_outlasts_its_pause(stage, held):
    paused = await stage.send([agent([("pay", "a")])])
    await stage.hold_until_asked(ROOT if held == "root" else paused.waits[0].conversation)
    assert (await stage.sdk.resume(ROOT, allow_all(paused))).text == "Done."
    assert stage.effects == ["a"]


async def test_an_answer_is_refused_while_a_subagent_is_driven(stage):
    await stage.submit([agent([("pay", "a")])])
    [child] = (await stage.sdk.relay.advance(ROOT)).children

    async def answer():
        with pytest.raises(BusyError) as refused:
            await stage.client().relay.resume(ROOT, [Answer.allow(waits[0].id)])
        refusals.append(refused)

    refusals, waits, append = [], [], stage.storage.append

    async def without_the_exit(lease, entries, **changes):
        await append(lease, [e for e in entries if not isinstance(e, RunClosed)], **changes)
        if not waits and changes["waits"]:
            waits.extend(changes["waits"])
            await answer()

    stage.storage.append = without_the_exit
    await stage.sdk.relay.advance(child, root=ROOT)
    assert (len(refusals), stage.effects) == (1, [])


async def test_a_root_pauses_only_once_it_can_hold_those_that_wait(stage):
    run = await stage.submit([agent([("pay", "a")])])
    [child] = (await stage.sdk.relay.advance(ROOT)).children
    await stage.sdk.relay.advance(child, root=ROOT)
    await stage.hold_until_asked(child)
    await stage.sdk.relay.advance(ROOT)
    assert [wait.conversation for wait in (await run.result()).waits] == [child]


async def test_a_local_driver_waits_for_a_subagent_that_a_worker_holds(stage):
    await stage.submit([agent([("note", "a")])])
    [child] = (await stage.sdk.relay.advance(ROOT)).children
    await stage.hold_until_asked(child)
    assert ((await stage.sdk.resume(ROOT)).text, stage.effects) == ("Done.", ["a"])


async def test_a_local_interrupt_reaches_a_subagent_that_a_worker_drives(stage):
    await stage.submit([agent([("block", "a")])])
    [child] = (await stage.sdk.relay.advance(ROOT)).children
    working = asyncio.create_task(stage.worker().relay.advance(child, root=ROOT))
    await until(lambda: stage.blocked["a"])
    stage.before("acquire_lease", lambda: stage.sdk.interrupt(ROOT), child)
    assert (await stage.sdk.resume(ROOT)).exit is ExitReason.INTERRUPTED
    await working
    assert (stage.blocked["a"], stage.effects) == (0, [])


async def test_a_start_whose_prompt_was_not_stored_raises(stage):
    stage.before("append", down)
    with pytest.raises(StorageError, match="Down"):
        await stage.sdk.start(stage.session, script("One."), conversation=ROOT)
    assert stage.model.call_count == 0


async def test_a_caller_waits_for_its_result_through_an_outage(stage, monkeypatch):
    monkeypatch.setattr("runably_runner._run._READ_AGAIN", 0)
    run = await stage.submit("One.")
    await stage.sdk.relay.advance(ROOT)
    stage.before("wait_for_entries", down)
    assert (await run.result()).text == "One."


async def test_a_send_is_refused_if_a_lease_outlasts_its_run_for_long(stage, monkeypatch):
    monkeypatch.setattr("runably_runner._submit._LEASE_OUTLASTS_EXIT", 0)
    await stage.send("One.")
    await stage.storage.acquire_lease(ROOT, 30)
    with pytest.raises(BusyError):
        await stage.send("Two.")


async def test_a_resume_is_refused_if_other_options_were_stored_meanwhile(stage):
    await stage.send("One.")
    stage.before("acquire_lease", lambda: stage.send("Two.", config=LoopConfig(max_turns=7)))
    with pytest.raises(BusyError):
        await stage.sdk.resume(ROOT)


async def test_a_due_run_that_another_process_has_finished_is_left_alone(stage):
    await stage.submit("One.")
    stage.before("acquire_lease", lambda: stage.worker().resume(ROOT))
    assert (await stage.sdk.resume_due(), stage.model.call_count) == ([], 1)


async def test_a_due_run_that_another_process_has_taken_up_is_left_alone(stage):
    await stage.submit("One.")
    stage.before("acquire_lease", lambda: stage.storage.acquire_lease(ROOT, 30))
    assert (await stage.sdk.resume_due(), stage.model.call_count) == ([], 0)


async def test_a_first_prompt_is_refused_while_another_is_being_stored(stage):
    stage.before("acquire_lease", lambda: stage.storage.acquire_lease(ROOT, 30))
    with pytest.raises(BusyError):
        await stage.send("One.")
    assert (await stage.sdk.state(ROOT)).messages == ()


async def test_an_agent_whose_conversation_was_made_meanwhile_leaves_no_session_behind(stage):
    create = stage.storage.create_conversation

    async def second(conversation):
        stage.storage.create_conversation = create
        await stage.worker().agent(conversation=ROOT).prompt(script("One."))
        await create(conversation)

    stage.storage.create_conversation = second
    assert (await stage.sdk.agent(conversation=ROOT).prompt(script("Two."))).text == "Two."
    own = (await stage.sdk.get_conversation(ROOT)).session
    assert [each.id for each in await stage.sdk.list_sessions()] == [stage.session.id, own]


async def test_who_follows_a_run_that_crashed_gets_nothing_of_the_next(stage):
    driver = stage.worker()
    await driver.start(stage.session, script([("block", "a")]), conversation=ROOT)
    await until(lambda: stage.blocked["a"])
    follower = await stage.sdk.relay.resume(ROOT)
    await driver.drain()
    await stage.send("Next.")
    result = await follower.result()
    assert (result.id, result.exit) == (follower.id, ExitReason.INTERRUPTED)
    assert {e.run async for e in follower.events() if isinstance(e, RunEnded)} <= {follower.id}


async def test_a_stream_that_is_cancelled_as_it_starts_leaves_no_run_going(stage):
    async def read():
        async with stage.sdk.stream(stage.session, script([("block", "a")]), conversation=ROOT):
            pytest.fail("The block was entered.")

    async def cancel():
        reading.cancel()

    stage.before("acquire_lease", cancel)
    await asyncio.wait([reading := asyncio.create_task(read())])
    assert reading.cancelled()
    assert (await stage.sdk.state(ROOT)).status is ConversationStatus.STOPPED


async def test_a_stop_spares_a_run_that_began_after_the_one_it_was_for(stage):
    async def end_it_and_begin_another():
        await stage.worker().relay.advance(ROOT)
        await stage.submit("Two.")
        leases.append(await stage.storage.acquire_lease(ROOT, 30))

    first, leases = await stage.submit("One."), []
    stage.before("acquire_lease", end_it_and_begin_another)
    await stage.client().relay.interrupt(ROOT)
    assert (await first.result()).exit is ExitReason.INTERRUPTED
    await stage.storage.release_lease(*leases)
    assert (await stage.sdk.resume(ROOT)).text == "Two."


async def test_a_prompt_that_waited_for_approved_calls_comes_before_the_next(stage):
    async def only_up_to_the_result(lease, entries, **changes):
        kinds = [*map(type, entries)]
        end = kinds.index(CallSettled) + 1 if CallSettled in kinds else None
        await append(lease, entries[:end], **changes)
        if end:
            await down()

    paused, append = await stage.send([("pay", "a")]), stage.storage.append
    stage.before("append", down)
    assert (await stage.sdk.resume(ROOT, allow_all(paused))).error
    stage.storage.append = only_up_to_the_result
    assert (await stage.send("Two.")).error
    stage.storage.append = append
    assert ((await stage.send("Three.")).text, stage.effects) == ("Three.", ["a"])
    sent = stage.model.received[-1].messages
    assert [message.text for message in sent[-2:]] == [script("Two."), script("Three.")]


async def test_there_is_no_turn_to_cancel_in_a_conversation_at_rest(stage):
    await stage.send("One.")
    assert not await stage.sdk.cancel_turn(ROOT)


class OneStep:
    name = "one-step"

    async def execute(self, ctx, prompt):
        return (await ctx.invoke_agent(prompt)).text


async def test_interrupting_a_workflow_whose_code_runs_here_stops_its_step_on_a_worker(stage):
    workers = Workers(stage.worker())
    runs = RemoteRuns(stage.sdk, workers._wake)
    flow = runs.run_workflow(stage.session, OneStep(), script([("block", "a")]), run_id="flow")
    running = asyncio.create_task(flow)
    await until(lambda: stage.blocked["a"])
    assert await runs.interrupt("flow")
    assert isinstance(await running, WorkflowInterrupted)
    assert not stage.blocked["a"]
    await workers.idle()


async def test_a_parent_that_is_stopped_mid_reply_waits_for_a_subagent_that_is_slow_to_stop(rig):
    async def linger(*_):
        try:
            await forever()
        finally:
            await settle()

    slow, helper = Probe("slow", linger), AgentDefinition("helper", description="Helps.")
    delegate = calls(("agent", {"agent": "helper", "prompt": "Work."})).hang()
    r = rig(delegate, calls("slow"), tools=[slow, AgentTool()], agents=helper)
    running = r.start()
    await until(lambda: slow.invocations)
    await r.sdk.interrupt(r.conversation)
    assert (await running).exit is ExitReason.INTERRUPTED
    statuses = [(await r.sdk.state(c.id)).status for c in await r.sdk.list_conversations()]
    assert statuses == [ConversationStatus.STOPPED] * 2


async def test_an_answer_for_a_subagent_waits_for_a_root_that_has_just_paused(stage):
    async def pause_the_root():
        await stage.storage.release_lease(lease)
        await stage.worker().relay.advance(ROOT)

    await stage.submit([agent([("pay", "a")])])
    [child] = (await stage.sdk.relay.advance(ROOT)).children
    await stage.sdk.relay.advance(child, root=ROOT)
    [wait] = await stage.sdk.waits(ROOT)
    lease = await stage.storage.acquire_lease(ROOT, 30)
    stage.before("acquire_lease", pause_the_root, child)
    await stage.client().relay.resume(ROOT, [Answer.allow(wait.id)])
    assert ((await stage.sdk.resume(ROOT)).text, stage.effects) == ("Done.", ["a"])


async def test_a_workflow_waits_for_a_step_that_another_process_holds(stage):
    acquire, refused = stage.storage.acquire_lease, []

    async def busy_at_first(conversation, *arguments):
        if conversation.startswith("conv") and not refused:
            refused.append(conversation)
            raise BusyError(conversation)
        return await acquire(conversation, *arguments)

    stage.storage.acquire_lease = busy_at_first
    await stage.sdk.run_workflow(stage.session, OneStep(), script([("note", "a")]))
    [step] = await stage.sdk.list_conversations()
    assert (refused, stage.effects) == ([step.id], ["a"])


async def test_a_workflow_whose_step_is_deleted_is_interrupted(stage):
    prompt = script([("block", "a")])
    running = asyncio.create_task(stage.sdk.run_workflow(stage.session, OneStep(), prompt))
    await until(lambda: stage.blocked["a"])
    [step] = await stage.sdk.list_conversations()
    stage.before("read_entries", lambda: stage.storage.delete_conversation(step.id), step.id)
    await stage.sdk.drain()
    assert isinstance(await running, WorkflowInterrupted)


async def test_whoever_answered_a_subagent_takes_over_when_the_driver_shuts_down(stage):
    first = asyncio.create_task(stage.send([agent([("pay", "a")]), agent([("block", "b")])]))
    await until(lambda: stage.blocked["b"] and any(type(e) is RunEnded for e in stage.events))
    other = stage.worker()
    [wait] = await other.waits()
    answering = asyncio.create_task(other.resume(ROOT, [Answer.allow(wait.id)]))
    await until(lambda: stage.effects)
    await stage.sdk.close()
    assert ((await answering).text, (await answering).id) == ("Done.", (await first).id)
    assert stage.effects == ["a"]


async def test_a_late_step_leaves_alone_a_subagent_that_the_host_has_taken_up(stage):
    await stage.send([agent("Found.")])
    [child] = [each.id for each in await stage.sdk.list_conversations(stage.session) if each.parent]
    paused = await stage.sdk.send(stage.session, script([("pay", "a")]), conversation=child)
    await stage.worker().relay.advance(child, root=ROOT)
    assert (await stage.sdk.resume(child, allow_all(paused))).text == "Done."
    assert stage.effects == ["a"]
