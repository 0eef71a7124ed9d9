"""A misspelt name in a tool policy would deny nothing, or leave out the tool that was meant."""

from collections.abc import Collection

from runably_functions import ToolBox
from runably_models import AgentDefinition, ConfigurationError, ToolPolicy

_ALIKE = 0.82


def check_policy_names(agent: AgentDefinition, tools: ToolBox) -> None:
    """A policy may name a built-in or an MCP tool that this run lacks."""
    policy = agent.tools
    names = [name for name in (*policy.deny, *(policy.allow or ())) if not tools.get(name)]
    for name in names:
        if name in ToolPolicy.BUILT_IN_TOOLS or name.startswith("mcp_"):
            continue
        known = sorted(tool.name for tool in tools)
        meant = _nearest(name, [*known, *ToolPolicy.BUILT_IN_TOOLS])
        # A toolset's tools are not known until the run.
        if meant or (known and not tools.toolsets):
            cure = f"Did you mean {meant!r}?" if meant else f"The tools are {', '.join(known)}."
            raise ConfigurationError(
                f"The tool policy of {agent.id!r} names {name!r}, which is no tool. {cure}"
            )


def _nearest(name: str, known: Collection[str]) -> str | None:
    from difflib import get_close_matches

    lower = {each.lower(): each for each in known}
    swapped = [each for each in lower if sorted(each) == sorted(name.lower())]
    close = get_close_matches(name.lower(), lower, cutoff=_ALIKE) or swapped
    return lower[close[0]] if close else None
