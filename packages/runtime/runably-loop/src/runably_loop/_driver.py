"""The loop: ask the model, run its calls, and go round again until there is a reason to stop."""

import asyncio
from operator import attrgetter
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from runably_event import (
    TurnEnded,
    TurnStarted,
)
from runably_hooks import OnStop
from runably_llm import LlmRequest
from runably_log import Component, LogScope, get_logger, log_scope
from runably_loop._answers import AnswerJudge
from runably_loop._batch import CallBatch
from runably_loop._contained import contained
from runably_loop._control import UntilCancelled
from runably_loop._cycles import CycleGuard
from runably_loop._history import History
from runably_loop._long_results import ReadResult, needs_read_result
from runably_loop._next_request import CONTINUE, Requests, must_be_told_to_continue
from runably_loop._reconcile import reconcile_calls
from runably_loop._reply import Reply
from runably_loop._retries import RetryPolicy
from runably_loop._spec import ContextLimitError, Journal, LoopPorts, RunSpec
from runably_loop._state import LoopState
from runably_loop._tools import missing_context
from runably_models import (
    Ended,
    ErrorKind,
    ExitReason,
    Paused,
    RunClosed,
    StorageError,
)
from runably_tool import Cancellation

_log = get_logger(Component.LOOP)

_started = attrgetter("started")
_MAX_HANDOFFS = 8
_PASSED_AROUND = (
    f"The agents handed the conversation on more than {_MAX_HANDOFFS} times for one prompt."
)
_CYCLE = (
    "You are repeating the same tool calls and getting the same results. "
    "Try another approach, or stop and say what is in your way."
)


class AwaitsChildren(Struct, frozen=True):
    """The calls can go no further until subagents have."""


class Yielded(Struct, frozen=True):
    """There is more to do, and it is left to another driver."""


Outcome: TypeAlias = Ended | Paused | AwaitsChildren | Yielded


async def drive(spec: RunSpec, ports: LoopPorts, journal: Journal) -> Outcome:
    """Take a conversation as far as it goes by itself. The caller records the exit, if any.

    A `StorageError` is raised, and leaves the run as a crash would.
    """
    info = spec.info
    with log_scope(LogScope(session=info.session.id, conversation=info.conversation, run=info.id)):
        return await _Loop(LoopState(spec, ports, journal)).run()


