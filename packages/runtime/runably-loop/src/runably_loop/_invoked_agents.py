"""The subagents that a tool's own code invokes.

Each is a wait. The tool is cancelled at the first that has no answer on record, and invoked again
once it has one, so nothing of the tool has to outlive a process. That would repeat an earlier
effect, so only a tool that is read-only or `restartable` may do it.
"""

import asyncio
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from runably_functions import ToolError
from runably_loop import _results
from runably_loop._checks import CheckedCall, RefusedError
from runably_loop._context import CallScope
from runably_loop._output import OutputFormat
from runably_models import (
    AgentDefinition,
    ConfigurationError,
    Delegation,
    ErrorKind,
    InvalidInputError,
    JsonObject,
    RunablyError,
    ToolFailure,
    ToolPolicy,
    ToolSuccess,
    ToolWait,
    clean_text,
    derived_id,
)

_MAX_DEPTH = 3
_PLAIN = AgentDefinition("assistant", tools=ToolPolicy(allow=()))
_DIFFERS = (
    "A tool is invoked again after each agent that it invokes, and must then ask the same, in the "
    "same order. Keep the time and anything random out of the prompt."
)
_NOT_RESTARTABLE = (
    "The tool {!r} cannot use `invoke_agent`. A subagent may pause, so the tool would start again "
    "from its top for the answer, and repeat any effect before that. If it has no effect, write "
    "`@tool(read_only=True)`. Otherwise put its effects after its last `invoke_agent`, and write "
    "`@tool(restartable=True)`."
)


class _Task(NamedTuple):
    agent: str | AgentDefinition
    prompt: str
    output: JsonObject | None

    @property
    def key(self) -> str:
        return derived_id("task", msgspec.json.encode(self, order="sorted").decode())


class InvokedAgents:
    """For one invocation of a tool."""

    def __init__(self, scope: CallScope) -> None:
        self.wanted: _Task | None = None
        """What the tool was cancelled for."""
        self.tool: asyncio.Task[Any] | None = None
        self._scope = scope
        self._answered = [
            (request.key, given.answer.result)
            for given in scope.call.answered
            if isinstance(request := given.wait.request, Delegation) and request.key
        ]
        self._unused = iter(self._answered)

    def answer(self, prompt: str, agent: str | AgentDefinition | None, output: type[Any]) -> Any:
        """Called from the tool's thread, if it has one."""
        shape = None if output is str else OutputFormat(output)
        task = _Task(agent or _PLAIN, clean_text(prompt), shape and shape.value_schema)
        if not (found := next(self._unused, None)):
            raise self._stop_tool_for(task)
        key, result = found
        if key != task.key:
            raise ConfigurationError(_DIFFERS)
        if not isinstance(result, ToolSuccess):
            raise ToolError(result.text if result else "The agent gave no answer.")
        try:
            return shape.parse(result.text) if shape else result.text
        except InvalidInputError as problem:  # The agent was held only to the type's schema.
            raise ToolError(f"The agent's answer has the wrong shape. {problem}.") from problem

    def _stop_tool_for(self, task: _Task) -> asyncio.CancelledError:
        if not task.prompt.strip():
            raise ToolError("The agent did not start, since its prompt is empty.")
        if self._scope.info.run.depth >= _MAX_DEPTH:
            raise ToolError(f"Agents nest at most {_MAX_DEPTH} deep. Do this work yourself.")
        if self.tool and not self.wanted:
            self.wanted = task
            self.tool.get_loop().call_soon_threadsafe(self.tool.cancel)
        return asyncio.CancelledError()

    async def wait_for(self, task: _Task, checked: CheckedCall) -> ToolWait | ToolFailure:
        scope, spawner = self._scope, self._scope.run.spec.spawner
        assert spawner
        if not (checked.request.read_only or checked.tool.restartable):
            scope.run.fail(ErrorKind.CONFIGURATION, _NOT_RESTARTABLE.format(scope.info.tool))
            raise RefusedError(_results.INTERRUPTED, halts=True)
        try:
            child = await spawner.prepare(scope.info, task.agent, task.prompt, len(self._answered))
        except RunablyError as error:
            return ToolFailure(f"The agent did not start. {error}")
        return ToolWait(replace(child, output=task.output, key=task.key))
