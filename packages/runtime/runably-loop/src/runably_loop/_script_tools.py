"""Which tools a script may call, and which of them the model knows only from its description."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy

from runably_tool import ProviderTool, ScriptTool, Tool, Toolset


def members_of(
    script: ScriptTool, offered: Mapping[str, Tool], offers: Sequence[tuple[Toolset, Tool]]
) -> set[str]:
    members = script.members or ()
    own = [member for member in members if isinstance(member, Tool)]
    own += (tool for toolset, tool in offers if toolset in members)
    return {tool.name for tool in own if tool.name in offered and _suits_a_script(tool)}


def bound(
    script: ScriptTool, offered: Mapping[str, Tool], members: set[str], unlisted: Collection[str]
) -> ScriptTool:
    """A copy for one run. Of the agent's own tools, those that take a search stay `unlisted`."""
    own = script.members is not None
    script = copy(script)
    script.tools = {
        name: tool
        for name, tool in offered.items()
        if (name in members if own else _suits_a_script(tool))
    }
    listed = {name: tool for name, tool in script.tools.items() if own or name not in unlisted}
    script.spec = script.spec_for(listed)
    return script


def _suits_a_script(tool: Tool) -> bool:
    """Not one that ends the agent's turn, or that only a provider can run."""
    return not (isinstance(tool, ScriptTool | ProviderTool) or tool.final or tool.name == "handoff")
