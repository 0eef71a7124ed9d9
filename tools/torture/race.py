"""Have several processes answer one approval at the same moment."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

from audit import Effect, Snapshot, Truth, audit
from children import Child, Finished, Parent, expect, next_to_speak

from runably_sdk import (
    Answer,
    BusyError,
    ConflictError,
    MockLlmClient,
    Remember,
    RunablySDK,
    SqliteStorage,
    ToolContext,
    Turn,
    WaitNotOpenError,
    tool,
)

_CONVERSATION = "race"


class _Ready(NamedTuple):
    pass


class _SavedRule(NamedTuple):
    """A process tried to, whether or not the rule was there already."""

    key: str


class _Won(NamedTuple):
    answer: Answer


class _Lost(NamedTuple):
    error: type[ConflictError]


class _Store(SqliteStorage):
    def __init__(self, path: Path, parent: Parent) -> None:
        super().__init__(path)
        self._parent = parent

    async def put_record(self, namespace: str, key: str, value: bytes, *, expected: int) -> int:
        if namespace == "permission-grants":
            self._parent.tell(_SavedRule(key))
        return await super().put_record(namespace, key, value, expected=expected)


def _sdk(store: Path, parent: Parent) -> RunablySDK:
    @tool(approval=True)
    def pay(payee: str, ctx: ToolContext[None]) -> str:
        parent.tell(Effect(payee, ctx.part, ctx.idempotency_key))
        return "Paid."

    turns = [Turn().tool_call("pay", {"payee": payee}) for payee in ("first", "second")]
    model = MockLlmClient.from_turns(turns[0], "Done.", turns[1], "Done.", by_history=True)
    builder = RunablySDK.builder().with_storage(_Store(store, parent))
    return builder.with_toolsets([pay]).with_model(model).build()


async def _pause(store: Path, parent: Parent) -> None:
    async with _sdk(store, parent) as sdk:
        await sdk.send(await sdk.create_session(store.parent), "Pay.", conversation=_CONVERSATION)


async def _compete(store: Path, scope: Remember, delay: float, parent: Parent) -> None:
    """One who is told that the conversation is busy tries again, as a web client would."""
    async with _sdk(store, parent) as sdk:
        (wait,) = await sdk.waits(_CONVERSATION)
        answer = Answer.allow(wait.id, remember=scope)
        parent.tell(_Ready())
        await asyncio.sleep(delay)
        while True:
            try:
                run = await sdk.resume(_CONVERSATION, [answer])
            except BusyError as error:
                parent.tell(_Lost(type(error)))
                await asyncio.sleep(0.05)
            except WaitNotOpenError as error:
                return parent.tell(_Lost(type(error)))
            else:
                expect(run.text == "Done.", f"The winner got {run}.")
                return parent.tell(_Won(answer))


async def _pay_again(store: Path, parent: Parent) -> None:
    async with _sdk(store, parent) as sdk:
        (session,) = await sdk.list_sessions()
        run = await sdk.send(session, "Again.", conversation=_CONVERSATION)
        expect(not run.waits, "The winner's rule does not cover the next call.")
        parent.tell(await Snapshot.take(sdk))


def _hear_out(children: Sequence[Child]) -> list[list[object]]:
    """All that each says from now on."""
    said = {child: list[object]() for child in children}
    living = list(children)
    while living:
        child = next_to_speak(living)
        if isinstance(news := child.hear(), Finished):
            living.remove(child)
        else:
            said[child].append(news)
            child.let_go_on()
    return list(said.values())


def _round(store: Path, processes: int, random: Random) -> list[list[object]]:
    """What each racer said, once it has been checked."""
    with Child(partial(_pause, store)) as child:
        expect(_hear_out([child]) == [[]], "The call ran before it was approved.")

    spread = random.choice([0, 0, 0.01, 0.5])  # From a dead heat to one that is long over.
    with ExitStack() as stack:
        racers: list[Child] = []
        for _ in range(processes):
            work = partial(
                _compete, store, random.choice(list(Remember)), random.uniform(0, spread)
            )
            racers.append(stack.enter_context(Child(work)))
        for racer in racers:
            racer.hear()
        for racer in random.sample(racers, processes):
            racer.let_go_on()
        reports = _hear_out(racers)

    winners = [said for said in reports if not all(isinstance(news, _Lost) for news in said)]
    expect(len(winners) == 1, f"{len(winners)} processes won, paid or saved a rule: {winners}.")
    deeds = [news for news in winners[0] if not isinstance(news, _Lost)]
    expect(list(map(type, deeds)) == [_SavedRule, Effect, _Won], f"The winner did {deeds}.")

    with Child(partial(_pay_again, store)) as child:
        deeds += _hear_out([child])[0]
    effects = [news for news in deeds if isinstance(news, Effect)]
    answers = [news.answer for news in deeds if isinstance(news, _Won)]
    (snapshot,) = (news for news in deeds if isinstance(news, Snapshot))
    audit(snapshot, Truth(effects, answers))
    return reports


def run(folder: Path, rounds: int, processes: int, seed: int) -> str:
    random, wins, losers = Random(seed), Counter[int](), list[list[object]]()
    for number in range(1, rounds + 1):
        for place, said in enumerate(_round(folder / f"{number}.db", processes, random)):
            if isinstance(said[-1], _Won):
                wins[place] += 1
            else:
                losers.append(said)
    late = sum(said[-1] == _Lost(WaitNotOpenError) for said in losers)
    busy = sum(_Lost(BusyError) in said for said in losers)
    lines = [
        f"{rounds} races of {processes} processes.",
        "One winner, one effect and one remembered rule each time. No loser saved a rule.",
        f"\nWins by process: {' '.join(str(wins[place]) for place in range(processes))}",
        f"{late} losers got WaitNotOpenError, {busy} of them after BusyError.",
    ]
    return "\n".join(lines)
