"""Work whose cost must not grow with what is stored beside it, on SQLite and a scripted model."""

import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing
from functools import partial
from pathlib import Path
from statistics import median

from verdicts import Verdict, change

from beyond.rig import Options, require
from runably_sdk import (
    LoopConfig,
    MockLlmClient,
    RunablySDK,
    SkillTool,
    Snapshot,
    SqliteStorage,
    ToolEnded,
    ToolStarted,
    Turn,
    from_openai,
)

_MOST = 1.5
_LOADS = 20

_Measure = Callable[[RunablySDK, Path, int], Awaitable[float]]


def run(options: Options) -> Iterator[Verdict]:
    cases: list[tuple[_Measure, int, str]] = [
        (_reconnect, 100, "A reconnect with a current cursor, after {:,} and {:,} exchanges"),
        (_follow_up, 30, "One of {:,} and of {:,} queued follow-ups"),
        (_skill, 20, "Loading one skill among {:,} and among {:,}"),
    ]
    for measure, usual, title in cases:
        size = 2 if options.quick else usual
        rounds = [
            [asyncio.run(_on_new_sdk(measure, n)) for n in (size, 10 * size)]
            for _ in range(1 if options.quick else 3)
        ]
        few, many = (1000 * min(seconds) for seconds in zip(*rounds, strict=True))
        figure = change(few, many, "ms of CPU")
        yield Verdict(
            title.format(size, 10 * size), figure, f"at most {_MOST}", many / few <= _MOST
        )


async def _on_new_sdk(measure: _Measure, size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        builder = RunablySDK.builder().with_storage(SqliteStorage(Path(folder, "store.db")))
        async with builder.with_config(LoopConfig(max_turns=1000)).build() as sdk:
            return await measure(sdk, Path(folder, "project"), size)


async def _reconnect(sdk: RunablySDK, _: Path, exchanges: int) -> float:
    async def snapshot(after: str | None) -> Snapshot:
        async with aclosing(sdk.watch("chat", after=after)) as events:
            first = await anext(events)
        assert isinstance(first, Snapshot)
        return first

    rows = [{"role": role, "content": "word " * 20} for role in ("user", "assistant")]
    session = await sdk.create_session()
    await sdk.append(session, from_openai(rows * (exchanges - 1)), conversation="chat")
    await sdk.send(session, "Go.", conversation="chat", model=MockLlmClient(default="Noted."))
    cursor, costs = (await snapshot(None)).cursor, list[float]()
    for _repeat in range(20):
        start = time.process_time()
        require("messages after the cursor", len((await snapshot(cursor)).messages), 0)
        costs.append(time.process_time() - start)
    return median(costs)


async def _follow_up(sdk: RunablySDK, _: Path, count: int) -> float:
    model = MockLlmClient(default="Noted.")
    send = partial(sdk.send, await sdk.create_session(), conversation="chat", model=model)
    await send("Hello.")
    start = time.process_time()
    for item in range(count):
        await sdk.follow_up("chat", f"Item {item}.")
    await send("Go.")
    spent = time.process_time() - start
    require("requests", model.call_count, count + 2)
    return spent / count


async def _skill(sdk: RunablySDK, project: Path, skills: int) -> float:
    """From the call's start to its end, which leaves out the listing for the system prompt."""
    for index in range(skills):
        (folder := project / f".agents/skills/task-{index}").mkdir(parents=True)
        header = f"---\ndescription: Does task {index}.\n---\n"
        (folder / "SKILL.md").write_text(header + "Take the next step.\n" * 200)
    marks = list[float]()
    sdk.subscribe(
        lambda event: (
            marks.append(time.process_time())
            if isinstance(event, ToolStarted | ToolEnded)
            else None
        )
    )
    loads = [Turn().tool_call("skill", {"name": f"task-{n}"}) for n in range(min(skills, _LOADS))]
    model = MockLlmClient.from_turns(*loads, "Done.")
    await sdk.send(await sdk.create_session(project), "Go.", model=model, tools=[SkillTool()])
    calls = [call for message in model.received[-1].messages for call in message.calls]
    loaded = sum("next step" in call.result.text for call in calls if call.result)
    require("skills loaded", loaded, len(loads))
    return median(end - start for start, end in zip(marks[::2], marks[1::2], strict=True))
