"""The built-in tools. They load only when they are asked for."""

from runably_tool import Tool


def default_tools() -> list[Tool]:
    """`read`, `write`, `edit`, `list` and `search`."""
    from runably_tools_core import file_tools
    from runably_tools_subagent import AgentTool

    return [*file_tools(), AgentTool()]
