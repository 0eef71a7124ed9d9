"""Trees of agents, and workflows of such trees, on two runtimes that share a store.

What is checked after every step is in `machine_forest.py`. To search for longer:

    RUNABLY_TREE_EXAMPLES=2000 uv run pytest tests-integration/test_tree_machine.py
"""

import asyncio
import logging
import os
import sys
from itertools import count
from random import Random
from unittest import mock

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from machine_facts import Ended
from machine_forest import PLANS, Forest, ForestReferee
from machine_loop import at_once
from machine_requests import check_requests
from machine_store import Fault, Link
from machine_world import LEASE_TTL, World

from runably_sdk import (
    Answer,
    BusyError,
    ConversationStatus,
    ExitReason,
    WorkflowCompleted,
)

EXAMPLES = int(os.environ.get("RUNABLY_TREE_EXAMPLES", "30"))
ROOT = "root"

pytestmark = [pytest.mark.slow, pytest.mark.timeout(20 * EXAMPLES)]

WORKERS = st.sampled_from([0, 1])
PICKS = st.sampled_from(range(6))
PASSES = st.none() | st.sampled_from(range(1, 120))
"""How far the event loop gets before the next step. None lets it come to rest."""
STOPS = st.sampled_from(["run", "task", "process"])
FAULTS = st.builds(
    lambda kind, point, committed: Fault(kind, *point, committed),
    st.sampled_from(["crash", "crash", "fail", "stall"]),
    st.tuples(st.none(), st.sampled_from(range(60)))
    | st.tuples(
        st.sampled_from(
            [
                *["CallParked", "CallStarted", "CallSettled", "RunClosed", "append_all"],
                *["create_conversation", "acquire_lease", "put_record"],
            ]
        ),
        st.sampled_from(range(4)),
    ),
    st.booleans(),
)
TROUBLE = st.none() | FAULTS | st.tuples(st.sampled_from(range(5, 250)), STOPS)
"""A fault of the store, or a stop after so many passes."""
PEOPLE = st.lists(st.tuples(WORKERS, PICKS, st.booleans(), PASSES), min_size=2, max_size=3)


def _pick(items, index):
    items = list(items)
    return items[index % len(items)]


class Host(RuleBasedStateMachine):
    """What can happen to trees and to workflows alike. Every rule applies in every state."""

    def __init__(self):
        super().__init__()
        self._same_ids = mock.patch("os.urandom", Random(0).randbytes)
        self._same_ids.start()
        self.world = World(Forest)
        self.world.loop.run_in_executor = self._without_a_thread
        self.referee = ForestReferee(self.world)
        made = self.world.loop.create_task(self.world.workers[0].sdk.create_session())
        self.world.run()
        self.session = made.result()

    def _without_a_thread(self, _, work):
        """Agents' files are looked for in one, which would make runs unrepeatable."""
        done = self.world.loop.create_future()
        done.set_result(work())
        return done

    @rule(worker=WORKERS, pick=PICKS, allow=st.sampled_from([True, True, False]), trouble=TROUBLE)
    def go_on(self, worker, pick, allow, trouble):
        job = self.answer(worker, pick, allow) if pick else self.carry_on(worker, allow)
        self.suffer(job, trouble)

    @rule(people=PEOPLE)
    def race_to_answer(self, people):
        for worker, pick, allow, passes in people:
            self.answer(worker, pick, allow)
            self.world.run(passes)

    @rule(pick=PICKS, trouble=TROUBLE)
    def let_go(self, pick, trouble):
        job = self._live_job(pick)
        if self.world.gates:
            self.world.open(_pick(self.world.gates, pick))
        self.suffer(job, trouble)

    @rule(pick=PICKS, what=STOPS, fault=st.none() | FAULTS)
    def stop(self, pick, what, fault):
        job = self._live_job(pick)
        self._stop(job, what)
        self.suffer(job, fault)

    @rule(pick=PICKS, which=PICKS, passes=PASSES)
    def interrupt_one_branch(self, pick, which, passes):
        sdk = self._live_job(pick).worker.sdk
        self.world.stop(sdk.interrupt(_pick(self.referee.known or [ROOT], which)))
        self.world.run(passes)

    @rule(seconds=st.sampled_from([1, LEASE_TTL + 1]), thaw=st.booleans())
    def wait(self, seconds, thaw):
        self.world.wait(seconds)
        for worker in self.world.workers if thaw else ():
            worker.link.thaw()
        self.world.run()

    @invariant()
    def promises_hold(self):
        self.referee.review()

    def answer(self, worker, pick, allow=True):
        if not self.referee.questions:
            return self.carry_on(worker, pick)
        wait = _pick(self.referee.questions, pick)
        answers = [Answer.allow(wait.id) if allow else Answer.deny(wait.id)]
        through = self.door_to(wait, pick)
        return self.request(worker, lambda runs: runs.resume(through, answers))

    def request(self, worker, make):
        return self.world.start(worker, make)

    def suffer(self, job, trouble):
        match trouble:
            case (passes, what):
                self.world.run(passes)
                self._stop(job, what)
            case fault:
                job.worker.link.fault = fault
        self.world.run()

    def _live_job(self, pick):
        if jobs := self.world.live_jobs:
            return _pick(jobs, pick)
        job = self.answer(0, pick)
        self.world.run(10 + 15 * pick)
        return job

    def _stop(self, job, what):
        match what:
            case "process":
                self.world.crash(job.worker)
            case "task":
                job.tasks[0].cancel()
            case "run":
                self.world.stop(job.worker.sdk.interrupt(ROOT))

    def teardown(self):
        try:
            if not sys.exception() and self.world.jobs:
                self._check_that_it_can_be_finished()
                check_requests(self.world)
        finally:
            self.world.close()
            self._same_ids.stop()

    def _check_that_it_can_be_finished(self):
        """Whatever came before, a sound store and a willing person bring the work to its end."""
        referee = self.referee
        for worker in self.world.workers:
            worker.link.fault = None
        self._let_all_runs_end()
        for _ in range(40):
            job = self.carry_on(0, 1)
            self._let_all_runs_end()
            outcome = job.seen(Ended)[0].outcome
            assert not isinstance(outcome, Exception), f"It cannot be carried on: {outcome!r}"
            for conversation, known in referee.known.items():
                assert referee.is_wanted(conversation) or not known.unsettled, "It is an orphan."
            shown = {wait.id for wait in getattr(outcome, "waits", ())}
            assert shown == {wait.id for wait in referee.questions}, "A question is hidden."
            if self.is_done(outcome):
                return
            if referee.questions:
                self.answer(1, 0)
                self._let_all_runs_end()
        raise AssertionError("A parent is stranded.")

    def _let_all_runs_end(self):
        world = self.world
        for _ in range(100):
            for worker in world.workers:
                worker.link.thaw()
            world.run()
            self.referee.review()
            leased = at_once(world.store.list_conversations(status=ConversationStatus.RUNNING))
            if world.gates:
                world.open(next(iter(world.gates)))
            elif world.live_jobs or leased:
                world.wait(2)
            else:
                return
        raise AssertionError("A run never ends.")


