"""The tool `run_code`."""

import math
from collections.abc import Iterable, Mapping

from runably_functions import ToolBox, ToolLike
from runably_models import InvalidInputError, ToolResult, ToolSpec
from runably_tool import Script, ScriptTool, Tool, Toolset
from runably_tools_code_mode._signatures import signatures

_DESCRIPTION = """\
Run a Python script that calls tools. Use it to loop, filter and combine: you see only what the \
script prints and the value of its last expression.
Call a tool as `await name(parameter=value)`, and several at once with `asyncio.gather`, which \
takes no keywords. A call that fails or is denied raises RuntimeError.
It is a subset of Python, with asyncio, json, re, math and datetime but no packages, files or \
network. Nothing is kept from one script to the next. A script may make {calls} calls, to these:

"""


class CodeMode(ScriptTool):
    """Gives the model `run_code`, whose scripts call `tools`. Pass it among an agent's tools.

    With no `tools`, scripts call those that the agent has anyway. `max_seconds` counts a script's
    own work, and not the time in tools or at a pause. `max_memory` is in bytes.
    """

    name = "run_code"

    def __init__(
        self,
        tools: Iterable[ToolLike] | Toolset | None = None,
        *,
        max_seconds: float = 10.0,
        max_memory: int = 256 * 2**20,
        max_calls: int = 1000,
    ) -> None:
        limits = {"max_seconds": max_seconds, "max_memory": max_memory, "max_calls": max_calls}
        for name, value in limits.items():
            if not 0 < value < math.inf:
                raise InvalidInputError(f"{name} must be a number above 0, not {value}.")
        if tools is not None:
            box = ToolBox([tools] if isinstance(tools, Toolset) else tools)
            self.members = (*box, *box.toolsets)
        self._limits = max_seconds, int(max_memory), int(max_calls)
        self._description = _DESCRIPTION.format(calls=max_calls)
        self._last: list[tuple[object, ToolSpec]] = []  # Each run's copy shares the list.
        self.spec = self.spec_for({})

    def spec_for(self, tools: Mapping[str, Tool]) -> ToolSpec:
        """Most runs have the tools that the last one had, so that one's spec is kept."""
        shown = [(name, tool.spec, tool.result_schema()) for name, tool in tools.items()]
        for last_shown, spec in self._last:
            if last_shown == shown:
                return spec
        text = self._description + signatures(tools, explained=self.members is not None)
        schema = {"type": "object", "properties": {"code": {"type": "string"}}}
        spec = ToolSpec(self.name, text, schema | {"required": ["code"]})
        self._last[:] = [(shown, spec)]
        return spec

    async def run(self, script: Script) -> ToolResult:
        from runably_tools_code_mode._sandbox import Limits, run_in_sandbox

        return await run_in_sandbox(script, self.tools, Limits(*self._limits))
