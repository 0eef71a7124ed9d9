"""CPU, memory and the longest step of the event loop, at the usual size and at ten times that."""

import asyncio
import gc
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial

from servers.process import Server, running
from verdicts import Verdict, change

from beyond.rig import (
    Options,
    agent_of,
    bytes_moved,
    converse,
    in_new_process,
    memory_mb,
    own_agent,
    sdk_on_sqlite,
)
from beyond.steps import Longest, timing_steps

_NOISE = 1.2  # Work that is exactly linear would miss a bare limit in every other run.
_LEAST_MB = 1.0  # The allocator takes memory from the system in pieces of about this size.
_LONGEST_STEP_MS, _LONGEST_COLLECTION_MS = 50, 100
_CALLS_EACH = 5


@dataclass(frozen=True)
class _Cost:
    cpu_s: float
    added_mb: float
    moved_mb: float
    longest: Longest


def run(options: Options) -> Iterator[Verdict]:
    cases = [
        (_turns, 300, "{:,} and {:,} turns"),
        (_argument, 204_800, "An argument of {:,} and of {:,} bytes"),
        (_conversations, 200, "{:,} and {:,} conversations at once on SQLite"),
    ]
    with running("dialects") as server:
        for case, usual, title in cases:
            size = usual // 100 if options.quick else usual
            small, large = (in_new_process(partial(case, server, n)) for n in (size, 10 * size))
            yield from _verdicts(title.format(size, 10 * size), small, large)


def _verdicts(title: str, small: _Cost, large: _Cost) -> Iterator[Verdict]:
    yield Verdict(f"{title}: bytes moved", change(small.moved_mb, large.moved_mb, "MB"))
    most = large.moved_mb / small.moved_mb * _NOISE
    for name, before, after, unit in [
        ("CPU", small.cpu_s, large.cpu_s, "s"),
        ("added memory", small.added_mb, large.added_mb, "MB"),
    ]:
        figure, met = change(before, after, unit), after / before <= most
        yield Verdict(f"{title}: {name}", figure, f"at most {most:.0f} times", met)
    few, many = small.longest, large.longest
    for name, before, after, limit in [
        ("step", few.step_cpu, many.step_cpu, _LONGEST_STEP_MS),
        ("garbage collection", few.collection_cpu, many.collection_cpu, _LONGEST_COLLECTION_MS),
    ]:
        figure, met = f"{before * 1e3:.0f} and {after * 1e3:.0f} ms", after * 1e3 < limit
        yield Verdict(f"{title}: longest {name}", figure, f"under {limit} ms", met)


async def _turns(server: Server, calls: int) -> _Cost:
    await converse(own_agent(server, "loop-1"))
    return await _cost(server, partial(converse, own_agent(server, f"loop-{calls}")), calls)


async def _argument(server: Server, size: int) -> _Cost:
    await converse(own_agent(server, "loop-1"))
    return await _cost(server, partial(converse, own_agent(server, f"bigargs-{size}")), 1)


async def _conversations(server: Server, count: int) -> _Cost:
    async def request() -> None:
        await converse(agent_of(sdk))

    async def all_at_once() -> None:
        await asyncio.gather(*(request() for _ in range(count)))

    with tempfile.TemporaryDirectory() as folder:
        async with sdk_on_sqlite(server, f"slow-{_CALLS_EACH}", folder) as sdk:
            await request()
            return await _cost(server, all_at_once, _CALLS_EACH, count)


async def _cost(
    server: Server, work: Callable[[], Awaitable[None]], calls: int, conversations: int = 1
) -> _Cost:
    server.stats(reset=True)
    gc.collect()
    resident, start = memory_mb("VmRSS"), time.process_time()
    with timing_steps() as longest:
        await asyncio.ensure_future(work())  # A task, so that its first step is timed too.
    cpu, added = time.process_time() - start, memory_mb("VmHWM") - resident
    moved = bytes_moved(server, calls, conversations) / 1e6
    return _Cost(cpu, max(added, _LEAST_MB), moved, longest)
