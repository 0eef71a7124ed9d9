"""The built-in tools. They load only when they are asked for."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from runably_routing import PROVIDERS
from runably_tool import Tool

if TYPE_CHECKING:
    from runably_tools_shell import ShellJobs


def default_tools(
    *, sandbox: bool = False, allowed_variables: Iterable[str] = (), jobs: "ShellJobs | None" = None
) -> list[Tool]:
    """A coding agent's tools. The options are those of `shell_tools`."""
    from runably_tools_core import AskUserTool, SleepTool, TodoTool, file_tools
    from runably_tools_shell import shell_tools
    from runably_tools_skill import SkillTool
    from runably_tools_subagent import AgentTool
    from runably_tools_web import FetchTool

    keys = [variable for row in PROVIDERS.values() for variable in row.key_variables]
    return [
        *file_tools(),
        *shell_tools(
            sandbox=sandbox, hidden_variables=keys, allowed_variables=allowed_variables, jobs=jobs
        ),
        FetchTool(),
        AgentTool(),
        SkillTool(),
        AskUserTool(),
        SleepTool(),
        TodoTool(),
    ]
