"""A run that works on the history and asks for no reply."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from runably_event import RunEnded
from runably_loop._control import UntilCancelled
from runably_loop._history import History
from runably_loop._run import Run
from runably_loop._spec import Journal, LoopPorts, NextTurn, RunSpec
from runably_models import ErrorInfo, ExitReason, InvalidInputError, RunResult, Transcript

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
    exit_reason, error = ExitReason.INTERRUPTED, None
    run.open()
    try:
        async with UntilCancelled(run.cancellation):
            await run.tools.refresh(transcript.messages)
            error = await chore(run.next_turn(History(transcript, run.record)))
            exit_reason = ExitReason.ERROR if error else ExitReason.COMPLETED
    finally:
        run.record(closed)
        usage, cost = spec.ledger.usage, spec.ledger.cost
        result = RunResult[Any](run.conversation, exit_reason, "", usage, error=error, cost=cost)
        try:
            await journal.close()
        finally:
            run.emit(RunEnded(run.conversation, spec.info.id, result))
    return result
