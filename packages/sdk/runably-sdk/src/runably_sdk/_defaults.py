"""The built-in tools. They load only when they are asked for."""

from runably_routing import PROVIDERS
from runably_tool import Tool


def default_tools(*, sandbox: bool = False) -> list[Tool]:
    """A coding agent's tools. With `sandbox`, a shell command runs in one or not at all."""
    from runably_tools_core import AskUserTool, TodoTool, file_tools
    from runably_tools_shell import shell_tools
    from runably_tools_skill import SkillTool
    from runably_tools_subagent import AgentTool
    from runably_tools_web import FetchTool

    keys = [variable for row in PROVIDERS.values() for variable in row.key_variables]
    return [
        *file_tools(),
        *shell_tools(sandbox=sandbox, hidden_variables=keys),
        FetchTool(),
        AgentTool(),
        SkillTool(),
        AskUserTool(),
        TodoTool(),
    ]
