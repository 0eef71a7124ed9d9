"""Runs one script in a worker process of its own, and passes its calls on."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic_monty import (
    AsyncFunctionSnapshot,
    AsyncFutureSnapshot,
    AsyncMonty,
    AsyncSnapshot,
    CollectString,
    ExternalResult,
    MontyComplete,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    OSPolicy,
    ResourceLimits,
    SourceRange,
)

from runably_models import JsonObject, ToolFailure, ToolResult, ToolSuccess, clean_text
from runably_tool import Script, Tool
from runably_tools_code_mode._signatures import function_names
from runably_tools_code_mode._values import arguments_for, as_text, settled

# The sandbox hands a call over as it is written. Through these it does so when it is awaited.
_PRELUDE = """
import asyncio, datetime, json, math, re
__unawaited = []
async def __await_tool(name, args, kwargs):
    __unawaited.remove(name)
    return await __call_tool(name, args, kwargs)
def __tool(name):
    def call(*args, **kwargs):
        __unawaited.append(name)
        return __await_tool(name, args, kwargs)
    return call
"""
_SCRIPT = "<python-input-1>"
_COROUTINE = r"<coroutine object [^>]+>"
_MOST_FRAMES = 5
_MOST_PRINTED = 10 * 2**20
_SPARE_SUSPENSIONS = 1000


class Limits(NamedTuple):
    seconds: float
    memory: int
    calls: int


class _TooManyCallsError(Exception):
    pass


async def run_in_sandbox(script: Script, tools: Mapping[str, Tool], limits: Limits) -> ToolResult:
    printed = CollectString(_MOST_PRINTED)
    calls = _Calls(script, tools, limits.calls)
    try:
        kind, text = await _run(script, calls, limits, printed)
    except MontyError as error:
        kind, text = ToolFailure, _explained(error, calls.awaiting)
    except _TooManyCallsError:
        kind, text = ToolFailure, f"The script was stopped at its limit of {limits.calls} calls."
    return kind(clean_text(printed.output + text).rstrip("\n") or "The script gave no result.")


async def _run(
    script: Script, calls: "_Calls", limits: Limits, printed: CollectString
) -> tuple[type[ToolSuccess | ToolFailure], str]:
    resources: ResourceLimits = {
        "max_feed_duration_secs": limits.seconds,
        "max_memory": limits.memory,
        "max_suspensions": 2 * limits.calls + _SPARE_SUSPENSIONS,
    }
    # With time and chance fixed, a script that is run again makes the same calls.
    policy: OSPolicy = {
        "datetime": datetime.fromtimestamp(script.now, UTC),
        "random_start": {"seed": script.seed},
        "sleep": "call_host",
    }
    functions = (f"{name} = __tool({tool!r})" for name, tool in function_names(calls.tools).items())
    async with AsyncMonty() as pool, pool.checkout(limits=resources, os_policy=policy) as session:
        await session.feed_run(_PRELUDE + "\n".join(functions))
        step = await session.feed_start(script.arguments["code"], print_callback=printed)
        while not isinstance(step, MontyComplete):
            step = await calls.serve(step)
        try:
            text = "" if (value := step.output) is None else as_text(value)
        except (ValueError, RecursionError) as error:
            return ToolFailure, f"The script ran to its end, but its result is too big: {error}"
        if re.fullmatch(_COROUTINE, text):
            return (
                ToolFailure,
                f"The last line gave {text}, which was not awaited and did not run.",
            )
        if left := [*await session.feed_run("__unawaited"), *calls.unmade]:
            names = ", ".join(dict.fromkeys(left))
            return (
                ToolFailure,
                f"{text}\nCalls to {names} were not awaited, and did not run.".strip(),
            )
    return ToolSuccess, text


class _Calls:
    """Those made until the whole script waits are answered together, so timing decides nothing."""

    def __init__(self, script: Script, tools: Mapping[str, Tool], most: int) -> None:
        self.tools = tools
        self._script = script
        self._left = most
        self._gathered: dict[int, tuple[str, JsonObject]] = {}
        self._position: SourceRange | None = None

    @property
    def awaiting(self) -> list[tuple[int, str]]:
        """The number and the text of the line at which the script last waited, if that is known."""
        if not (self._position and self._position.filename == _SCRIPT):
            return []
        code = self._script.arguments["code"].encode()
        at = code.count(b"\n", 0, self._position.start)
        return [(at + 1, code.split(b"\n")[at].decode())]

    @property
    def unmade(self) -> list[str]:
        return [name for name, _ in self._gathered.values()]

    async def serve(self, step: AsyncSnapshot) -> AsyncSnapshot:
        assert not isinstance(step, MontyComplete)
        self._position = step.position
        if isinstance(step, AsyncFutureSnapshot):
            return await self._answer(step)
        if isinstance(step, AsyncFunctionSnapshot) and step.function_name == "__call_tool":
            return await step.resume(self._gather(step))
        return await step.resume_auto()  # It was given no names and no system, so it refuses.

    def _gather(self, step: AsyncFunctionSnapshot) -> ExternalResult:
        try:
            name, positional, named = step.args
            arguments = arguments_for(self.tools[name], positional, named)
        except (TypeError, ValueError, KeyError, RecursionError) as error:
            return {"exception": TypeError(str(error))}
        self._gathered[step.call_id] = name, arguments
        self._left -= 1
        if self._left < 0:
            raise _TooManyCallsError
        return {"future": ...}

    async def _answer(self, step: AsyncFutureSnapshot) -> AsyncSnapshot:
        calls, self._gathered = self._gathered, {}
        results = await self._script.call([*calls.values()])
        pairs = zip(calls.items(), results, strict=True)
        tools = self.tools
        return await step.resume({id: settled(tools[name], got) for (id, (name, _)), got in pairs})


def _explained(error: MontyError, awaiting: list[tuple[int, str]]) -> str:
    if not isinstance(error, MontyRuntimeError | MontySyntaxError):
        return f"The script was stopped: {error}"
    stack = error.traceback()
    frames = [(each.line, each.source_line or "") for each in stack if each.filename == _SCRIPT]
    if stack and not frames:  # A call that was gathered has a stack of its own.
        frames = awaiting
    lines = (f"At line {line}: {source.strip()}" for line, source in frames[-_MOST_FRAMES:])
    return "\n".join([*lines, error.display("type-msg")])
