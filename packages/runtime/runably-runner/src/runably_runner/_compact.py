"""Compacts a conversation on demand. To sinks it is a run, but the journal has none for it."""

from typing import Any

from runably_event import RunEnded, RunStarted
from runably_loop import Compactor, compact
from runably_models import (
    ConversationId,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    InvalidInputError,
    RunablyError,
    RunClosed,
    RunId,
    RunResult,
    Spent,
    Transcript,
    new_id,
    result_of,
)
from runably_plumbing import run_to_end
from runably_runner._handoffs import plan_next_turn
from runably_runner._options import RunOptions
from runably_runner._services import Services


async def compact_now(
    services: Services, conversation: ConversationId, compactor: Compactor, options: RunOptions
) -> RunResult[Any]:
    """With the agent and the model that the conversation last ran with."""
    live, emit, own = services.live.new(), services.ports.sink.emit, Transcript()
    own.run = run = RunId(new_id("run"))

    async def nothing_spent() -> Spent:
        return Spent()

    async def work() -> RunResult[Any]:
        stretch = None
        try:
            async with services.engine.lease(services.engine.replica(conversation)) as leased:
                transcript, before = leased.transcript, leased.transcript.total
                if not transcript.closed or transcript.unsettled:
                    raise InvalidInputError(
                        f"{conversation!r} is empty, or in the middle of a turn. "
                        "Resume or answer it first."
                    )
                ready = await plan_next_turn(services.planner, plan, leased)
                spec = ready.spec(run, live.control, nothing_spent)
                async with services.stop_requests.listen(conversation, run, live.control):
                    stretch = services.broadcaster.begin(leased.replica, leased.stored)
                    emit(RunStarted(conversation, run, spec.info.agent.id, spec.model.name))
                    closed = await compact(spec, services.ports, leased, compactor)
                    own.used = transcript.total - before
            stretch.end = leased.stored
        except RunablyError as failure:
            if not stretch:
                raise
            stretch.end = stretch.start
            closed = RunClosed(ExitReason.ERROR, ErrorInfo(ErrorKind.STORAGE, str(failure)))
        result = result_of(conversation, own, closed)
        emit(RunEnded(conversation, run, result))
        return result

    with live.under(conversation):
        stored = await services.store.get_conversation(conversation)
        session = await services.store.get_session(stored.session)
        plan = await services.planner.plan(session, stored, options)
        return await run_to_end(work(), live.control.run.cancel)
