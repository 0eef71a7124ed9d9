"""The steps that the state machine chooses from."""

import sys

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from machine_facts import Ended
from machine_referee import Referee
from machine_requests import check_requests
from machine_scenario import CHOICES, PROBE, SCRIPTS, Scenario, answer
from machine_store import CLAIM_FAULTS, FAULTS
from machine_world import LEASE_TTL, World

from runably_sdk import ExitReason, LoopConfig

_CONVERSATION = "conversation"

_WORKERS = st.sampled_from([0, 1])
_PICKS = st.sampled_from(range(6))
_PASSES = st.sampled_from([None] * 100 + [*range(1, 10)] * 3 + [*range(10, 70)])
"""How far the event loop gets before the next step. None lets it come to rest."""
_REQUESTS = st.sampled_from(["resume", "repeat", "new"])
_STOPS = st.sampled_from(["run", "turn", "call", "task", "process"])
_TROUBLE = st.none() | FAULTS | st.tuples(st.sampled_from(range(10, 70)), _STOPS)
"""A fault of the store, or a stop after so many passes."""
_RETRIES = st.sampled_from([None, "resume", "repeat", "new"])
_FATES = st.tuples(_TROUBLE, _RETRIES)
"""What befalls a request, and how the host carries on at once if that cuts it short."""
_CHOICES = st.tuples(CHOICES, CHOICES, CHOICES)
_PEOPLE = st.lists(st.tuples(_WORKERS, _CHOICES, _PASSES), min_size=2, max_size=3)
_CONFIGS = st.builds(
    LoopConfig,
    max_turns=st.sampled_from([200, 200, 200, 2]),
    total_deadline=st.sampled_from([None, None, 12]),
    per_step_timeout=st.sampled_from([None, 4]),
    per_tool_timeout=st.sampled_from([None, 3]),
)


def _pick(items, index):
    items = list(items)
    return items[index % len(items)]


def _running(machine):
    return bool(machine.world.live_jobs)


def _free(machine):
    """No run is going on, or none that can still reach the store."""
    return all(job.worker.link.stalled for job in machine.world.live_jobs)


