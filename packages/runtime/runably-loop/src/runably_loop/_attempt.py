"""One attempt at a call: record it, invoke the tool, and stop it if need be."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from runably_event import ToolRunning
from runably_functions import as_given, copied
from runably_hooks import PostTool
from runably_loop import _results
from runably_loop._checks import CheckedCall, RefusedError
from runably_loop._contained import contained
from runably_loop._context import CallScope
from runably_loop._control import Deadline
from runably_loop._invoked_agents import InvokedAgents
from runably_loop._long_results import within_limit
from runably_models import (
    CallStarted,
    ErrorKind,
    HookError,
    JsonObject,
    Period,
    ToolOutcome,
    ToolSuccess,
    ToolWait,
    WritePath,
    clean_text,
)
from runably_plumbing import Latch
from runably_tool import CancelReason, PermissionRequest


async def attempt(
    scope: CallScope, checked: CheckedCall, retry_option: str | None
) -> ToolOutcome | None:
    """None if the call was cancelled before the tool was invoked."""
    run = scope.run
    has_effect = not (checked.request.read_only or checked.tool.external)
    if has_effect and not scope.cancellation.cancelled:
        kept = as_given(checked.request.arguments) if checked.tool.reconciles else None
        run.record(CallStarted(scope.info.part, kept))
        await run.flush(inline=True)
    if scope.cancellation.cancelled:
        return None
    scope.update(ToolRunning(checked.request.arguments, scope.info.tool, scope.call.call_id))
    agents = InvokedAgents(scope)
    task = agents.tool = asyncio.create_task(_invoke(scope, checked, retry_option, agents))
    began = scope.ran.start if scope.ran else run.ports.clock.now()
    ended = await wait_or_stop(scope, task)
    scope.ran = Period(began, run.ports.clock.now())
    if not ended:
        run.fail(
            ErrorKind.TOOL_STILL_RUNNING,
            f"A call to {scope.info.tool} was told to stop and is still running. "
            "Make the tool watch `ctx.cancellation`, or raise `stop_grace`.",
        )
        raise RefusedError(_results.STILL_RUNNING, halts=True)
    if agents.wanted and not scope.cancellation.cancelled:
        return await agents.wait_for(agents.wanted, checked)
    if task.cancelled():
        timed_out = scope.cancellation.reason is CancelReason.TIMEOUT
        return _results.TIMED_OUT if timed_out else _results.INTERRUPTED
    return task.result()


async def wait_or_stop(scope: CallScope, task: asyncio.Task[Any]) -> bool:
    """Wait for the task, and pass a cancel on to it. False if it outlasts the grace period."""
    over, grace = Latch(), None

    def stop(_: CancelReason) -> None:
        nonlocal grace
        # Not at once: a tool that cancels its own run and then returns keeps its result.
        task.get_loop().call_soon(task.cancel)
        grace = scope.run.ports.clock.call_later(scope.run.spec.config.stop_grace, over.set)

    task.add_done_callback(over.set)
    stop_listening = scope.cancellation.on_cancel(stop)
    try:
        await over.wait()
        return task.done()
    finally:
        stop_listening()
        task.cancel()  # A second cancel lets go of a thread.
        if grace:
            grace.cancel()


async def _invoke(
    scope: CallScope, checked: CheckedCall, retry_option: str | None, agents: InvokedAgents
) -> ToolOutcome:
    run, request = scope.run, checked.request
    limit = run.spec.config.per_tool_timeout
    try:
        ctx = scope.context(request, retry_option=retry_option, agent_answer=agents.answer)
        with Deadline(run.ports.clock, limit, scope.cancellation), contained():
            outcome = await checked.tool.invoke(copied(request.arguments), ctx)
        outcome = _results.checked(outcome)
    except Exception as error:
        outcome = (
            _results.INTERRUPTED if agents.wanted else _results.crashed(error, scope.info.tool)
        )
    if agents.wanted:  # However it took the cancel, this is not its result.
        return _results.INTERRUPTED
    if isinstance(outcome, ToolSuccess) and isinstance(request.resource, WritePath):
        outcome = await _with_notes(scope, request, outcome, Path(request.resource.path))
    return await reviewed(scope, request.arguments, outcome)


async def reviewed(scope: CallScope, arguments: JsonObject, outcome: ToolOutcome) -> ToolOutcome:
    """What is kept of an outcome, wherever it came from. It is cut last, so hooks see it all."""
    tool = scope.run.tools.known.get(scope.info.tool)
    kept = await _run_hooks(scope, arguments, outcome) if scope.run.ports.hooks_calls else outcome
    if isinstance(kept, ToolSuccess) and (kept.final or (tool and tool.final)):
        kept = _results.as_final(kept, outcome)
    if scope.in_script:  # Its result costs the model nothing, and the script needs all of it.
        return kept
    return await within_limit(kept, tool, scope.run)


async def _with_notes(
    scope: CallScope, request: PermissionRequest, result: ToolSuccess, path: Path
) -> ToolSuccess:
    notes: list[str] = []
    with suppress(asyncio.CancelledError):  # The file is written, and the result must say so.
        notes = await scope.run.tools.notes_on_write(path, scope.context(request))
    return replace(result, text=clean_text("\n\n".join([result.text, *notes])))


async def _run_hooks(scope: CallScope, arguments: JsonObject, original: ToolOutcome) -> ToolOutcome:
    if not scope.open:  # The tool ignored every cancel, and the run has gone on without it.
        return original
    state = PostTool(scope.info, to_builtins(arguments), original)
    try:
        await scope.run.ports.hooks.post_tool(state)
    except asyncio.CancelledError:
        return _results.WITHHELD
    if state.arguments != arguments:
        message = "post_tool cannot change the arguments of a call that has run. Use pre_tool."
        state.errors.append(HookError(message, fatal=True))
    if state.outcome is not original and ToolWait in (type(original), type(state.outcome)):
        state.errors.append(HookError("post_tool may not add, change or remove a wait."))
        state.outcome = original
    if not scope.run.review_hooks(state):
        # The hook may have been there to take secrets out.
        raise RefusedError(_results.WITHHELD, halts=True)
    return original if state.outcome is original else _results.checked(state.outcome)