class Trees(Host):
    @initialize(plan=PLANS, trouble=TROUBLE)
    def begin(self, plan, trouble):
        self.numbers = count(1)
        self.send_anew(0, plan, trouble)

    @rule(worker=WORKERS, plan=st.just([]) | PLANS, trouble=TROUBLE)
    def send_anew(self, worker, plan, trouble):
        self.prompt = self.world.scenario.plant(f"Task {next(self.numbers)}", plan)
        self.suffer(self.carry_on(worker, 1), trouble)

    def carry_on(self, worker, pick):
        if not pick % 2:
            return self.request(worker, lambda runs: runs.resume(ROOT))
        stored = [message.key for message in self.referee.known[ROOT].messages if message.key]
        # One that was sent earlier may have been stored later, and so have overtaken this one.
        prompt = stored[-1] if self.prompt in stored else self.prompt
        return self.request(
            worker, lambda runs: runs.send(self.session, prompt, conversation=ROOT, key=prompt)
        )

    def door_to(self, wait, pick):
        return ROOT if pick % 2 else wait.conversation

    def is_done(self, run):
        return run.exit is ExitReason.COMPLETED


class RelayedTrees(Trees):
    """Each request is stored, and then advanced step by step, as a fleet does it."""

    def request(self, worker, make):
        async def serve(sdk):
            try:
                run = await make(sdk.relay)
            except BusyError:  # An earlier request may have lost the worker that had it.
                await _see_through(sdk.relay, ROOT)
                run = await make(sdk.relay)
            await _see_through(sdk.relay, ROOT)
            return await run.result()

        return self.world.start(worker, serve)


async def _see_through(relay, conversation):
    while True:
        try:
            progress = await relay.advance(conversation, root=ROOT)
        except BusyError:
            await asyncio.sleep(1)
            continue
        if not progress.children:
            return
        below = (_see_through(relay, child) for child in progress.children)
        for failure in filter(None, await asyncio.gather(*below, return_exceptions=True)):
            raise failure


class _Report:
    name = "report"

    async def execute(self, ctx, tasks):
        *first, last = tasks
        found = await ctx.fanout(first, lambda ctx, task: ctx.invoke_agent(task))
        return [*found.outputs, (await ctx.invoke_agent(last)).text]


class Workflows(Host):
    @initialize(plan=PLANS, trouble=TROUBLE)
    def begin(self, plan, trouble):
        plans = {"Deep": plan, "Plain": ["write"], "Asks": ["pay"], "Last": ["slow"]}
        self.tasks = [self.world.scenario.plant(*each) for each in plans.items()]
        self.suffer(self.carry_on(0, 1), trouble)

    def carry_on(self, worker, _):
        return self.world.start(
            worker, lambda sdk: sdk.run_workflow(self.session, _Report(), self.tasks, run_id=ROOT)
        )

    def door_to(self, wait, _):
        return wait.conversation

    def is_done(self, run):
        if done := isinstance(run, WorkflowCompleted):
            assert run.output == [f"On {task}." for task in self.tasks]
        return done


@pytest.fixture(autouse=True)
def quiet():
    """Many failures are logged on purpose."""
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


def search(machine, **options):
    limits = settings(max_examples=EXAMPLES, stateful_step_count=10, **options)
    run_state_machine_as_test(machine, settings=limits)


@pytest.mark.parametrize("machine", [Trees, RelayedTrees, Workflows])
def test_no_order_of_events_strands_orphans_or_repeats_anything(machine):
    search(machine)


def test_a_runtime_that_cannot_see_what_children_have_done_is_caught(monkeypatch):
    async def blind(link, conversation, *after):
        return (
            await link._perform("read_entries", conversation, *after)
            if conversation == ROOT
            else []
        )

    monkeypatch.setattr(Link, "read_entries", blind, raising=False)
    with pytest.raises(AssertionError, match="A task was started twice"):
        search(Trees, phases=[Phase.generate], report_multiple_bugs=False)
