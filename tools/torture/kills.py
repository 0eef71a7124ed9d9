"""Kill a process with SIGKILL at seeded random points, and carry on each time."""

import math
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple, Protocol

from audit import Answered, Asked, Effect, Snapshot, Truth, audit, traces
from children import Child, Finished, Parent, expect
from phases import Claimed, Phase, Probe

from runably_sdk import RunablySDK, SDKBuilder

_LONGEST_DELAY = 0.003
"""About as long as a commit takes, so that kills also land inside SQLite."""


class Scenario(Protocol):
    """The work that is interrupted. It is made in the parent, and each process gets a copy."""

    def equip(self, builder: SDKBuilder, parent: Parent, truth: Truth) -> SDKBuilder:
        """Add the model and the tools, which tell the parent of each `Effect`."""
        ...

    async def carry_on(self, sdk: RunablySDK, truth: Truth, random: Random) -> None:
        """Take the work to its end, from wherever the store says that it stands."""
        ...

    def check_finished(self, snapshot: Snapshot, truth: Truth) -> None: ...


class _Aim(NamedTuple):
    """Kill `delay` seconds after the process has reached `phase` for the `nth` time."""

    phase: Phase
    nth: int
    delay: float


class _Torturer:
    def __init__(self, kills: int) -> None:
        self._kills_left = kills
        self._aims = Counter[Phase]()
        self._exact = Counter[Phase]()
        self._delayed = Counter[Phase]()
        self._traces = Counter[str]()
        self._totals = Counter[str]()

    @property
    def done(self) -> bool:
        return not self._kills_left

    def see_through(self, scenario: Scenario, store: Path, random: Random) -> None:
        """Start one process after another, until one of them lives to finish the work."""
        truth, after_kill = Truth(), False
        while True:
            aim = None if self.done else self._aim(random, after_kill)
            work = partial(_live, scenario, store, truth, Random(random.random()))
            with Child(work) as child:
                if final := self._watch(child, aim, truth, after_kill):
                    break
            self._kills_left -= 1
            after_kill = True
        scenario.check_finished(final, truth)
        with closing(sqlite3.connect(store)) as database:
            verdict = database.execute("PRAGMA integrity_check").fetchall()
        expect(verdict == [("ok",)], f"The database is damaged: {verdict}.")
        self._totals.update(stores=1, effects=len(truth.effects), answers=len(truth.claimed))

    def _aim(self, random: Random, after_kill: bool) -> _Aim:
        """Phases take turns, or streaming would get nearly all of the kills."""
        phases = [phase for phase in Phase if after_kill or phase is not Phase.RECOVERY]
        random.shuffle(phases)
        phase = min(phases, key=lambda p: self._aims[p] + 3 * (self._exact[p] + self._delayed[p]))
        self._aims[phase] += 1
        nth = random.randint(1, {Phase.OPENING: 1, Phase.STREAMING: 30}.get(phase, 3))
        return _Aim(phase, nth, random.choice([0, random.uniform(0, _LONGEST_DELAY)]))

    def _watch(
        self, child: Child, aim: _Aim | None, truth: Truth, after_kill: bool
    ) -> Snapshot | None:
        """The store as the process left it, or None when the time has come to kill it."""
        reached, phase, deadline, snapshot = Counter[Phase](), Phase.OPENING, math.inf, None
        while deadline == math.inf or child.speaks_within(deadline - time.monotonic()):
            match news := child.hear():
                case Finished():
                    return snapshot
                case Snapshot():
                    audit(news, truth)
                    if after_kill and not snapshot:
                        self._traces.update({k: int(v) for k, v in traces(news, truth).items()})
                    snapshot = news
                    truth.finished |= news.answers
                case Claimed(answers):
                    truth.claimed += answers
                case Effect():
                    truth.effects.append(news)
                case Answered(answer):
                    truth.finished.add(answer)
                case Asked(answer):
                    expect(answer not in truth.finished, f"{answer!r} was paid for again.")
                case _:
                    phase = Phase(news)
                    reached[phase] += 1
                    if aim and (phase, reached[phase]) == aim[:2]:
                        deadline = time.monotonic() + aim.delay
            if time.monotonic() >= deadline:
                break
            child.let_go_on()
        (self._delayed if aim and aim.delay else self._exact)[phase] += 1
        return None

    def report(self) -> str:
        kills, totals = self._exact.total() + self._delayed.total(), self._totals
        lines = [
            f"{kills} kills in {totals['stores']} stores, with {totals['effects']} effects and "
            f"{totals['answers']} claimed answers.",
            "No invalid history, no effect twice, no effect missing, no claimed answer lost.",
            f"\n{'Last point reached':<36}{'at it':>8}{'after it':>10}",
            *(f"{p.value:<36}{self._exact[p]:>8}{self._delayed[p]:>10}" for p in Phase),
            f"\n{'What the next process found':<36}{'times':>8}",
            *(f"{trace:<36}{times:>8}" for trace, times in self._traces.items()),
        ]
        return "\n".join(lines)


async def _live(
    scenario: Scenario, store: Path, truth: Truth, random: Random, parent: Parent
) -> None:
    probe = Probe(store, parent)
    # With a delay a result is mostly stored with the next mark, and with none on its own.
    builder = RunablySDK.builder().with_storage(probe, write_delay=random.choice([0, 0.01]))
    builder.with_sink(probe)
    parent.tell(Phase.OPENING)
    async with scenario.equip(builder, parent, truth).build() as sdk:
        # The parent keeps out of the file, so that this process meets the dead one's log.
        parent.tell(await Snapshot.take(sdk))
        await scenario.carry_on(sdk, truth, random)
        parent.tell(await Snapshot.take(sdk))


def run(make_scenario: Callable[[Random], Scenario], folder: Path, kills: int, seed: int) -> str:
    torturer, number = _Torturer(kills), 0
    while not torturer.done:
        number += 1
        random = Random(f"{seed}/{number}")
        torturer.see_through(make_scenario(random), folder / f"{number}.db", random)
    return torturer.report()
