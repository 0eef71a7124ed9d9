"""Asks a tool what came of a call that was cut short, so that no person has to find out.

The result of a call that ran elsewhere comes in the same way, so that no way of ending loses it.
"""

import asyncio
from contextlib import ExitStack

from runably_functions import copied
from runably_log import Component, get_logger
from runably_loop import _results
from runably_loop._attempt import reviewed, wait_or_stop
from runably_loop._checks import RefusedError
from runably_loop._contained import contained
from runably_loop._context import CallScope
from runably_loop._control import Deadline
from runably_loop._spec import Journal, LoopPorts, RunSpec
from runably_loop._state import LoopState
from runably_loop._tools import missing_context
from runably_models import (
    CallReset,
    ConfigurationError,
    JsonObject,
    OutsideResult,
    PartId,
    ToolResult,
    ToolWait,
)
from runably_tool import Cancellation, CancelReason, PermissionRequest

_log = get_logger(Component.TOOL)


async def reconcile(spec: RunSpec, ports: LoopPorts, journal: Journal) -> None:
    """For a run that is about to end without being driven."""
    run = LoopState(spec, ports, journal)
    run.finish_cut_reply()
    await run.tools.refresh(run.transcript.messages)
    await reconcile_calls(run)


async def reconcile_calls(run: LoopState) -> None:
    """Each gets its result, counts as never started, or is settled as unknown."""
    for part in [*run.transcript.reconcilable]:
        result = await find_out(run, part, run.cancellation)
        if result is None:
            run.record(CallReset(part))
        elif not (run.spec.control.dropped and result is _results.OUTCOME_UNKNOWN):
            call = run.transcript.call(part)
            run.settle(call, result, call.label)


async def find_out(run: LoopState, part: PartId, stop: Cancellation) -> ToolResult | None:
    """None if the call had no effect. Once `stop` is cancelled, the tool has `stop_grace` left."""
    scope = CallScope(run, run.transcript.call(part), Cancellation())
    clock, config = run.ports.clock, run.spec.config
    with ExitStack() as stack:

        def hurry(reason: CancelReason) -> None:
            if run.spec.control.dropped:  # The next driver asks again.
                scope.cancellation.cancel(reason)
            else:
                grace = clock.call_later(config.stop_grace, scope.cancellation.cancel)
                stack.callback(grace.cancel)

        stack.callback(stop.on_cancel(hurry))
        stack.enter_context(Deadline(clock, config.per_tool_timeout, scope.cancellation))
        task = asyncio.create_task(_result(scope))
        ended = await wait_or_stop(scope, task)
    scope.open = False
    return task.result() if ended and not task.cancelled() else _results.OUTCOME_UNKNOWN


async def _result(scope: CallScope) -> ToolResult | None:
    run, name = scope.run, scope.info.tool
    arguments = run.transcript.reconcilable[scope.info.part]
    try:
        given = scope.last_answer(OutsideResult)
        found = given.answer.result if given else await _ask_tool(scope, arguments)
        if found is None:
            return None
        result = await reviewed(scope, arguments, _results.checked(found))
        assert not isinstance(result, ToolWait), "`reconcile` cannot wait"
        return result
    except RefusedError as refusal:
        return refusal.result
    except Exception:
        _log.exception("A call to %s could not be reconciled, so its outcome is unknown", name)
        return _results.OUTCOME_UNKNOWN


async def _ask_tool(scope: CallScope, arguments: JsonObject) -> ToolResult | None:
    if not ((tool := scope.run.tools.known.get(scope.info.tool)) and tool.reconciles):
        raise ConfigurationError("This runtime lacks that tool, or its `reconcile`.")
    if problem := missing_context([tool], scope.info.run):
        raise ConfigurationError(problem)
    ctx = scope.context(PermissionRequest(scope.info, arguments, None, read_only=True))
    with contained():
        return await tool.reconcile(copied(arguments), ctx)
