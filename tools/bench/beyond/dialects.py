"""The CPU cost of the other four dialects, against that of Chat Completions."""

import gc
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from servers.process import Server, running
from servers.scripts import ANSWER_DELTAS
from verdicts import Verdict, number

from beyond.rig import MODELS, Options, bytes_moved, converse, in_new_process, own_agent

_MOST = 1.5


def run(options: Options) -> Iterator[Verdict]:
    deltas, calls, repeats = (200, 3, 1) if options.quick else (20_000, 50, 7)
    with running("dialects") as server:
        costs = in_new_process(partial(_measure, server, deltas, calls, repeats))
    for unit in "delta", "turn":
        chat = costs["chat", unit]
        for dialect in list(MODELS)[1:]:
            cost = costs[dialect, unit]
            yield Verdict(
                f"`{dialect}`, CPU per {unit}",
                f"{cost / chat:.2f} times `chat` ({number(cost)} and {number(chat)} µs)",
                f"at most {_MOST}",
                cost / chat <= _MOST,
            )


async def _measure(
    server: Server, deltas: int, calls: int, repeats: int
) -> dict[tuple[str, str], float]:
    """Median microseconds. The dialects take turns, so that a change in load falls on all."""

    async def microseconds(dialect: str, script: str, calls: int, deltas: int) -> float:
        gc.collect()
        start = time.process_time()
        await converse(own_agent(server, script, dialect), deltas)
        spent = time.process_time() - start
        bytes_moved(server, calls)
        return spent * 1e6

    for dialect in MODELS:
        await microseconds(dialect, "loop-1", 1, ANSWER_DELTAS)
    samples = defaultdict[tuple[str, str], list[float]](list)
    for _ in range(repeats):
        for dialect in MODELS:
            spent = await microseconds(dialect, f"text-{deltas}", 0, deltas)
            samples[dialect, "delta"].append(spent / deltas)
            spent = await microseconds(dialect, f"loop-{calls}", calls, ANSWER_DELTAS)
            samples[dialect, "turn"].append(spent / (calls + 1))
    return {key: statistics.median(values) for key, values in samples.items()}
