"""A registered workflow on a fleet: a caller stores it, and any worker runs its code."""

import asyncio
from dataclasses import dataclass
from functools import partial

import pytest
from harness import allow_all, until
from relay_world import World, agent, script

from runably_sdk import (
    AbortReason,
    BusyError,
    ExitReason,
    InvalidInputError,
    LoopConfig,
    MemoryStorage,
    NotFoundError,
    Progress,
    RemoteRuns,
    StorageError,
    Usage,
    WorkflowInterrupted,
)


@dataclass
class Order:
    prompts: list[str]


@dataclass
class Report:
    texts: list[str]


class InTurn:
    name = "in-turn"

    async def execute(self, ctx, order: Order) -> Report:
        return Report([(await ctx.invoke_agent(prompt)).text for prompt in order.prompts])


class Untyped:
    name = "untyped"

    async def execute(self, ctx, input):
        return Report([])


class Office(World):
    def builder(self, **options):
        return super().builder(**options).with_workflows(InTurn(), Untyped())

    async def start(self, *prompts, name="in-turn", **options):
        """Returns once the job is stored."""
        order, woken = Order([*prompts]) if prompts else None, len(self.due)
        run = self.fleet.run_workflow(self.session, name, order, run_id="job", **options)
        caller = asyncio.create_task(run)
        await until(lambda: len(self.due) > woken or caller.done())
        return caller

    async def advance(self, **options):
        return await self.worker().relay.advance(self.due[-1], **options)

    async def finish(self, *prompts, **options):
        caller = await self.start(*prompts, **options)
        await self.advance()
        return await caller


@pytest.fixture
async def office():
    async def wake(due, session):
        office.due.append(due)

    office = Office(MemoryStorage())
    office.due, office.sdk = [], office.client()
    office.fleet, office.session = RemoteRuns(office.sdk, wake), await office.sdk.create_session()
    return office


async def test_typed_values_and_a_pause_cross_between_processes(office):
    prompts = script([("pay", "a")], "Paid."), script("Two.")
    paused = await office.finish(*prompts)
    await office.worker().resume(paused.waits[0].conversation, allow_all(paused))
    done = await office.finish(*prompts)
    assert (done.output, done.usage, done.run_id) == (
        Report(["Paid.", "Two."]),
        Usage(27, 3),
        "job",
    )
    assert await office.advance() == Progress()
    assert office.model.call_count == 3


async def test_one_budget_covers_every_step_and_its_subagents(office):
    prompts = [script([agent(f"Child {n}.")]) for n in range(5)]
    failed = await office.finish(*prompts, config=LoopConfig(token_budget=50))
    assert (failed.cause.exit, failed.usage) == (ExitReason.BUDGET, Usage(45, 5))
    await office.sdk.delete_session(office.session)
    assert set(await office.storage.list_namespaces()) <= {"scratch"}  # The store's own.
    assert await office.advance() == Progress()


async def test_a_run_under_way_is_joined_only_by_the_same_request(office):
    callers = [await office.start(script("One.")) for _ in range(2)]
    with pytest.raises(BusyError):
        await (await office.start(script("Other.")))
    await office.advance()
    assert [(await caller).output for caller in callers] == [Report(["One."])] * 2


async def test_what_cannot_cross_is_said_so(office):
    with pytest.raises(InvalidInputError, match="input, a Order, cannot reach"):
        await (await office.start("Any.", name="untyped"))
    assert "output, a Report, cannot reach" in (await office.finish(name="untyped")).message


@pytest.mark.parametrize("how", ["hand over", "cancel"])
async def test_a_worker_that_leaves_hands_the_job_on(office, how):
    caller, leave = await office.start(script([("block", "a")], "Done.")), asyncio.Event()
    first = asyncio.create_task(office.advance(hand_over=leave))
    await until(lambda: office.blocked["a"])
    if how == "cancel":
        first.cancel()
        await asyncio.wait([first])
    else:
        leave.set()
        office.gates["a"].set()
        assert await first == Progress(handed_over=True)
    await office.advance()
    assert (await caller).output == Report(["Done."])
    [step] = await office.sdk.list_conversations()
    [call] = (await office.sdk.state(step.id)).messages[1].calls
    assert getattr(call.result, "reason", None) is (
        AbortReason.OUTCOME_UNKNOWN if how == "cancel" else None
    )


