"""A call whose script makes calls of its own, each of which lives as any other call does."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias, cast

from msgspec.structs import replace

from runably_event import ToolRunning, ToolStarted
from runably_loop import _results
from runably_loop._attempt import reviewed
from runably_loop._context import CallScope
from runably_loop._state import LoopState
from runably_models import (
    EarlyAction,
    Ignore,
    JsonObject,
    PartAdded,
    PartId,
    Period,
    Reject,
    ToolCallId,
    ToolFailure,
    ToolPart,
    ToolResult,
    new_id,
    new_part_id,
    storable,
)
from runably_plumbing import ended
from runably_tool import Cancellation, Script, ScriptTool

if TYPE_CHECKING:
    from runably_loop._batch import CallBatch

NewBatch: TypeAlias = Callable[[LoopState, Cancellation, asyncio.TaskGroup], "CallBatch"]

_STRAYED = ToolFailure(
    "The script was stopped: when it was taken up again, it did not make the same calls."
)
_IN_DOUBT = Reject("An equal call of this script may have had its effect, so it is not repeated.")


class _StoppedError(Exception):
    """With no result, the script goes on in a later run."""

    def __init__(self, result: ToolResult | None = None) -> None:
        self.result = result


class ScriptCall:
    def __init__(self, scope: CallScope, tool: ScriptTool, new_batch: NewBatch) -> None:
        self._scope = scope
        self._run = scope.run
        self._tool = tool
        self._new_batch = new_batch
        self._made = 0
        self._calling = False
        self._message = self._run.transcript.messages[-1].id

    async def run(self, arguments: JsonObject) -> ToolResult | None:
        """None if a call of the script waits, or the run is stopping."""
        scope, run, call = self._scope, self._run, self._scope.call
        scope.update(ToolRunning(arguments, call.name, call.call_id))
        began = run.ports.clock.now()
        now = call.written_at or began
        script = Script(arguments=arguments, now=now, seed=call.id, call=self._call)
        result = await self._until_stopped(script)
        if any(each.started for each in scope.call.inner):
            await run.flush()  # No model hears of an effect that a crash could forget.
        if result is None:
            return None
        scope.ran = Period(began, run.ports.clock.now())
        return cast(ToolResult, await reviewed(scope, arguments, result))

    async def _until_stopped(self, script: Script) -> ToolResult | None:
        task = asyncio.create_task(self._tool.run(script))

        def stop(_: object) -> None:
            if not self._calling:  # Calls that are under way end in their own time.
                task.cancel()

        stop_listening = self._scope.cancellation.on_cancel(stop)
        try:
            await ended(task)
        finally:
            stop_listening()
            task.cancel()
        if task.cancelled():
            return None
        if isinstance(stopped := task.exception(), _StoppedError):
            return stopped.result
        result = task.result()
        return result if self._made >= len(self._scope.call.inner) else _STRAYED

    async def _call(self, wanted: Sequence[tuple[str, JsonObject]]) -> list[ToolResult]:
        scope, first = self._scope, self._made
        self._stop_if_due()
        for call, (name, arguments) in zip(scope.call.inner[first:], wanted, strict=False):
            if (call.name, call.arguments) != (name, arguments):
                raise _StoppedError(_STRAYED)
        for name, arguments in wanted[len(scope.call.inner) - first :]:
            self._add(name, arguments)
        self._made += len(wanted)
        if due := [call for call in scope.call.inner[first : self._made] if not call.result]:
            await self._see_to(due)
        self._stop_if_due()
        results = [call.result for call in scope.call.inner[first : self._made] if call.result]
        if len(results) < len(wanted):
            raise _StoppedError
        return results

    def _stop_if_due(self) -> None:
        if self._scope.cancellation.cancelled or self._run.failure:
            raise _StoppedError

    async def _see_to(self, calls: Sequence[ToolPart]) -> None:
        self._calling = True
        async with asyncio.TaskGroup() as tasks:
            batch = self._new_batch(self._run, self._scope.cancellation, tasks)
            for call in calls:
                batch.expect(call.id)
                batch.dispatch(call)
        self._calling = False

    def _add(self, name: str, arguments: JsonObject) -> None:
        run, script = self._run, self._scope.call
        part = ToolPart(
            new_part_id(),
            ToolCallId(new_id("call")),
            name,
            arguments,
            early_actions=self._early_actions(name, arguments),
            written_at=run.ports.clock.now(),
            script=script.id,
        )
        if earlier := run.in_doubt(part):
            part = replace(part, repeats=PartId(earlier.idempotency_key))
            if earlier.script == script.id and earlier.ended_unseen:
                part = replace(part, early_actions=(_IN_DOUBT,))
        run.record(PartAdded(part))
        run.emit(ToolStarted(run.conversation, part.id, name, self._message, script.id))

    def _early_actions(self, name: str, arguments: JsonObject) -> tuple[EarlyAction, ...]:
        tool = self._run.tools.known[name]
        try:
            actions = [tool.on_early_param(*each) for each in arguments.items()]
            return tuple(storable(each) for each in actions if not isinstance(each, Ignore))
        except Exception as error:
            return (Reject(_results.crashed(error, f"on_early_param of {name}").text),)
