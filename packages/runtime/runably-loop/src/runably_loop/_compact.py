"""Compaction on demand: work on the history, with no request for a reply."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

from msgspec.structs import replace

from runably_log import Component, get_logger
from runably_loop._contained import contained
from runably_loop._control import Deadline, UntilCancelled
from runably_loop._history import History
from runably_loop._next_request import Requests
from runably_loop._spec import Journal, LoopPorts, NextTurn, RunSpec
from runably_loop._state import LoopState
from runably_models import ErrorInfo, ErrorKind, ExitReason, RunClosed
from runably_tool import CancelReason

_log = get_logger(Component.LOOP)

Compactor: TypeAlias = Callable[[NextTurn], Awaitable[ErrorInfo | None]]


async def compact(
    spec: RunSpec, ports: LoopPorts, journal: Journal, compactor: Compactor
) -> RunClosed:
    """How it went. That is not recorded, since the conversation stands where it stood."""
    if (last := journal.transcript.setup) and last.model == spec.model.name:
        spec = replace(spec, config=replace(spec.config, settings=last.settings))  # For the cache.
    run = LoopState(spec, ports, journal)
    try:
        with (
            Deadline(ports.clock, spec.config.total_deadline, run.cancellation),
            UntilCancelled(run.cancellation),
            contained(),
        ):
            await run.tools.refresh(run.transcript.messages)
            history = History(run.transcript, run.record, spec.cache)
            error = await compactor(run.next_turn(history, Requests(run, history).aside))
            return RunClosed(ExitReason.ERROR if error else ExitReason.COMPLETED, error)
    except Exception as failure:
        _log.exception("The run failed")
        error = ErrorInfo(ErrorKind.INTERNAL, f"The run failed with {failure!r}.")
        return RunClosed(ExitReason.ERROR, error)
    timed_out = run.cancellation.reason is CancelReason.TIMEOUT
    return RunClosed(ExitReason.TIMEOUT if timed_out else ExitReason.INTERRUPTED)