async def test_an_interrupt_ends_the_job_and_its_steps(office):
    assert not await office.fleet.interrupt("job")
    caller = await office.start(script([("block", "a")]))
    working = asyncio.create_task(office.advance())
    await until(lambda: office.blocked["a"])
    assert await office.fleet.interrupt("job")
    assert not office.blocked["a"]
    assert await caller == WorkflowInterrupted(run_id="job", usage=Usage(9, 1), cost=None)
    assert (await working, office.effects) == (Progress(), [])
    assert not await office.fleet.interrupt("job")


async def test_a_job_that_no_worker_gets_through_is_given_up(office):
    async def broken(session):
        raise ConnectionError

    caller = await office.start(script("One."))
    for _ in range(4):
        with pytest.raises(ConnectionError):
            await office.advance(context=broken)
    await office.advance(context=broken)
    assert "ConnectionError" in (await caller).message


async def test_a_job_that_keeps_killing_its_worker_is_given_up(office):
    class Killed(BaseException):
        pass

    async def fatal(session):
        raise Killed

    caller = await office.start(script("One."))
    for _ in range(5):
        with pytest.raises(Killed):
            await office.advance(context=fatal)
    await office.advance()
    assert "5 times" in (await caller).message


async def test_an_interrupt_ends_the_steps_of_a_job_whose_worker_died(office):
    caller = await office.start(script("One."), script([agent([("block", "a")])]))
    working = asyncio.create_task(office.advance())
    await until(lambda: office.blocked["a"])
    working.cancel()
    await asyncio.wait([working])
    assert await office.fleet.interrupt("job")
    assert (await caller).usage == Usage(27, 3)
    assert await office.worker().resume_due() == []


async def test_a_subagent_of_a_job_is_handed_over_at_the_end_of_its_turn(office):
    caller, leave = await office.start(script([agent([("block", "a")])])), asyncio.Event()
    first = asyncio.create_task(office.advance(hand_over=leave))
    await until(lambda: office.blocked["a"])
    leave.set()
    office.gates["a"].set()
    assert (await first, office.model.call_count) == (Progress(handed_over=True), 2)
    await office.advance()
    assert ((await caller).output, office.effects) == (Report(["Done."]), ["a"])


async def test_a_job_outlasts_an_outage_in_one_of_its_steps(office, monkeypatch):
    async def down(*_, **__):
        raise StorageError("Down.")

    caller = await office.start(script([("block", "a")], "Done."))
    working = asyncio.create_task(office.advance())
    await until(lambda: office.blocked["a"])
    with monkeypatch.context() as outage:
        outage.setattr(office.storage, "append", down)
        office.gates["a"].set()
        with pytest.raises(StorageError):
            await working
    await office.advance()
    assert ((await caller).output, office.effects) == (Report(["Done."]), ["a"])


async def test_deleting_a_session_spares_a_job_of_the_same_id_in_another(office):
    await office.finish(script("One."))
    first, office.session = office.session, await office.sdk.create_session()
    caller = await office.start(script("Two."))
    await office.sdk.delete_session(first)
    assert await office.fleet.interrupt("job")
    assert isinstance(await caller, WorkflowInterrupted)


async def test_a_conversation_whose_id_looks_like_a_jobs_is_advanced(office):
    run = await office.fleet.start(office.session, script("One."), conversation="workflow:42")
    await office.advance()
    assert (await run.result()).text == "One."


async def test_nobody_waits_for_a_job_whose_session_was_deleted(office):
    caller = await office.start(script("One."))
    await office.sdk.delete_session(office.session)
    [outcome] = await asyncio.gather(caller, return_exceptions=True)
    assert isinstance(outcome, WorkflowInterrupted | NotFoundError)


async def test_a_step_that_a_worker_held_only_to_its_schema_is_asked_again(office):
    @dataclass
    class Count:
        n: int

        def __post_init__(self):
            if self.n < 0:
                raise ValueError("it cannot be negative")

    class Counting:
        name = "counting"

        async def execute(self, ctx, input):
            prompt = script([("pay", "a")], '{"n": -1}', '{"n": 1}')
            return (await ctx.invoke_agent(prompt, output=Count)).output

    run = partial(office.worker().run_workflow, office.session, Counting(), None, run_id="count")
    paused = await run()
    step = paused.waits[0].conversation
    await office.sdk.relay.resume(step, allow_all(paused))
    await office.worker().relay.advance(step)
    assert ((await run()).output, office.effects) == (Count(1), ["a"])
