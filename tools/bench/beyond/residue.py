"""What stays in a process after conversations have paused, and after runs have ended.

The first half of the work fills the pools and caches. Growth is measured over the rest.
"""

import asyncio
import gc
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from servers.process import Server, running
from verdicts import Verdict

from beyond.rig import (
    Options,
    agent_of,
    bytes_moved,
    converse,
    in_new_process,
    lookup,
    memory_mb,
    own_agent,
    require,
    sdk_on_sqlite,
)
from runably_sdk import Answer, ExitReason, tool

_AT_ONCE = 10
_MOST_BLOCKS_EACH = 0.1  # One object kept for each would be 1 or more.
_MOST_RESIDENT_MB = 5  # SQLite's page caches and the allocator's slack.


@dataclass(frozen=True)
class _Held:
    after: int
    blocks: int
    resident_mb: float
    tasks: int
    descriptors: int


def paused(options: Options) -> Iterator[Verdict]:
    count = 40 if options.quick else 10_000
    with running("dialects") as server:
        first, last = in_new_process(partial(_pause, server, count))
    return _verdicts(f"{count:,} paused conversations", first, last)


def runs(options: Options) -> Iterator[Verdict]:
    count = 40 if options.quick else 10_000
    with running("dialects") as server:
        first, last = in_new_process(partial(_finish, server, count))
    return _verdicts(f"{count:,} runs", first, last)


def _verdicts(title: str, first: _Held, last: _Held) -> Iterator[Verdict]:
    blocks = (last.blocks - first.blocks) / (last.after - first.after)
    yield Verdict(
        f"{title}: Python's heap",
        f"{blocks:+.3f} blocks each ({first.blocks:,} to {last.blocks:,})",
        f"at most +{_MOST_BLOCKS_EACH}",
        blocks <= _MOST_BLOCKS_EACH,
    )
    yield Verdict(
        f"{title}: resident memory",
        f"{first.resident_mb:.1f} to {last.resident_mb:.1f} MB",
        f"at most +{_MOST_RESIDENT_MB} MB",
        last.resident_mb - first.resident_mb <= _MOST_RESIDENT_MB,
    )
    for name, before, after in [
        ("tasks", first.tasks, last.tasks),
        ("file descriptors", first.descriptors, last.descriptors),
    ]:
        yield Verdict(f"{title}: {name}", f"{before} to {after}", "no more", after <= before)


async def _pause(server: Server, count: int) -> tuple[_Held, _Held]:
    tools = [tool(approval=True)(lookup)]

    async def pause(_: int) -> None:
        # Never closed: a pause must let go of everything by itself.
        run = await sdk.agent(tools=tools).prompt("Go.")
        require("the exit", run.exit, ExitReason.WAITING_FOR_INPUT)

    with tempfile.TemporaryDirectory() as folder:
        async with sdk_on_sqlite(server, "loop-1", folder) as sdk:
            held = await _repeat(pause, count)
            waits = await sdk.waits()
            require("open waits", len(waits), count)
            for wait in waits[0], waits[-1]:
                run = await sdk.resume(wait.conversation, [Answer.allow(wait.id)], tools=tools)
                require("the exit after an answer", run.exit, ExitReason.COMPLETED)
    return held


async def _finish(server: Server, count: int) -> tuple[_Held, _Held]:
    """Half of the runs have a runtime of their own, and half share one on SQLite."""

    async def finish(index: int) -> None:
        await converse(agent_of(sdk) if index % 2 else own_agent(server, "loop-1"))

    with tempfile.TemporaryDirectory() as folder:
        async with sdk_on_sqlite(server, "loop-1", folder) as sdk:
            held = await _repeat(finish, count)
    bytes_moved(server, 1, count)
    return held


async def _repeat(work: Callable[[int], Awaitable[None]], count: int) -> tuple[_Held, _Held]:
    async def held_after(indexes: range) -> _Held:
        for start in indexes[::_AT_ONCE]:
            await asyncio.gather(*map(work, range(start, start + _AT_ONCE)))
        await asyncio.sleep(0.2)  # For callbacks that are already due.
        return _held(indexes.stop)

    return await held_after(range(count // 2)), await held_after(range(count // 2, count))


def _held(after: int) -> _Held:
    # The interpreter's cache of attribute names fills slowly, to a fixed size, like a small leak.
    sys._clear_type_cache()  # pyright: ignore[reportPrivateUsage]
    gc.collect()
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    tasks = len(asyncio.all_tasks())
    return _Held(after, sys.getallocatedblocks(), memory_mb("VmRSS"), tasks, descriptors)
