"""What one call of `bash` costs. Run it with no arguments."""

import asyncio
import os
import tempfile
import time
from pathlib import Path

from runably_models import ToolSuccess
from runably_tool import ToolContext
from runably_tools_shell import shell_tools


async def measure(name, command, calls, folder, sandbox=False):
    bash = shell_tools(sandbox=sandbox)[0]
    ctx = ToolContext(context=None, root=folder, scratch=folder / "scratch")
    start, before = time.process_time(), os.times()
    for _ in range(calls):
        outcome = await bash.invoke({"command": command}, ctx)
        assert isinstance(outcome, ToolSuccess), outcome
    host, after = time.process_time() - start, os.times()
    children = sum(after[2:4]) - sum(before[2:4])
    print(f"{name}: host {host / calls * 1000:.1f} ms, children {children / calls * 1000:.0f} ms")


async def main(folder):
    await measure("true", "true", 50, folder)
    await measure("true, in the sandbox", "true", 50, folder, sandbox=True)
    await measure("1 GB of output", "yes 'a line of output' | head -c 1000000000", 1, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary).resolve()))
