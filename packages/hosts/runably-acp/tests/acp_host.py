"""The process under test. Its model plays the script that it finds in the latest prompt."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from collections import Counter

from runably_acp import serve
from runably_sdk import (
    ErrorKind,
    FinishReason,
    LoopConfig,
    McpToolset,
    MockLlmClient,
    Role,
    RunablySDK,
    SqliteStorage,
    TextPart,
    Tool,
    ToolContext,
    ToolFailure,
    ToolSpec,
    ToolSuccess,
    Turn,
    default_tools,
    runably_home,
    tool,
)

broken_off = Counter()
"""By prompt, the replies that were withdrawn, and so are in no request."""


def play(request):
    messages = request.messages
    start = max(n for n, m in enumerate(messages) if m.role is Role.USER and m.text[:1] == "[")
    script = json.loads(messages[start].parts[0].text)
    replies = sum(message.role is Role.ASSISTANT for message in messages[start:])
    turn = Turn()
    for step in script[min(replies + broken_off[messages[start].id], len(script) - 1)]:
        match step:
            case ["echo"]:
                turn = turn.text(" ".join(map(seen, messages[-1].parts[not replies :])))
            case ["error", kind, message]:
                broken_off[messages[start].id] += 1
                turn = turn.error(ErrorKind(kind), message)
            case ["completed", finish]:
                turn = turn.completed(FinishReason(finish))
            case [name, *arguments]:
                turn = getattr(turn, name)(*arguments)
    return turn


def seen(part):
    if isinstance(part, TextPart):
        return part.text
    return part.result.text if hasattr(part, "result") else repr(part)


def noisy() -> str:
    """Write on standard output and read standard input, in every way."""
    print("from print", flush=True)
    os.write(1, b"from the descriptor\n")
    subprocess.run(["echo", "from a child"], check=True)
    return f"Read {sys.stdin.read()!r}."


async def linger(ctx: ToolContext[None]) -> str:
    """Have an effect, and never end."""
    with (ctx.root / "effects").open("a") as effects:
        effects.write("once\n")
    ctx.progress("Lingering")
    await asyncio.Event().wait()


@tool(read_only=True)
async def flood(ctx: ToolContext[None]) -> str:
    """Emit more at once than any subscriber keeps."""
    for _ in range(4200):
        ctx.progress(".")
    return "Flooded."


@tool(approval=True)
def refund(cents: int) -> str:
    """Always asks."""
    return f"Refunded {cents}."


@tool(external=True)
def locate() -> str:
    """Runs elsewhere."""


def flaky(ctx: ToolContext[None]) -> str:
    """Fail the first time."""
    if (tried := ctx.root / "tried").exists():
        return f"Worked with {ctx.retry_option}."
    tried.touch()
    return ToolFailure("The disk is full.", recoverable=True, retry_options=("elsewhere",))


class Deploy(Tool):
    name = "deploy"
    spec = ToolSpec(name, "Names no resource, so it asks.", {"type": "object"})

    async def invoke(self, arguments, ctx):
        return ToolSuccess("Deployed.")


async def main():
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    builder = (
        RunablySDK.builder()
        .with_model(MockLlmClient(default=play))
        .with_toolsets(
            default_tools(), [noisy, linger, flood, refund, locate, flaky, Deploy()], McpToolset()
        )
        .with_storage(SqliteStorage(runably_home() / "store.db"))
        .with_config(LoopConfig(max_turns=5))
    )
    async with builder.build() as sdk:
        await serve(sdk)


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except asyncio.CancelledError:
        sys.exit(130)