class _Loop:
    def __init__(self, run: LoopState) -> None:
        self._run = run
        self._transcript = run.transcript
        self._config = run.spec.config
        self._history = History(run.transcript, run.record, run.spec.cache)
        self._requests = Requests(run, self._history)
        self._retries = RetryPolicy(run)
        self._answers = AnswerJudge(run)
        self._dropped_text = ""
        self._has_new_effects = False

    async def run(self) -> Outcome:
        try:
            with contained():
                await self._finish_last_turn()
                return await self._take_turns()
        except StorageError:
            raise
        except Exception as error:
            _log.exception("The run failed")
            self._run.fail(ErrorKind.INTERNAL, f"The run failed with {error!r}.")
            return self._end(ExitReason.ERROR)

    async def _finish_last_turn(self) -> None:
        """Deal with whatever a pause or a crash left of it."""
        run, transcript = self._run, self._transcript
        run.finish_cut_reply()
        if not run.tools.reads_files and needs_read_result(run):
            run.tools.add(ReadResult())
        if transcript.unsettled:
            await self._refresh_tools()
            await reconcile_calls(run)
            self._has_new_effects = True
        overtaken = transcript.deferred and not transcript.has_unused_answers
        if (calls := transcript.unsettled) and not (overtaken or transcript.reconcilable):
            async with asyncio.TaskGroup() as tasks:
                batch = self._open_batch(tasks)
                for call in () if run.failure else (each for each in calls if not each.script):
                    batch.expect(call.id)
                    batch.dispatch(call)
            self._close_batch(batch)
        if not run.spec.control.dropped:
            run.add_deferred()

    async def _take_turns(self) -> Outcome:
        transcript = self._transcript
        cycles = CycleGuard(transcript.task_start)
        while not (outcome := self._reason_to_stop()):
            if transcript.messages[-1].is_answer:
                await self._store_effects()  # A check or a hook may ask a model.
                if await self._answers.accepts() and await self._may_stop():
                    return self._end(ExitReason.COMPLETED)
            elif strikes := cycles.review(transcript.messages):
                self._break_cycle(strikes)
            elif limit := await self._limit_reached():
                return self._end(limit)
            elif self._run.spec.control.hand_over() or self._is_another_agents_turn():
                await self._store_effects()  # The next loop knows nothing of them.
                return Yielded()
            elif request := await self._prepare_request():
                await self._retries.after_reply(await self._take_turn(request))
        return outcome

    def _is_another_agents_turn(self) -> bool:
        return self._transcript.handed_to not in (None, self._run.spec.info.agent.id)

    async def _limit_reached(self) -> ExitReason | None:
        if self._transcript.spent.turns >= self._config.max_turns:
            if overflow := self._retries.overflow:  # No turn is left in which to mend it.
                self._run.fail(overflow.kind, overflow.message)
                return ExitReason.CONTEXT_LIMIT
            return ExitReason.MAX_TURNS
        if self._transcript.handoffs > _MAX_HANDOFFS:
            self._run.fail(ErrorKind.CYCLE, _PASSED_AROUND)
            return ExitReason.ERROR
        if await self._run.over_budget():
            return ExitReason.ERROR if self._run.failure else ExitReason.BUDGET
        return None

    def _reason_to_stop(self) -> Outcome | None:
        control, transcript = self._run.spec.control, self._transcript
        if control.dropped:
            return Yielded()
        if stop := control.exit:
            return self._end(stop)
        if failure := self._run.failure:
            overflow = failure.kind is ErrorKind.CONTEXT_OVERFLOW
            return self._end(ExitReason.CONTEXT_LIMIT if overflow else ExitReason.ERROR)
        if (refusal := self._run.refusal) is not None:
            return Ended(RunClosed(ExitReason.BLOCKED, refusal=refusal))
        if waits := transcript.waits:
            return AwaitsChildren() if transcript.delegations else Paused(waits)
        return None

    def _end(self, exit_reason: ExitReason) -> Ended:
        self._run.abandon_calls()
        closed = RunClosed(exit_reason, self._run.failure, dropped_text=self._dropped_text)
        if exit_reason is ExitReason.COMPLETED:
            closed = replace(closed, final=self._transcript.messages[-1].final)
        return Ended(closed)

    async def _may_stop(self) -> bool:
        run = self._run
        state = OnStop(run.spec.info, self._transcript.reply_text)
        with UntilCancelled(run.cancellation):
            await run.ports.hooks.on_stop(state)
        if not run.review_hooks(state) or run.cancellation.cancelled:
            return False
        if feedback := "\n\n".join(state.feedback).strip():
            run.add_note(feedback)
        else:
            await self._run_preparers(ending=True)
        return self._transcript.messages[-1].is_answer

    def _break_cycle(self, strikes: int) -> None:
        if strikes == 1:
            self._withdraw_loose_text()
            self._run.add_note(_CYCLE)
        else:
            message = "The agent kept repeating the same tool calls. Tell it how else to go on."
            self._run.fail(ErrorKind.CYCLE, message)

    async def _prepare_request(self) -> LlmRequest | None:
        """None if the run must stop instead."""
        run, history = self._run, self._history
        overflow, rewrites = self._retries.overflow, history.rewrites
        self._withdraw_loose_text()
        await self._refresh_tools()
        for tool in run.tools.offered.values():
            for news in tool.news(run.conversation):
                run.add_note(news)
        await self._run_preparers(ending=False)
        if run.stopping or await self._limit_reached():  # A preparer may spend the budget.
            return None
        if overflow and history.rewrites == rewrites:
            run.fail(overflow.kind, overflow.message)
            return None
        if must_be_told_to_continue(history.messages):
            run.add_note(CONTINUE)
        with UntilCancelled(run.cancellation):
            return await self._requests.next()
        return None

    def _withdraw_loose_text(self) -> None:
        """Not until the model is asked again: a person's next prompt may be about that text."""
        if self._run.withdraw_loose_text():
            self._history.reload()

    async def _refresh_tools(self) -> None:
        if self._run.spec.tools.toolsets:
            with UntilCancelled(self._run.cancellation):
                await self._run.tools.refresh(self._transcript.messages)
        if problem := missing_context(self._run.tools.offered.values(), self._run.spec.info):
            self._run.fail(ErrorKind.CONFIGURATION, problem)

    async def _run_preparers(self, *, ending: bool) -> None:
        run = self._run
        overflowed = self._retries.overflow is not None
        turn = run.next_turn(
            self._history, self._requests.aside, overflowed=overflowed, ending=ending
        )
        with UntilCancelled(run.cancellation):
            try:
                for preparer in run.ports.preparers:
                    rewrites = self._history.rewrites
                    await preparer.prepare(turn)
                    if self._history.rewrites != rewrites:
                        turn = replace(turn, overflowed=False)
                        run.offer_recall()
                        await run.flush()  # It finds only what is stored.
            except ContextLimitError as error:
                said = self._retries.overflow.message if self._retries.overflow else ""
                run.fail(ErrorKind.CONTEXT_OVERFLOW, f"{error} {said}".strip())

    async def _take_turn(self, request: LlmRequest) -> Reply:
        run, number = self._run, self._transcript.spent.turns + 1
        async with asyncio.TaskGroup() as tasks:
            batch = self._open_batch(tasks)
            run.emit(TurnStarted(run.conversation, number))
            self._requests.note(request)
            reply = Reply(run, batch)
            # The empty reply shares this write, so a turn with an effect takes only two.
            await self._store_effects()
            await reply.read(request)
        self._close_batch(batch)
        self._dropped_text = reply.dropped_text
        run.emit(TurnEnded(run.conversation, number))
        return reply

    async def _store_effects(self) -> None:
        """No model hears of an effect that a crash could forget."""
        if self._has_new_effects:
            await self._run.flush(inline=True)

    def _open_batch(self, tasks: asyncio.TaskGroup) -> CallBatch:
        """It has the turn's node in the cancellation tree."""
        control = self._run.spec.control
        control.turn = Cancellation()
        self._stop_following = control.run.on_cancel(control.turn.cancel)
        return CallBatch(self._run, control.turn, tasks)

    def _close_batch(self, batch: CallBatch) -> None:
        control = self._run.spec.control
        self._stop_following()
        control.turn = None
        if batch.cancellation.cancelled and not control.dropped:
            self._run.abandon_calls()
        self._has_new_effects = any(map(_started, self._transcript.messages[-1].calls))
