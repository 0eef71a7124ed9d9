"""The tools that an agent has."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from runably_functions._functions import FunctionTool
from runably_models import InvalidInputError
from runably_tool import ScriptTool, Tool, Toolset

ToolLike: TypeAlias = Tool | Toolset | Callable[..., Any]
"""What `tools=` takes: a function, a `Tool` or a `Toolset`."""


def _with_members(tools: Iterable[ToolLike]) -> Iterator[ToolLike]:
    for tool in tools:
        yield tool
        if isinstance(tool, ScriptTool):
            yield from tool.members or ()


class ToolBox:
    """Tools by name, in the order given. It never changes, and it wraps plain functions."""

    __slots__ = ("_tools", "toolsets")

    def __init__(self, tools: Iterable[ToolLike] = ()) -> None:
        self._tools: dict[str, Tool] = {}
        sources: dict[str, ToolLike] = {}
        self.toolsets: tuple[Toolset, ...] = ()
        """Their tools are known only during a run, so they are not among those listed here."""
        for source in _with_members(tools):
            if isinstance(source, Toolset):
                self.toolsets += () if source in self.toolsets else (source,)
                continue
            tool = source if isinstance(source, Tool) else FunctionTool(source)
            # By equality, since each `instance.method` is a new object.
            if sources.setdefault(tool.name, source) != source and self._tools[tool.name] != tool:
                raise InvalidInputError(
                    f"Two different tools are named {tool.name!r}. "
                    "Leave one out, or rename it with `tool(function, name=...)`."
                )
            self._tools.setdefault(tool.name, tool)

    def __add__(self, other: "ToolBox") -> "ToolBox":
        return ToolBox([*self, *self.toolsets, *other, *other.toolsets])

    def __or__(self, other: "ToolBox") -> "ToolBox":
        """As for a dict, a tool of `other` takes the place of one of its name."""
        tools = self._tools | other._tools
        return ToolBox([*tools.values(), *self.toolsets, *other.toolsets])

    def get(self, name: str) -> Tool | None:
        return self._tools.get(name)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)

    def __repr__(self) -> str:
        return f"<ToolBox {list(self._tools)}>"
