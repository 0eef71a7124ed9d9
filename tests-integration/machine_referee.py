"""Holds a world to the invariants: each fact in its turn, and then the state that they led to."""

from collections import deque

from machine_facts import Leased, StoreFailed
from machine_invariants import INVARIANTS
from machine_loop import at_once
from machine_record import Dossier, View

from runably_sdk import ConversationStatus, ExitReason, MessageUpdated, ToolUpdated


class Referee:
    def __init__(self, world, conversation):
        self.known = Dossier()
        self._world = world
        self._conversation = conversation
        self._recent = deque(maxlen=40)

    @property
    def leased(self):
        running = at_once(self._world.store.list_conversations(status=ConversationStatus.RUNNING))
        return bool(running)

    def review(self):
        try:
            while self._world.unreviewed:
                self._judge(*self._world.unreviewed.popleft())
            self._check_store()
            if self._world.loop.idle:
                self._check_nothing_is_left_behind()
        except AssertionError as breach:
            number = self._world.jobs.index
            lines = (f"job {number(job)}: {fact!r:.300}" for job, fact in self._recent)
            breach.add_note("\n".join(["The last facts:", *lines]))
            raise

    def _judge(self, job, fact):
        if not isinstance(fact, MessageUpdated | ToolUpdated):
            self._recent.append((job, fact))
        for invariant in INVARIANTS:
            invariant(self.known, job, fact)
        self.known.learn(job, fact)
        job.facts.append(fact)
        if isinstance(fact, Leased):
            job.view = View(self.known.entries)
        elif job.view:
            job.view.learn(fact)

    def _check_store(self):
        store, known = self._world.store, self.known
        assert list(at_once(store.list_waits(self._conversation))) == known.waits
        if known.entries:
            resting = ConversationStatus.WAITING if known.waits else ConversationStatus.IDLE
            stopped = getattr(known.entries[-1], "exit", None) is ExitReason.INTERRUPTED
            short = ConversationStatus.STOPPED if stopped else ConversationStatus.UNFINISHED
            allowed = [resting if known.at_rest else short]
            allowed += [ConversationStatus.RUNNING] * bool(known.driver)
            assert at_once(store.get_status(self._conversation)) in allowed

    def _check_nothing_is_left_behind(self):
        world, driver = self._world, self.known.driver
        assert not world.stray_errors, world.stray_errors
        for job in world.jobs:
            if job.tasks[0].done():
                assert all(task.done() for task in job.tasks), "A task outlived its run."
        if driver and driver.tasks[0].done():
            assert driver.seen(StoreFailed), "A run that is over still holds its lease."
        if all(job.tasks[0].done() for job in world.jobs):
            assert not world.clock.pending, "A timer outlived its run."
            assert not world.scenario.model.open_streams, "A stream outlived its run."
