"""A Python host that serves a runtime of its own."""

import asyncio
import atexit
import os
import subprocess
import sys
from pathlib import Path

from pydantic import BaseModel

import runably_sdk as sdk
from runably_server import _server, serve

MAX_REQUESTS = 20


def noisy() -> str:
    """Uses the standard streams in every way that a careless tool might."""
    print("from print", flush=True)
    os.write(1, b"from write\n")
    subprocess.run(["sh", "-c", "echo from a child; cat"], check=True)
    return f"read {sys.stdin.read()!r}"


@sdk.tool(read_only=True)
async def flood(ctx: sdk.ToolContext, megabytes: int, flag: str) -> str:
    """Reports far more progress than a client can be behind by."""
    for _ in range(megabytes):
        ctx.progress("x" * 2**20)
    await asyncio.to_thread(Path(flag).touch)
    return "flooded"


class Report(BaseModel):
    lines: int


class Reporting:
    """Gives a model of pydantic's."""

    name = "report"

    async def execute(self, ctx, input):
        return {"model": Report(lines=2), "path": Path("a.txt"), "opaque": object()}[input]


class Idling:
    name = "idle"

    async def execute(self, ctx, input):
        await asyncio.Event().wait()


class Guard(sdk.NoHooks):
    async def on_prompt(self, state):
        if state.text == "Forbidden.":
            state.refusal = "Never."

    on_reply = on_prompt

    async def pre_tool(self, state):
        if state.call.tool == "forbidden":
            state.denial = "Never."


def hold_back_the_response():
    """That of the conversation "slow" waits for a `list_agents`, so a test can act before it."""
    send, list_agents, asked = sdk.RunablySDK.send, sdk.RunablySDK.list_agents, asyncio.Event()

    async def slow_send(*arguments, **options):
        run = await send(*arguments, **options)
        if run.conversation == "slow":
            await asked.wait()
        return run

    def release(*arguments):
        asked.set()
        return list_agents(*arguments)

    sdk.RunablySDK.send, sdk.RunablySDK.list_agents = slow_send, release


PRICE = sdk.Price(1, 2, cache_read=0.1, tiers=((1000, sdk.Price(3, 4)),))
CATALOG = sdk.MockCatalog(
    sdk.ModelInfo(sdk.ModelRef("a", "known"), "Known", 9, 8, frozenset(sdk.Ability), PRICE),
    sdk.ModelInfo(sdk.ModelRef("b", "unknown")),
)

if __name__ == "__main__":
    _server.MAX_REQUESTS = MAX_REQUESTS
    hold_back_the_response()
    atexit.register(print, "from an exit handler")
    builder = (
        sdk.RunablySDK.builder()
        .with_provider("test")
        .with_catalog(CATALOG)
        .with_toolsets([noisy, flood])
        .with_workflows(Idling(), Reporting())
        .with_hooks(Guard())
    )
    asyncio.run(serve(builder))
