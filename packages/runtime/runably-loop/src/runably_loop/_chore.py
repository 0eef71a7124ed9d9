"""A run that works on the history and asks for no reply."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from runably_event import RunEnded
from runably_log import Component, get_logger
from runably_loop._contained import contained
from runably_loop._control import Deadline, UntilCancelled
from runably_loop._history import History
from runably_loop._run import Run
from runably_loop._spec import Journal, LoopPorts, NextTurn, RunSpec
from runably_models import (
    ErrorInfo,
    ErrorKind,
    ExitReason,
    InvalidInputError,
    RunablyError,
    RunResult,
    Transcript,
)
from runably_tool import CancelReason

_log = get_logger(Component.LOOP)

Chore: TypeAlias = Callable[[NextTurn], Awaitable[ErrorInfo | None]]


async def do_chore(
    spec: RunSpec, ports: LoopPorts, transcript: Transcript, journal: Journal, chore: Chore
) -> RunResult[Any]:
    """The result is the chore's. The conversation is left with the exit that it had."""
    run, closed = Run(spec, ports, transcript, journal), transcript.closed
    if not closed or transcript.unsettled:
        raise InvalidInputError(
            f"{run.conversation!r} is empty, or in the middle of a turn. Resume or answer it first."
        )
    run.open()
    exit_reason, error = await _attempt(run, chore)
    run.record(closed)
    try:
        await journal.close()
    except RunablyError as failure:
        exit_reason, error = ExitReason.ERROR, ErrorInfo(ErrorKind.STORAGE, str(failure))
    usage, cost = spec.ledger.usage, spec.ledger.cost
    result = RunResult[Any](run.conversation, exit_reason, "", usage, error=error, cost=cost)
    run.emit(RunEnded(run.conversation, spec.info.id, result))
    return result


async def _attempt(run: Run, chore: Chore) -> tuple[ExitReason, ErrorInfo | None]:
    try:
        with Deadline(run.ports.clock, run.spec.config.total_deadline, run.cancellation):
            async with UntilCancelled(run.cancellation):
                with contained():
                    await run.tools.refresh(run.transcript.messages)
                    error = await chore(run.next_turn(History(run.transcript, run.record)))
                return ExitReason.ERROR if error else ExitReason.COMPLETED, error
    except Exception as failure:
        _log.exception("The run failed")
        return ExitReason.ERROR, ErrorInfo(ErrorKind.INTERNAL, f"The run failed with {failure!r}.")
    timed_out = run.cancellation.reason is CancelReason.TIMEOUT
    return ExitReason.TIMEOUT if timed_out else ExitReason.INTERRUPTED, None
