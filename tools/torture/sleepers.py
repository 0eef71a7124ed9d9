"""Put conversations to sleep, and kill the workers that wake them."""

import asyncio
import gc
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from audit import calls_in
from children import Child, Finished, Parent, expect, next_to_speak

from runably_sdk import (
    ConversationStatus,
    FakeClock,
    LlmRequest,
    MockLlmClient,
    RunablySDK,
    SDKBuilder,
    SleepTool,
    SqliteStorage,
    ToolContext,
    ToolSuccess,
    Turn,
    tool,
)

_HOUR = 3600
_AT_ONCE = 10
_WORKERS = 3


class _Held(NamedTuple):
    blocks: int
    tasks: int


def _reply(request: LlmRequest) -> Turn | str:
    done = [c.name for c in calls_in(request.messages) if isinstance(c.result, ToolSuccess)]
    if "sleep" not in done:
        return Turn().tool_call("sleep", {"seconds": _HOUR})
    return "Rang." if "ring" in done else Turn().tool_call("ring")


def _builder(folder: Path, parent: Parent, model: MockLlmClient) -> SDKBuilder:
    def has_rung(ctx: ToolContext[Any]) -> str | None:
        bell = folder / ctx.conversation
        return "Rang." if bell.exists() and bell.read_text() else None

    @tool(reconcile=has_rung)
    def ring(ctx: ToolContext[Any]) -> str:
        with (folder / ctx.conversation).open("a") as bell:
            bell.write("ring")
        parent.tell("rang")
        return "Rang."

    builder = RunablySDK.builder().with_model(model).with_toolsets([SleepTool(), ring])
    return builder.with_storage(SqliteStorage(folder / "sleepers.db"))


async def _put_to_sleep(folder: Path, names: list[str], parent: Parent) -> None:
    """Its clock is two hours slow, so all are due by the time that the workers start."""
    model, clock = MockLlmClient(default=_reply), FakeClock(start=time.time() - 2 * _HOUR)
    async with _builder(folder, parent, model).with_clock(clock).build() as sdk:
        session, half = await sdk.create_session(), len(names) // 2
        for part in names[:half], names[half:]:
            for start in range(0, len(part), _AT_ONCE):
                batch = part[start : start + _AT_ONCE]
                await asyncio.gather(*(sdk.send(session, "Wait.", conversation=n) for n in batch))
                model.received.clear()
                parent.tell("asleep")
            expect(not await sdk.resume_due(), "A conversation woke early.")
            gc.collect()
            parent.tell(_Held(sys.getallocatedblocks(), len(asyncio.all_tasks()) - 1))


async def _work(folder: Path, parent: Parent) -> None:
    async with _builder(folder, parent, MockLlmClient(default=_reply)).build() as sdk:
        while runs := await sdk.resume_due(concurrency=_AT_ONCE):
            expect(not any(run.error for run in runs), f"{[run.error for run in runs]}")
            parent.tell("swept")


async def _audit(folder: Path, names: list[str], parent: Parent) -> None:
    async with _builder(folder, parent, MockLlmClient()).build() as sdk:
        for name in names:
            state = await sdk.state(name)
            expect(state.status is ConversationStatus.IDLE, f"{name} was left {state.status}.")
            sleeps = [call for call in calls_in(state.messages) if call.name == "sleep"]
            woken = [given.answer.by for call in sleeps for given in call.answered]
            expect(woken == ["clock"], f"{name} was woken by {woken}.")
            answers = [message.text for message in state.messages if message.is_answer]
            expect(answers == ["Rang."], f"{name} answered {answers}.")
            rings = await asyncio.to_thread((folder / name).read_text)
            expect(rings == "ring", f"{name} had its effect {rings.count('ring')} times.")
            parent.tell("audited")


def _hear_out(child: Child) -> list[_Held]:
    held: list[_Held] = []
    with child:
        while not isinstance(news := child.hear(), Finished):
            held += [news] if isinstance(news, _Held) else []
            child.let_go_on()
    return held


def _wake(folder: Path, rings_a_kill: float, random: Random) -> int:
    """When one worker reports an effect, any of them may die, wherever it happens to be."""
    kills = 0
    with ExitStack() as stack:

        def start() -> Child:
            return stack.enter_context(Child(partial(_work, folder)))

        workers = [start() for _ in range(_WORKERS)]
        while workers:
            speaker = next_to_speak(workers)
            if isinstance(speaker.hear(), Finished):
                workers.remove(speaker)
                continue
            if random.random() * rings_a_kill < 1:
                workers.remove(victim := random.choice(workers))
                victim.kill()
                workers.append(start())
                kills += 1
            if speaker in workers:
                speaker.let_go_on()
    return kills


def run(folder: Path, count: int, seed: int) -> str:
    names = [f"sleeper-{number}" for number in range(count)]
    half, whole = _hear_out(Child(partial(_put_to_sleep, folder, names)))
    grown, added = whole.blocks - half.blocks, count - count // 2
    expect(not whole.tasks, f"{whole.tasks} tasks are left while all sleep.")
    expect(grown < added + 500, f"{added} more sleepers hold {grown} more blocks of memory.")
    kills = _wake(folder, max(count / 200, 20), Random(seed))
    _hear_out(Child(partial(_audit, folder, names)))
    return (
        f"{count} sleepers each woke once and had one effect, over {kills} kills.\n"
        f"The last {added} to fall asleep left no task, and {grown:+} blocks of Python's memory."
    )