class Runtimes(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World(Scenario)
        self.referee = Referee(self.world, _CONVERSATION)
        self.known = self.referee.known
        self.keyed = []
        self.config = LoopConfig()
        made = self.world.loop.create_task(self.world.workers[0].sdk.create_session())
        self.world.run()
        self.session = made.result()

    @initialize(config=_CONFIGS, script=SCRIPTS, fate=_FATES)
    def begin(self, config, script, fate):
        self.config = config
        self.world.scenario.script += script
        self._suffer(self._send(0, keyed=True), *fate)

    @precondition(_free)
    @rule(worker=_WORKERS, heedful=st.sampled_from([True, True, True, False]), data=st.data())
    def go_on(self, worker, heedful, data):
        """One rule, since Hypothesis turns rules off at random and a search needs all of this."""
        if heedful and self.known.waits:
            job = self._answer(worker, self.known.waits, data.draw(_CHOICES))
            fate = data.draw(st.tuples(CLAIM_FAULTS, _RETRIES) | _FATES)
        elif heedful and self.known.at_rest:
            self.world.scenario.script += data.draw(SCRIPTS)
            job, fate = self._send(worker, keyed=data.draw(st.booleans())), data.draw(_FATES)
        else:
            job = self._request(worker, data.draw(_REQUESTS), data.draw(_PICKS))
            fate = data.draw(_FATES)
        self._suffer(job, *fate)

    @precondition(_running)
    @rule(worker=_WORKERS, how=_REQUESTS, pick=_PICKS, passes=_PASSES)
    def barge_in(self, worker, how, pick, passes):
        self._request(worker, how, pick)
        self.world.run(passes)

    @precondition(lambda self: self.known.waits)
    @rule(people=_PEOPLE)
    def race_to_answer(self, people):
        waits = self.known.waits
        for worker, choices, passes in people:
            self._answer(worker, waits, choices)
            self.world.run(passes)

    @precondition(lambda self: self.world.gates)
    @rule(pick=_PICKS, passes=_PASSES)
    def let_go(self, pick, passes):
        """A tool or a stream that was held goes on."""
        self.world.open(_pick(self.world.gates, pick))
        self.world.run(passes)

    @precondition(_running)
    @rule(what=_STOPS, pick=_PICKS, passes=_PASSES)
    def stop(self, what, pick, passes):
        self._stop(_pick(self.world.live_jobs, pick), what, pick)
        self.world.run(passes)

    @precondition(_running)
    @rule(pick=_PICKS, fault=FAULTS)
    def spoil_the_store(self, pick, fault):
        self._suffer(_pick(self.world.live_jobs, pick), fault)

    @precondition(lambda self: any(worker.link.stalled for worker in self.world.workers))
    @rule(passes=_PASSES)
    def thaw(self, passes):
        for worker in self.world.workers:
            worker.link.thaw()
        self.world.run(passes)

    @precondition(lambda self: _running(self) or self.known.driver)
    @rule(seconds=st.sampled_from([LEASE_TTL + 1, 1, 5, 15]))
    def wait(self, seconds):
        self.world.wait(seconds)

    @invariant()
    def promises_hold(self):
        self.referee.review()

    def teardown(self):
        try:
            if not sys.exception():  # Not after a breach, or if Hypothesis gave the example up.
                self._check_that_it_can_be_finished()
                check_requests(self.world)
        finally:
            self.world.close()

    def _check_that_it_can_be_finished(self):
        """Whatever came before, a sound store and a willing person bring the work to its end."""
        self.world.scenario.script.clear()
        self.config = LoopConfig()
        for worker in self.world.workers:
            worker.link.fault = None
        self._let_all_runs_end()
        if self.keyed:
            self._send(0, self.keyed[-1])
            self._answer_to_the_end()
        self.world.scenario.script.append(PROBE)
        self._send(0)
        self._answer_to_the_end()

    def _answer_to_the_end(self):
        self._let_all_runs_end()
        for _ in range(40):
            job = self._answer(1, self.known.waits, ["yes"])
            self._let_all_runs_end()
            if job.seen(Ended)[0].outcome.exit is ExitReason.COMPLETED:
                return
        raise AssertionError("The conversation never comes to an end.")

    def _let_all_runs_end(self):
        world = self.world
        for _ in range(200):
            self.thaw(None)
            self.referee.review()
            if world.gates:
                world.open(next(iter(world.gates)))
            elif world.scenario.model.open_streams:  # The model has gone silent for good.
                for job in world.live_jobs:
                    self._stop(job, "turn")
            elif world.live_jobs or self.referee.leased:
                world.wait(5)
            else:
                return
        raise AssertionError("A run never ends.")

    def _request(self, worker, how, pick=0):
        if how == "resume":
            return self._resume(worker)
        return self._send(worker, _pick(reversed(self.keyed), pick) if how == "repeat" else None)

    def _send(self, worker, repeat=None, *, keyed=False):
        prompt = repeat or f"Prompt {len(self.world.jobs)}"
        self.keyed += [prompt] * keyed
        key, config = prompt if repeat or keyed else None, self.config
        options = {"conversation": _CONVERSATION, "key": key, "config": config}
        return self.world.start(
            worker, lambda sdk: sdk.send(self.session, prompt, **options), prompt=prompt
        )

    def _answer(self, worker, waits, choices):
        chosen = [(wait, _pick(choices, index)) for index, wait in enumerate(waits)]
        return self._resume(worker, tuple(answer(*pair) for pair in chosen if pair[1] != "later"))

    def _resume(self, worker, answers=()):
        config = self.config
        return self.world.start(
            worker, lambda sdk: sdk.resume(_CONVERSATION, answers, config=config), answers=answers
        )

    def _suffer(self, job, trouble, retry=None):
        match trouble:
            case (passes, what):
                self.world.run(passes)
                self.referee.review()
                self._stop(job, what, passes)
            case fault:
                job.worker.link.fault = fault
        self.world.run()
        self.referee.review()
        if retry and not (self.world.live_jobs or self.known.at_rest):
            self._request(0, retry)
            self.world.run()

    def _stop(self, job, what, pick=0):
        world, sdk = self.world, job.worker.sdk
        match what:
            case "process":
                world.crash(job.worker)
                return
            case "task":
                job.cancelled = True
                job.tasks[0].cancel()
                return
            case "call":
                parts = (
                    [part for part in job.view.order if part in job.view.open] if job.view else []
                )
                world.stop(sdk.cancel_call(_CONVERSATION, _pick(parts or [""], pick)))
            case "turn":
                world.stop(sdk.cancel_turn(_CONVERSATION))
            case "run":
                world.stop(sdk.interrupt(_CONVERSATION))
        for other in world.live_jobs:
            other.cancelled |= other.worker is job.worker
