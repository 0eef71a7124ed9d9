"""The Temporal host, on a real server. Each worker has a runtime of its own on one store."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import pytest
from fleet.local_temporal import find_temporal, local_temporal
from harness import allow_all, until
from relay_world import World, agent, results, script
from temporalio import activity
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.worker import Replayer

from runably_sdk import (
    AbortReason,
    Answer,
    BusyError,
    CodeMode,
    ErrorKind,
    ExitReason,
    FakeClock,
    HistoryReplaced,
    LoopConfig,
    MemoryStorage,
    MockLlmClient,
    PostgresStorage,
    RunClosed,
    RunStarted,
    SleepTool,
    StorageError,
    WaitNotOpenError,
    WaitOpened,
    WorkflowBudget,
    WorkflowFailed,
    new_conversation_id,
)
from runably_temporal import Fleet, NotScheduledError, fleet_worker
from runably_temporal._workflow import WORKFLOW, ConversationWorkflow, Plan

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address(require):
    require(find_temporal(), "needs Temporal's `temporal` command")
    with local_temporal() as server:
        yield server.address


class Site(World):
    """One conversation, on a task queue of its own."""

    async def open(self, address):
        self.temporal = await Client.connect(address)
        self.id = self.queue = new_conversation_id()
        self.handle = self.temporal.get_workflow_handle(f"runably/{self.id}")
        self.sdk = self.client()
        self.session = await self.sdk.create_session()
        self.fleet = Fleet(self.temporal, self.sdk, task_queue=self.queue)
        return self

    @asynccontextmanager
    async def working(self, **options):
        temporal = await Client.connect(self.temporal.service_client.config.target_host)
        async with fleet_worker(temporal, self.worker, **{"task_queue": self.queue} | options):
            yield

    async def start(self, *turns, **options):
        return await self.fleet.start(self.session, script(*turns), conversation=self.id, **options)

    async def send(self, *turns, **options):
        return await self.fleet.send(self.session, script(*turns), conversation=self.id, **options)

    def open_on_shutdown(self, gate):
        """Once the worker that is blocked there has been told to stop."""

        async def wait():
            await activity.wait_for_worker_shutdown()
            self.gates[gate].set()

        self.opener = asyncio.create_task(wait(), context=self.variables[gate])

    async def exits(self):
        entries = await self.storage.read_entries(self.id)
        return [entry.exit for entry in entries if isinstance(entry, RunClosed)]

    async def histories(self):
        """Of every execution, once the last has ended."""
        await self.handle.result()
        last = (await self.handle.describe()).run_id
        while True:  # The list lags behind.
            listed = self.temporal.list_workflows(f"WorkflowId = '{self.handle.id}'")
            runs = [execution.run_id async for execution in listed]
            if last in runs:
                handles = [
                    self.temporal.get_workflow_handle(self.handle.id, run_id=r) for r in runs
                ]
                return [await handle.fetch_history() for handle in handles]
            await asyncio.sleep(0.1)

    async def until_failed_with(self, kind):
        while True:
            pending = (await self.handle.describe()).raw_description.pending_activities
            if any(each.last_failure.application_failure_info.type == kind for each in pending):
                return
            await asyncio.sleep(0.02)


@pytest.fixture
async def site(address):
    return await Site(MemoryStorage()).open(address)


async def test_a_run_with_an_approval_in_a_subagent_on_postgresql(address, postgres_url):
    site = await Site(PostgresStorage(postgres_url)).open(address)

    async def context(session):
        return session.id

    async with site.sdk:
        async with site.working(context=context):
            run = await site.send([agent([("pay", "a")], "Paid.")], "All paid.")
            await site.handle.result()
        assert (await site.handle.describe()).status is WorkflowExecutionStatus.COMPLETED
        async with site.working(context=context):
            assert (await site.fleet.resume(site.id, allow_all(run))).text == "All paid."
        with pytest.raises(WaitNotOpenError):
            await site.fleet.resume(site.id, allow_all(run))
    assert (site.effects, site.contexts) == (["a"], [site.session.id])


async def test_another_worker_carries_a_script_on_after_an_approval(site):
    builder = site.builder
    site.builder = lambda **options: builder(**options).with_toolsets([CodeMode()])
    code = "[await note(name='a'), await pay(name='b'), await note(name='c')]"
    async with site.working():
        run = await site.send([("run_code", {"code": code})], "Done.")
    async with site.working():
        assert (await site.fleet.resume(site.id, allow_all(run))).text == "Done."
    (result,) = await results(site.sdk, site.id)
    assert result.text == '["Did a.","Did b.","Did c."]'
    assert (site.effects, site.model.call_count) == (["a", "b", "c"], 2)


async def test_history_holds_ids_alone_and_replays(site):
    failures = [StorageError("SECRET outage")]
    append = site.storage.append

    async def flaky(*arguments, **options):
        if site.model.call_count and failures:
            raise failures.pop()
        await append(*arguments, **options)

    site.storage.append = flaky
    async with site.working():
        turns = [agent([("pay", "SECRET")], "SECRET"), agent("SECRET")], "SECRET"
        run = await site.send(*turns, key="SECRET")
        assert (await site.fleet.resume(site.id, allow_all(run))).text == "SECRET"
        assert "SECRET" in (await site.send(model="secret/model")).error.message.upper()
        histories = await site.histories()
    stored = b"".join(event.SerializeToString() for each in histories for event in each.events)
    assert run.waits[0].conversation.encode() in stored
    assert b"StorageError" in stored
    assert b"SECRET" not in stored.upper()
    for history in histories:
        await Replayer(workflows=[ConversationWorkflow]).replay_workflow(history)


async def test_refusals_and_permanent_errors_reach_the_caller(site):
    started = await site.start(model="other/model")
    with pytest.raises(BusyError):
        await site.send()
    async with site.working():
        assert (await started.result()).error.kind is ErrorKind.CONFIGURATION
        await site.handle.result()


@pytest.mark.parametrize("retry", ["key", "resume"])
async def test_a_request_that_temporal_never_heard_of_is_completed_by_a_retry(site, address, retry):
    astray = Fleet(await Client.connect(address, namespace="absent"), site.sdk)
    with pytest.raises(NotScheduledError, match="is stored") as caught:
        await astray.send(site.session, script("One."), conversation=site.id, key="k")
    async with site.working():
        if retry == "key":
            run = await site.send("One.", key="k")
        else:
            run = await site.fleet.resume(caught.value.conversation)
    assert (run.text, len((await site.sdk.state(site.id)).messages)) == ("One.", 2)


async def test_a_request_with_no_task_queue_is_said_to_be_stored(site):
    site.fleet = Fleet(site.temporal, site.sdk, task_queue=lambda s: s.metadata["machine"])
    with pytest.raises(NotScheduledError) as caught:
        await site.send("One.")
    assert isinstance(caught.value.__cause__, KeyError)


async def test_a_request_has_its_own_deadline_though_an_earlier_drive_is_still_queued(site):
    clock, config = FakeClock(), LoopConfig(total_deadline=60)
    site.worker = lambda: site.builder().with_clock(clock).build()
    site.fleet = Fleet(site.temporal, site.worker(), task_queue=site.queue)
    await site.start("One.", config=config)
    await site.fleet.interrupt(site.id)
    clock.advance(time.time() - clock.now() + 600)
    second = await site.start("Two.", config=config)
    async with site.working():
        assert (await second.result()).text == "Two."


async def test_a_cancelled_send_is_still_run(site):
    append, storing = site.storage.append, asyncio.Event()

    async def slow(*arguments, **options):
        storing.set()
        await site.gates["store"].wait()
        await append(*arguments, **options)

    site.storage.append = slow
    site.fleet = Fleet(site.temporal, site.client(), task_queue=site.queue)
    sending = asyncio.create_task(site.send([("note", "a")]))
    await storing.wait()
    sending.cancel()
    site.gates["store"].set()
    await asyncio.wait([sending])
    async with site.working():
        await site.handle.result()
    assert (sending.cancelled(), site.effects) == (True, ["a"])


async def test_a_request_that_comes_as_a_drive_ends_is_not_lost(site):
    release, seen = site.storage.release_lease, []

    async def slow_to_report(lease):
        await release(lease)
        if activity.in_activity():
            seen.append(lease)
            await site.gates["report"].wait()

    site.storage.release_lease = slow_to_report
    async with site.working():
        assert (await site.send("One.")).text == "One."
        second = await site.start("Two.")
        assert len(seen) == 1
        site.gates["report"].set()
        assert (await second.result()).text == "Two."


async def test_the_lease_of_a_silent_driver_is_waited_out(site):
    started = await site.start("One.")
    lease = await site.storage.acquire_lease(site.id, 600)
    async with site.working():
        await site.until_failed_with("BusyError")
        await site.storage.renew_lease(lease, 0)
        assert (await started.result()).text == "One."


async def test_waiting_for_a_result_outlasts_an_outage(site):
    failures, wait = [StorageError("The database is down.")], site.storage.wait_for_entries

    async def flaky(*arguments):
        if failures:
            raise failures.pop()
        return await wait(*arguments)

    site.storage.wait_for_entries = flaky
    site.fleet = Fleet(site.temporal, site.client(), task_queue=site.queue)
    sending = asyncio.create_task(site.send("One."))
    await until(lambda: not failures)
    async with site.working():
        assert (await sending).text == "One."


async def test_nested_subagents_need_no_more_than_one_slot(site):
    async with site.working(max_drives=1):
        run = await site.send([agent([agent([agent("Deep.")])]), agent([("note", "a")])])
    assert (run.text, site.effects) == ("Done.", ["a"])


async def test_subagents_spread_over_workers_up_to_the_trees_limit(site):
    blocking = agent([("block", "a")])
    async with AsyncExitStack() as workers:
        for _ in range(3):
            await workers.enter_async_context(site.working(max_drives=1))
        config = LoopConfig(subagent_concurrency=2)
        started = await site.start([blocking] * 3, config=config)
        await until(lambda: site.blocked["a"] == 2)
        assert len((await site.handle.describe()).raw_description.pending_activities) == 2
        site.gates["a"].set()
        assert (await started.result()).text == "Done."


async def test_one_branch_is_answered_while_another_still_works(site):
    async with site.working():
        started = await site.start([agent([("block", "a")]), agent([("pay", "b")])])
        await until(lambda: site.blocked["a"] and WaitOpened in map(type, site.events))
        waits = await site.sdk.waits(site.id)
        answering = asyncio.create_task(site.fleet.resume(site.id, [Answer.allow(waits[0].id)]))
        await until(lambda: site.effects == ["b"])
        site.gates["a"].set()
        assert (await answering).text == "Done."
        assert (await started.result()).text == "Done."


async def test_an_interrupt_reaches_queued_and_running_work(site):
    queued = await site.start("One.")
    assert await site.fleet.interrupt(site.id)
    assert (await queued.result()).exit is ExitReason.INTERRUPTED
    async with site.working():
        running = await site.start([agent([("block", "a")])])
        await until(lambda: site.blocked["a"])
        assert await site.fleet.interrupt(site.id)
        assert (site.blocked["a"], (await running.result()).exit) == (0, ExitReason.INTERRUPTED)
        await site.handle.result()
    assert (site.model.call_count, await site.fleet.interrupt(site.id)) == (2, False)


async def test_a_worker_that_stops_hands_over_at_the_end_of_the_turn(site):
    started = await site.start([("block", "a"), ("note", "b")], [("note", "c")])
    async with site.working():
        await until(lambda: site.blocked["a"])
        site.open_on_shutdown("a")
    assert (site.effects, await site.exits()) == (["a", "b"], [])
    async with site.working():
        assert (await started.result()).text == "Done."
    assert site.effects == ["a", "b", "c"]


async def test_a_turn_that_outlasts_the_grace_is_dropped_as_in_a_crash(site):
    started = await site.start([("block", "a")])
    async with site.working(grace=0.1):
        await until(lambda: site.blocked["a"])
    async with site.working():
        assert (await started.result()).text == "Done."
    assert [r.reason for r in await results(site.sdk, site.id)] == [AbortReason.OUTCOME_UNKNOWN]
    assert await site.exits() == [ExitReason.COMPLETED]


async def test_a_drive_that_lost_its_heartbeat_is_not_interrupted(site, monkeypatch, caplog):
    site.fleet = Fleet(site.temporal, site.sdk, task_queue=site.queue, heartbeat_timeout=1)
    caplog.set_level(logging.DEBUG, "temporalio.worker._activity")
    async with site.working():
        with monkeypatch.context() as silenced:
            silenced.setattr("temporalio.activity.heartbeat", lambda: None)
            started = await site.start([("block", "a")], [("note", "b")])
            await until(lambda: site.blocked["a"])
            await site.until_failed_with("BusyError")
        await until(lambda: "Cancelling activity" in caplog.text)
        site.gates["a"].set()
        assert (await started.result()).text == "Done."
    assert (site.effects, await site.exits()) == (["a", "b"], [ExitReason.COMPLETED])
    assert sum(isinstance(event, RunStarted) for event in site.events) >= 2


async def test_a_long_history_is_left_behind(site):
    submitted = await site.sdk.relay.send(
        site.session,
        script([agent("One."), agent("Two.")], [agent("Three.")]),
        conversation=site.id,
    )
    plan = Plan(site.id, heartbeat_timeout=30, max_events=12)
    await site.temporal.start_workflow(WORKFLOW, plan, id=site.handle.id, task_queue=site.queue)
    async with site.working():
        assert (await submitted.result()).text == "Done."
        lengths = [len(history.events) for history in await site.histories()]
    assert len(lengths) > 1
    assert max(lengths) < 30


async def test_a_session_is_pinned_to_its_task_queue(site):
    site.session = await site.sdk.create_session(metadata={"machine": f"{site.queue}-7"})
    site.fleet = Fleet(site.temporal, site.sdk, task_queue=lambda s: s.metadata["machine"])
    async with site.working(task_queue=f"{site.queue}-7"):
        run = await site.send([agent([("pay", "a")])])
        assert (await site.fleet.resume(run.waits[0].conversation, allow_all(run))).text == "Done."


class Tally:
    name = "tally"

    async def execute(self, ctx, input):
        async def count(ctx, name):
            return await ctx.invoke_agent(script([("block", name)], '{"value": 2}'), output=int)

        return sum(outcome.output for outcome in (await ctx.fanout(input, count)).outcomes)


async def test_the_steps_of_a_workflow_run_on_workers(site):
    async with site.working(max_drives=1), site.working(max_drives=1):
        running = asyncio.create_task(site.fleet.run_workflow(site.session, Tally(), ["a", "b"]))
        await until(lambda: site.blocked.total() == 2)
        for gate in site.gates.values():
            gate.set()
        assert (await running).output == 4


async def test_a_step_that_its_workflow_gives_up_on_is_interrupted(site):
    budget = WorkflowBudget(timeout=0.2)
    outcome = await site.fleet.run_workflow(site.session, Tally(), ["a"], budget=budget)
    assert isinstance(outcome, WorkflowFailed)
    [step] = await site.sdk.list_conversations()
    site.id = step.id
    assert await site.exits() == [ExitReason.INTERRUPTED]


async def test_a_registered_workflow_outlives_its_caller(site):
    site.worker = lambda: site.builder().with_workflows(Tally()).build()
    site.fleet = Fleet(site.temporal, site.worker(), task_queue=site.queue)
    run = partial(site.fleet.run_workflow, site.session, "tally", ["a"], run_id=site.id)
    async with site.working(max_drives=1):
        caller = asyncio.create_task(run())
        await until(lambda: site.blocked["a"])
        caller.cancel()
        site.gates["a"].set()
        await until(lambda: site.model.call_count == 2)
        assert (await run()).output == 2
    assert (site.effects, site.model.call_count) == (["a"], 2)


async def test_a_timer_wakes_a_sleeping_conversation(site):
    site.worker = lambda: site.builder().with_toolsets([SleepTool()]).build()
    async with site.working():
        assert (await site.send([("sleep", {"seconds": 1})], "Up.")).waits[0].kind == "time"
        await site.handle.result()
    assert (await site.sdk.state(site.id)).messages[-1].text == "Up."


async def test_a_worker_compacts(site):
    async with site.working():
        for _ in range(4):
            await site.send("A long answer. " * 400)
        site.model = MockLlmClient(default="The summary.")
        assert (await site.fleet.compact(site.id)).exit is ExitReason.COMPLETED
    assert HistoryReplaced in map(type, await site.storage.read_entries(site.id))
