"""Tools whose work is to call other tools."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeAlias

from msgspec import Struct

from runably_models import JsonObject, ToolFailure, ToolResult, ToolSpec
from runably_tool._context import ToolContext
from runably_tool._tool import Tool
from runably_tool._toolset import Toolset

CallTools: TypeAlias = Callable[[Sequence[tuple[str, JsonObject]]], Awaitable[Sequence[ToolResult]]]


class Script(Struct, frozen=True, kw_only=True):
    """One call to a `ScriptTool`. It is the same each time that the call is taken up."""

    arguments: JsonObject
    now: float
    seed: str
    call: CallTools
    """Makes calls as one reply would. Let what it raises through: that is how a script pauses."""


class ScriptTool(Tool):
    """After a pause or a crash its script runs again from the top, and is given the stored results.

    So it must make the same calls when it gets the same results, and have no effect of its own.
    """

    members: Sequence[Tool | Toolset] | None = None
    """Tools that come with it, and are not offered on their own. None lets it call the agent's."""
    tools: Mapping[str, Tool] = MappingProxyType({})
    """Those that its scripts may call. Each run sets them, and `spec`, on a copy of its own."""
    on_demand = False

    @abstractmethod
    def spec_for(self, tools: Mapping[str, Tool]) -> ToolSpec:
        """What the model is told, when scripts can call these."""

    @abstractmethod
    async def run(self, script: Script) -> ToolResult: ...

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    def is_concurrency_safe(self, arguments: JsonObject) -> bool:
        return False

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolFailure:
        return ToolFailure(f"Only an agent can run {self.name}, since its calls must be checked.")
