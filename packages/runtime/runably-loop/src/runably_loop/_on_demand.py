"""Tools that the model is not shown. It finds them by a search, and calls them by `call_tool`.

Such a call is unwrapped as it arrives, so checks, hooks, events and the journal see the real one.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from runably_functions import ToolSearch
from runably_models import JsonObject, ToolFailure, ToolPart, ToolPolicy, ToolSpec
from runably_tool import Tool, ToolContext

CALL_TOOL, _SEARCH = "call_tool", "tool_search"
_LISTED_CHARACTERS = 2000


class CallTool(Tool):
    """Invoked only for a call that could not be unwrapped."""

    name = CALL_TOOL
    spec = ToolSpec(
        CALL_TOOL,
        "Call a tool that a search has found. Call those that are shown to you directly.",
        {
            "type": "object",
            "properties": {
                "name": {"type": "string", "description": "The tool's name."},
                "arguments": {
                    "type": "object",
                    "description": "Its arguments, which must fit its parameters.",
                    "additionalProperties": True,
                },
            },
            "required": ["name"],
            "additionalProperties": False,
        },
    )

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolFailure:
        return ToolFailure(f"There is no tool named {arguments['name']!r}. Search for one.")


def on_demand(
    offered: Mapping[str, Tool], taken: Collection[str], most: int
) -> tuple[set[str], list[Tool]]:
    """The names of the tools to hide, and the tools by which the model reaches them."""
    hidden = {name for name, tool in offered.items() if tool.on_demand}
    open_to_it = [
        tool
        for name, tool in offered.items()
        if tool.on_demand is None and not tool.final and name not in ToolPolicy.BUILT_IN_TOOLS
    ]
    own: list[Tool] = []
    if len(open_to_it) > most and _SEARCH not in taken:
        hidden.update(tool.name for tool in open_to_it)
        own.append(ToolSearch(_SEARCH, _about(open_to_it), open_to_it))
    return (hidden, [*own, CallTool()]) if hidden and CALL_TOOL not in taken else (set(), [])


def _about(tools: list[Tool]) -> str:
    names = ", ".join(tool.name for tool in tools)
    if len(names) > _LISTED_CHARACTERS:
        names = f"{names[:_LISTED_CHARACTERS].rpartition(', ')[0]}, and more"
    return f"There are {len(tools)}: {names}."


def unwrapped(wrapper: JsonObject, known: Collection[str]) -> tuple[str, JsonObject] | None:
    """The tool and the arguments in those of a `call_tool`, if they are in order."""
    name, arguments = wrapper.get("name"), wrapper.get("arguments", {})
    if not isinstance(name, str) or name not in known or wrapper.keys() - {"name", "arguments"}:
        return None
    with suppress(msgspec.DecodeError, RecursionError):
        if isinstance(arguments, str):  # Models that are used to Chat Completions write it so.
            return name, msgspec.json.decode(arguments, type=JsonObject)
        return name, msgspec.convert(arguments, JsonObject)
    return None


def as_made(call: ToolPart) -> ToolPart:
    """The call as the model made it."""
    if not call.wrapped:
        return call
    wrapper = {"name": call.name, "arguments": call.arguments}
    return replace(call, name=CALL_TOOL, arguments=wrapper, wrapped=False)
