"""The loop: ask the model, run its calls, and go round again until there is a reason to stop."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Any

from msgspec.structs import replace

from runably_event import (
    MessageEnded,
    RunEnded,
    TurnEnded,
    TurnStarted,
    WaitOpened,
)
from runably_hooks import OnStop
from runably_llm import LlmRequest
from runably_log import Component, LogScope, get_logger, log_scope
from runably_loop import _results
from runably_loop._batch import CallBatch
from runably_loop._contained import contained
from runably_loop._control import Deadline, UntilCancelled
from runably_loop._cycles import CycleGuard
from runably_loop._faults import Faults
from runably_loop._history import History
from runably_loop._reply import Reply
from runably_loop._run import Run
from runably_loop._spec import ContextLimitError, Journal, LoopPorts, RunSpec
from runably_models import (
    Delegation,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    FinishReason,
    InvalidInputError,
    Message,
    ReplyFinished,
    Role,
    RunablyError,
    RunClosed,
    RunResult,
    StorageError,
    Transcript,
)
from runably_tool import Cancellation, CancelReason

_log = get_logger(Component.LOOP)

_CONTINUE = "Your reply was cut off. Continue from exactly where it stopped, repeating nothing."
_MOVED_ON = "The user sent a new message instead."
_UNMETERED = "The provider reports no usage, so the budget cannot be kept. Run without one."
_CYCLE = (
    "You are repeating the same tool calls and getting the same results. "
    "Try another approach, or stop and say what is in your way."
)


async def drive(
    spec: RunSpec,
    ports: LoopPorts,
    transcript: Transcript,
    journal: Journal,
    message: Message | None = None,
) -> RunResult[Any]:
    """Take a conversation, from wherever it stands, to its next exit. `message` is a new prompt."""
    info = spec.info
    with log_scope(LogScope(session=info.session.id, conversation=info.conversation, run=info.id)):
        return await _Driver(Run(spec, ports, transcript, journal)).drive(message)


class _Driver:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._transcript = run.transcript
        self._config = run.spec.config
        self._history = History(run.transcript, run.record)
        self._faults = Faults(run)
        self._wrong_answers = 0
        self._dropped_text = ""

    async def drive(self, message: Message | None) -> RunResult[Any]:
        run = self._run
        run.open(message.id if message else None)
        with Deadline(run.ports.clock, self._config.total_deadline, run.cancellation):
            try:
                with contained():
                    await self._pick_up(message)
                    run.spec.control.flush = run.journal.flush
                    run.spec.control.started.set()
                    exit_reason = await self._loop()
            except Exception as error:
                _log.exception("The run failed")
                if isinstance(error, StorageError) and run.spec.control.between_turns:
                    run.journal.abort(error)  # Another driver carries on, so store no exit.
                kind = ErrorKind.STORAGE if isinstance(error, StorageError) else ErrorKind.INTERNAL
                run.fail(kind, f"The run failed with {error!r}.")
                exit_reason = ExitReason.ERROR
        return await self._close(exit_reason)

    async def _pick_up(self, message: Message | None) -> None:
        """Deal with whatever a pause or a crash left of the last turn."""
        run, transcript = self._run, self._transcript
        last = transcript.messages[-1] if transcript.messages else None
        if last and last.role is Role.ASSISTANT and last.finish is None:
            run.record(ReplyFinished(FinishReason.BROKEN_OFF))
            run.emit(MessageEnded(run.conversation, transcript.messages[-1]))
        calls = transcript.unsettled
        # A new message overtakes calls, but not a full set of answers that a crash left unused.
        if not message or (not transcript.waits and any(call.answered for call in calls)):
            if calls:
                await self._refresh_tools()
            async with self._call_batch() as batch:
                for call in calls:
                    batch.expect(call.id)
                    batch.dispatch(call)
        if message:
            self._abandon_calls(_MOVED_ON)
            run.add_message(message)

    async def _loop(self) -> ExitReason:
        transcript = self._transcript
        cycles, hands_over = CycleGuard(transcript.task_start), self._run.spec.control.between_turns
        while not (exit_reason := self._reason_to_stop()):
            if transcript.messages[-1].is_answer:
                if self._answer_fits() and await self._may_stop():
                    return ExitReason.COMPLETED
            elif strikes := cycles.review(transcript.messages):
                self._break_cycle(strikes)
            elif limit := self._limit_reached():
                return limit
            elif hands_over and await hands_over() and not self._run.stopping:
                return ExitReason.WAITING_FOR_INPUT  # With no waits: for another driver.
            elif request := await self._prepare_request():
                await self._faults.judge(await self._take_turn(request))
        return exit_reason

    def _limit_reached(self) -> ExitReason | None:
        spent, config = self._transcript.spent, self._config
        if spent.turns >= config.max_turns:
            if overflow := self._faults.overflow:  # No turn is left in which to mend it.
                self._run.fail(overflow.kind, overflow.message)
                return ExitReason.CONTEXT_LIMIT
            return ExitReason.MAX_TURNS
        tree = self._run.spec.ledger.spent
        for used, budget in (
            (max(spent.tokens, tree.tokens), config.token_budget),
            (max(spent.cost, tree.cost), config.cost_budget),
        ):
            if budget and used >= budget:
                return ExitReason.BUDGET
            if budget and spent.unmetered:
                self._run.fail(ErrorKind.INVALID_RESPONSE, _UNMETERED)
                return ExitReason.ERROR
        return None

    def _reason_to_stop(self) -> ExitReason | None:
        match self._run.cancellation.reason:
            case CancelReason.INTERRUPT:
                return ExitReason.INTERRUPTED
            case CancelReason.TIMEOUT:
                return ExitReason.TIMEOUT
            case CancelReason.FAILURE:
                return ExitReason.ERROR
            case None:
                if failure := self._run.failure:
                    overflow = failure.kind is ErrorKind.CONTEXT_OVERFLOW
                    return ExitReason.CONTEXT_LIMIT if overflow else ExitReason.ERROR
                return ExitReason.WAITING_FOR_INPUT if self._transcript.waits else None

    def _answer_fits(self) -> bool:
        run = self._run
        try:
            if run.spec.output:
                run.spec.output.parse(self._transcript.reply_text)
        except InvalidInputError as problem:
            self._wrong_answers += 1
            if self._wrong_answers > self._config.max_output_retries:
                run.fail(ErrorKind.INVALID_OUTPUT, f"The answer has the wrong shape. {problem}.")
            else:
                run.steer(f"That answer does not fit the schema. {problem}. Give it again.")
            return False
        return True

    async def _may_stop(self) -> bool:
        run = self._run
        state = OnStop(run.spec.info, self._transcript.reply_text)
        async with UntilCancelled(run.cancellation):
            await run.ports.hooks.on_stop(state)
        if not run.review_hooks(state) or run.cancellation.cancelled:
            return False
        if feedback := "\n\n".join(state.feedback).strip():
            run.steer(feedback)
        else:
            await self._run_preparers(ending=True)
        return self._transcript.messages[-1].is_answer

    def _break_cycle(self, strikes: int) -> None:
        if strikes == 1:
            self._run.steer(_CYCLE)
        else:
            message = "The agent kept repeating the same tool calls. Tell it how else to go on."
            self._run.fail(ErrorKind.CYCLE, message)

    async def _prepare_request(self) -> LlmRequest | None:
        """None if the run must stop instead."""
        run, spec, history = self._run, self._run.spec, self._history
        overflow, rewrites = self._faults.overflow, history.rewrites
        await self._refresh_tools()
        for tool in run.tools.offered.values():
            for news in tool.news(run.conversation):
                run.steer(news)
        await self._run_preparers(ending=False)
        if run.stopping or self._limit_reached():  # A preparer may have spent the budget.
            return None
        if overflow and history.rewrites == rewrites:
            run.fail(overflow.kind, overflow.message)
            return None
        last = history.messages[-1]
        if last.role is Role.ASSISTANT and not last.calls and last.finish is not FinishReason.PAUSE:
            run.steer(_CONTINUE)
        return LlmRequest(
            messages=tuple(history.messages),
            system=spec.system,
            tools=[tool.spec for tool in run.tools.offered.values()],
            settings=self._config.settings,
            output_schema=spec.output.schema if spec.output else None,
            max_retries=self._config.max_retries,
            cache=spec.continuity.cache,
        )

    async def _refresh_tools(self) -> None:
        if self._run.spec.tools.toolsets:
            async with UntilCancelled(self._run.cancellation):
                await self._run.tools.refresh(self._transcript.messages)

    async def _run_preparers(self, *, ending: bool) -> None:
        run = self._run
        overflowed = self._faults.overflow is not None
        turn = run.next_turn(self._history, overflowed=overflowed, ending=ending)
        async with UntilCancelled(run.cancellation):
            try:
                for preparer in run.ports.preparers:
                    rewrites = self._history.rewrites
                    await preparer.prepare(turn)
                    if self._history.rewrites != rewrites:
                        turn = replace(turn, overflowed=False)
            except ContextLimitError as error:
                run.fail(ErrorKind.CONTEXT_OVERFLOW, str(error))

    async def _take_turn(self, request: LlmRequest) -> Reply:
        run, number = self._run, self._transcript.spent.turns + 1
        async with self._call_batch() as batch:
            run.emit(TurnStarted(run.conversation, number))
            reply = Reply(run, batch)
            await reply.read(request)
        self._dropped_text = reply.dropped_text
        run.emit(TurnEnded(run.conversation, number))
        return reply

    @asynccontextmanager
    async def _call_batch(self) -> AsyncGenerator[CallBatch]:
        """The turn's node in the cancellation tree. Leaving the block waits for its calls."""
        control = self._run.spec.control
        turn = control.turn = Cancellation()
        stop_following = control.run.on_cancel(turn.cancel)
        async with asyncio.TaskGroup() as tasks:
            yield CallBatch(self._run, turn, tasks)
        stop_following()
        control.turn = None
        if turn.cancelled:
            self._abandon_calls()

    def _abandon_calls(self, decline_with: str | None = None) -> None:
        for call in self._transcript.unsettled:
            if call.wait and decline_with:
                result = _results.declined(call.wait.request, decline_with)
            else:
                result = self._run.held_results.pop(call.id, None) or _results.abandoned(call)
            self._run.settle(call, result, call.label)

    async def _close(self, exit_reason: ExitReason) -> RunResult[Any]:
        run = self._run
        if exit_reason is not ExitReason.WAITING_FOR_INPUT:
            self._abandon_calls()
        error, waits = run.failure, self._transcript.waits
        announced = {wait.id for wait in self._transcript.announced}
        handed_over = exit_reason is ExitReason.WAITING_FOR_INPUT and not waits
        if not handed_over:
            run.record(RunClosed(exit_reason, error))
        try:
            await run.journal.close()
        except RunablyError as failure:
            exit_reason, waits = ExitReason.ERROR, ()
            error = ErrorInfo(ErrorKind.STORAGE, str(failure))
        spec, text = run.spec, self._transcript.reply_text + self._dropped_text
        result = RunResult[Any](
            run.conversation,
            exit_reason,
            text,
            spec.ledger.usage,
            waits,
            error,
            tuple(spec.continuity.hook_errors),
            spec.ledger.cost,
        )
        for_people = [wait for wait in waits if not isinstance(wait.request, Delegation)]
        for wait in for_people:
            if wait.id not in announced:
                run.emit(WaitOpened(run.conversation, wait))
        # Otherwise whoever runs the children, or asked for the hand-over, ends the run.
        if len(for_people) == len(waits) and not handed_over:
            spec.continuity.announced = False
            run.emit(RunEnded(run.conversation, spec.info.id, result))
        return result
