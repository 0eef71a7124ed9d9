"""Handoffs, outside results, timers and guardrails on two runtimes, under faults, in any order.

RUNABLY_MACHINE_EXAMPLES=10000 uv run pytest tests-integration/test_customer_machine.py
"""

import asyncio
import logging
import os
import sys
from collections import Counter, deque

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
from machine_facts import Affected, Ended, Requested, Stored, current_job
from machine_loop import at_once
from machine_store import FAULTS
from machine_world import LEASE_TTL, World

from runably_sdk import (
    AgentDefinition,
    Answer,
    CallAnswered,
    ErrorKind,
    ExitReason,
    ExternalTool,
    MemoryStorage,
    MockLlmClient,
    NoHooks,
    RunablyError,
    RunResult,
    SleepTool,
    ToolContext,
    ToolSuccess,
    Transcript,
    Turn,
    Verdict,
    tool,
    verify_protocol_invariants,
)

EXAMPLES = int(os.environ.get("RUNABLY_MACHINE_EXAMPLES", "60"))
CHAT, CARD, BANNED = "chat", "4111 1111", "guarantee"
AGENTS = ("triage", "billing")

pytestmark = [pytest.mark.slow, pytest.mark.timeout(5 * EXAMPLES)]

_STEPS = st.sampled_from(["handoff", "locate", "sleep", "pay"] * 3 + ["ban", "break off"])
_SCRIPTS = st.lists(st.lists(_STEPS, min_size=1, max_size=3, unique=True), min_size=1, max_size=3)
_WORKERS = st.sampled_from([0, 1])
_PASSES = st.sampled_from([None] * 60 + [*range(1, 60)])
_FATES = st.tuples(_WORKERS, st.none() | FAULTS, _PASSES)


@pytest.fixture(autouse=True)
def valid_histories():
    """The machine checks each request itself, and its failures are logged on purpose."""
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


class Desk(NoHooks):
    def __init__(self, world):
        self.script, self.model, self._world = deque(), MockLlmClient(default=self._reply), world

    def equip(self, builder):
        @tool(approval=True, expires=20)
        async def pay(note: str, ctx: ToolContext) -> str:
            self._world.note(Affected(ctx))
            return "Paid."

        builder.with_agents(*(AgentDefinition(name, name, handoffs=AGENTS) for name in AGENTS))
        tools = [pay, ExternalTool("locate", expires=20), SleepTool()]
        return builder.with_model(self.model).with_toolsets(tools).with_hooks(self)

    async def on_prompt(self, state):
        state.text = state.text.replace(CARD, "[card]")
        state.refusal = "No." if BANNED in state.text else None

    async def on_reply(self, state):
        await self.on_prompt(state)
        for call in state.calls:
            if call.name == "pay":
                call.arguments["note"] = "[card]"

    def _reply(self, request):
        self._world.note(Requested(request))
        turn = Turn().text(CARD[:3], CARD[3:])
        other = AGENTS[request.system.sections[0] == AGENTS[0]]
        arguments = {"handoff": {"agent": other}, "sleep": {"seconds": 10}, "pay": {"note": CARD}}
        heard = self.script and not current_job.get().worker.dead
        steps = self.script.popleft() if heard else []
        for step in steps:
            if step == "ban":
                turn = turn.text(BANNED)
            elif step != "break off":
                turn = turn.tool_call(step, arguments.get(step, {}))
        return turn.error(ErrorKind.SERVER) if "break off" in steps else turn


