"""A command of the user's own, run as the agent's are: without keys, and leaving nothing behind."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from runably_sdk import ToolContext, ToolResult, ToolWait, default_tools, runably_home


async def run_command(
    command: str,
    root: Path,
    *,
    seconds: float,
    sandbox: bool = False,
    on_output: Callable[[str], None] = lambda _: None,
) -> ToolResult:
    """The result's text ends with a line, in brackets, that says how the command ended."""
    bash = next(tool for tool in default_tools(sandbox=sandbox) if tool.name == "bash")
    ctx = ToolContext(
        context=None,
        root=root,
        home=runably_home(),
        progress=lambda text, data=None: on_output(text),
    )
    try:
        result = await bash.invoke({"command": command, "timeout": seconds}, ctx)
    finally:
        await bash.aclose()
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError  # The tool turns it into a result, for a model to read.
    assert not isinstance(result, ToolWait)
    return result
