"""How commands run: the agent's, the hooks and the user's own."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from runably_sdk import (
    JobInfo,
    ShellJobs,
    Tool,
    ToolContext,
    ToolResult,
    ToolWait,
    default_tools,
    runably_home,
)


class Shell(Struct, frozen=True):
    sandbox: bool = False
    allowed_variables: tuple[str, ...] = ()

    def tools(self, jobs: ShellJobs | None = None) -> list[Tool]:
        """All the default tools, with this shell among them."""
        return default_tools(
            sandbox=self.sandbox, allowed_variables=self.allowed_variables, jobs=jobs
        )

    async def run(
        self,
        command: str,
        root: Path,
        seconds: float,
        on_output: Callable[[str], None] = lambda _: None,
    ) -> ToolResult:
        """It leaves nothing running. The text ends with a line that says how it ended."""
        bash = next(tool for tool in self.tools() if tool.name == "bash")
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


def ending_of(job: JobInfo) -> str:
    how = "was stopped" if job.stopped else f"ended with code {job.exit_code}"
    return f"A background job {how}: {job.command}"