class Customers(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world, self.prompts, self.once = World(Desk), [], Counter()
        made = self.world.loop.create_task(self.world.workers[0].sdk.create_session(agents=AGENTS))
        self.world.run()
        self.session = made.result()

    @property
    def stored(self):
        found = at_once(self.world.store.list_conversations())
        return Transcript(at_once(self.world.store.read_entries(CHAT)) if found else [])

    @initialize(script=_SCRIPTS, fate=_FATES)
    def begin(self, script, fate):
        self.say(script, CARD, "decline", fate)

    @rule(
        script=_SCRIPTS,
        text=st.sampled_from([CARD, CARD, BANNED]),
        on_wait=st.sampled_from(["decline", "queue", "refuse"]),
        fate=_FATES,
    )
    def say(self, script, text, on_wait, fate):
        self.world.scenario.script += script
        options = {"conversation": CHAT, "key": str(len(self.prompts)), "on_wait": on_wait}
        self.prompts.append(lambda sdk: sdk.send(self.session, text, **options))
        self._start(self.prompts[-1], *fate)

    @rule(fate=_FATES)
    def say_it_again(self, fate):
        self._start(self.prompts[-1], *fate)

    @rule(fates=st.lists(_FATES, min_size=1, max_size=2))
    def race_to_answer(self, fates):
        waits = [wait for wait in self.stored.waits if wait.kind != "time"]
        for number, fate in enumerate(fates):
            answers = [
                Answer.returned(w.id, f"From {number}.")
                if w.kind == "result"
                else Answer.allow(w.id)
                for w in waits
            ]
            self._start(lambda sdk, answers=answers: sdk.resume(CHAT, answers), *fate)

    @rule(seconds=st.sampled_from([0, 9, 10, 20]), fates=st.lists(_FATES, min_size=1, max_size=2))
    def race_to_sweep(self, seconds, fates):
        self._wait(seconds)
        for fate in fates:
            self._start(lambda sdk: sdk.resume_due(concurrency=1), *fate)

    @rule(worker=_WORKERS)
    def crash(self, worker):
        self.world.crash(self.world.workers[worker])
        self.world.run()

    @invariant()
    def promises_hold(self):
        while self.world.unreviewed:
            _, fact = self.world.unreviewed.popleft()
            assert not any(text in repr(fact) for text in (CARD, BANNED)), "A guardrail leaked."
            self._check(fact)
        for call in (call for message in self.stored.messages for call in message.calls):
            if isinstance(call.result, ToolSuccess) and call.name != "handoff":
                [answer] = (given.answer for given in call.answered)
                assert answer.verdict is not Verdict.DENY, "A call that was given up has succeeded."
                assert call.name != "locate" or answer.result == call.result, "A result was lost."
        assert max(self.once.values(), default=1) == 1, "An answer or an effect came twice."

    def _check(self, fact):
        match fact:
            case Requested(request):
                verify_protocol_invariants(request.messages)
                results = [call.result for message in request.messages for call in message.calls]
                handed = [r.handoff for r in results if isinstance(r, ToolSuccess) and r.handoff]
                assert request.system.sections[0] == [AGENTS[0], *handed][-1], "A handoff was lost."
            case Stored(_, CallAnswered(answer)):
                self.once["answer", answer.wait] += 1
                if answer.by_the_clock:
                    calls = (call for message in self.stored.messages for call in message.calls)
                    [wait] = (g.wait for c in calls for g in c.answered if g.wait.id == answer.wait)
                    assert wait.until <= self.world.clock.now(), "The clock answered early."
            case Affected(ctx):
                self.once["effect", ctx.part] += 1
            case Ended(RunResult(error=error)) if error:
                assert error.kind is not ErrorKind.INTERNAL, error
            case Ended(BaseException() as error):
                assert isinstance(error, RunablyError | asyncio.CancelledError), repr(error)

    def teardown(self):
        try:
            if self.prompts and not sys.exception():
                self._check_that_the_clock_alone_ends_every_wait()
        finally:
            self.world.close()

    def _check_that_the_clock_alone_ends_every_wait(self):
        self.world.scenario.script.clear()
        for _ in range(6):
            for worker in self.world.workers:
                worker.link.fault = None
                worker.link.thaw()
            self.race_to_sweep(LEASE_TTL + 1, [(0, None, None)])
            self.promises_hold()
            stored = self.stored
            if not (stored.waits or stored.run_is_open or self.world.live_jobs):
                break
        assert not stored.waits, "A timer never fired."
        self.say([], "Thanks.", "decline", (1, None, None))
        self.promises_hold()
        assert self.stored.closed.exit is ExitReason.COMPLETED

    def _start(self, request, worker, fault, passes):
        self.world.workers[worker].link.fault = fault
        self.world.start(worker, request)
        self.world.run(passes)

    def _wait(self, seconds):
        self.promises_hold()  # While the time is still what it was.
        self.world.wait(seconds)


def search(**options):
    limits = settings(max_examples=EXAMPLES, stateful_step_count=12, **options)
    run_state_machine_as_test(Customers, settings=limits)


def test_no_order_of_events_breaks_a_promise_to_a_customer():
    search()


def test_a_store_that_forgets_what_is_due_is_caught(monkeypatch):
    async def nothing(self, now):
        return []

    monkeypatch.setattr(MemoryStorage, "list_due", nothing)
    with pytest.raises(AssertionError, match="A timer never fired"):
        search(phases=[Phase.generate], report_multiple_bugs=False)
