"""What one call from a script costs, with the store in memory."""

import asyncio
import os
from collections.abc import Iterator

from verdicts import Verdict

from beyond.rig import Options, require
from runably_sdk import Agent, CodeMode, MockLlmClient, Turn

_MOST_MS = 1


def run(options: Options) -> Iterator[Verdict]:
    calls = 10 if options.quick else 1000
    cost = min(asyncio.run(_cpu_seconds(calls)) for _ in range(1 if options.quick else 5))
    each = 1000 * cost / calls
    yield Verdict(
        f"One of a script's {calls:,} calls with an effect",
        f"{each:.2f} ms of CPU, the sandbox's included",
        f"under {_MOST_MS} ms",
        each < _MOST_MS,
    )


async def _cpu_seconds(calls: int) -> float:
    async def echo(n: int) -> int:
        return n

    code = f"sum([await echo(n=n) for n in range({calls})])"
    model = MockLlmClient.from_turns(Turn().tool_call("run_code", {"code": code}), "Done.")
    async with Agent(model, tools=[CodeMode([echo])]) as agent:
        start = sum(os.times()[:4])
        await agent.prompt("Go.")
        spent = sum(os.times()[:4]) - start
    (call,) = model.received[-1].messages[-1].calls
    require("the script's result", call.result and call.result.text, str(sum(range(calls))))
    return spent
