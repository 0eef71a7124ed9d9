"""The life of one call in one run: checked, admitted, approved, tried, and settled or parked."""

from typing import Literal

from runably_log import Component, LogScope, get_logger, log_scope
from runably_loop import _results
from runably_loop._attempt import attempt
from runably_loop._checks import CheckedCall, Checks, RefusedError
from runably_loop._contained import contained
from runably_loop._context import CallScope
from runably_loop._control import UntilCancelled
from runably_loop._gate import READERS, GateTicket
from runably_loop._reconcile import find_out
from runably_loop._script import NewBatch, ScriptCall
from runably_models import (
    Answer,
    CallAnswered,
    CallParked,
    CaptureSnapshot,
    Delegation,
    ErrorKind,
    Question,
    RequestInput,
    RetryChoice,
    StorageError,
    ToolAborted,
    ToolFailure,
    ToolResult,
    ToolWait,
    Until,
    Wait,
    WaitId,
    WaitRequest,
    clean_text,
    storable,
)
from runably_tool import (
    Ask,
    Cancellation,
    Continue,
    Fail,
    RecoveryDecision,
    RecoveryRequest,
    Retry,
    ScriptTool,
)

_log = get_logger(Component.LOOP)


class Call:
    """Where a method gives None in place of a result, the call is parked or held."""

    def __init__(
        self, scope: CallScope, ticket: GateTicket, turn: Cancellation, new_batch: NewBatch
    ) -> None:
        self._new_batch = new_batch
        self._scope = scope
        self._ticket = ticket
        self._turn = turn
        self._run = scope.run

    async def run(self) -> None:
        halts = False
        with log_scope(LogScope(call=self._scope.info.part)):
            try:
                with contained():
                    result = await self._proceed()
            except RefusedError as refusal:
                result, halts = refusal.result, refusal.halts
            except StorageError as error:  # Not the call's fault: it stays as stored, for a resume.
                self._run.journal.abort(error)
                result = None
            except Exception as error:
                result = _results.crashed(error, f"Handling a call to {self._scope.info.tool}")
            self._scope.open = False
            # A call that never reached the gate still passes through it, to keep results in order.
            await self._ticket.enter(READERS if result is not None and not halts else None)
            await self._ticket.wait_for_earlier_calls()
            settled = self._settle(result)
            self._ticket.leave(occupied=halts or not settled)

    def _settle(self, result: ToolResult | None) -> bool:
        scope = self._scope
        del self._run.spec.control.calls[scope.info.part]
        if self._run.spec.control.dropped and isinstance(result, ToolAborted | None):
            return False  # The next driver runs it or, if it started, finds its outcome unknown.
        ending = self._turn.cancelled or (self._ticket.held and self._run.failure)
        if scope.cancellation.cancelled and not ending:
            result = result or _results.abandoned(scope.call)
        elif result is None:
            return False
        elif self._ticket.held:
            self._run.held_results[scope.info.part] = result
            return False
        self._run.settle(scope.call, result, scope.label, scope.ran)
        return True

    async def _proceed(self) -> ToolResult | None:
        scope, checks, snapshots = self._scope, Checks(self._scope), self._run.ports.snapshots
        if scope.call.wait:
            return None
        with _UnlessCancelled(scope):
            checked = await checks.clear()
        await self._ticket.enter(checked.group)
        with _UnlessCancelled(scope):
            if self._ticket.held:
                if self._run.failure:
                    return None
            elif checked.reaches_files or not self._ticket.is_first:
                checked = await checks.refresh(checked)
            if approval := await checks.missing_approval(checked):
                self._park(approval, checked)
                return None
            early = scope.call.early_actions
            if (early and not await self._ask_early_questions(checked)) or self._ticket.held:
                return None
            paths = [action.path for action in early if isinstance(action, CaptureSnapshot)]
            for path in paths:
                await snapshots.capture(scope.info, path)
        try:
            return await self._try_until_done(checked)
        finally:
            if paths:
                try:
                    await snapshots.finish(scope.info)
                except Exception:  # The call has had its effect, and must keep its result.
                    _log.warning("A call's changes cannot be undone", exc_info=True)

    async def _try_until_done(self, checked: CheckedCall) -> ToolResult | None:
        if isinstance(tool := checked.tool, ScriptTool):
            script = ScriptCall(self._scope, tool, self._new_batch)
            return await script.run(checked.request.arguments)
        chosen = self._scope.last_answer(RetryChoice)
        option = (chosen.answer.text or None) if chosen else None
        failures: list[ToolFailure] = []
        while outcome := await attempt(self._scope, checked, option):
            if isinstance(outcome, ToolWait):
                if not await self._ask(outcome.request, checked):
                    return None
            elif isinstance(outcome, ToolFailure) and outcome.recoverable:
                failures.append(outcome)
                match await self._recover(checked, failures):
                    case Retry(option):
                        pass
                    case Continue():
                        return outcome
                    case Fail():
                        tool = self._scope.info.tool
                        self._run.fail(ErrorKind.TOOL, f"A call to {tool} failed: {outcome.text}")
                        raise RefusedError(outcome, halts=True)
                    case Ask():
                        if self._run.spec.info.session.on_ask == "deny":
                            return outcome
                        self._park(RetryChoice(outcome.text, outcome.retry_options), checked)
                        return None
            elif outcome is _results.INTERRUPTED or outcome is _results.TIMED_OUT:
                return await self._result_after_all() or outcome
            else:
                return outcome
        return failures[-1] if failures else _results.not_attempted(self._scope.call)

    async def _result_after_all(self) -> ToolResult | None:
        """Of a call that was stopped just now. Finding no effect proves nothing this soon."""
        run, part = self._run, self._scope.info.part
        if part not in run.transcript.reconcilable or run.spec.control.dropped:
            return None
        found = await find_out(run, part, self._scope.cancellation)
        return None if found is _results.OUTCOME_UNKNOWN else found

    async def _recover(self, checked: CheckedCall, failures: list[ToolFailure]) -> RecoveryDecision:
        arguments = checked.request.arguments
        request = RecoveryRequest(self._scope.info, arguments, failures[-1], len(failures))
        with UntilCancelled(self._scope.cancellation):
            return await self._run.ports.recovery.recover(request)
        return Continue()

    async def _ask_early_questions(self, checked: CheckedCall) -> bool:
        call = self._scope.call
        questions = [act.question for act in call.early_actions if isinstance(act, RequestInput)]
        answered = sum(isinstance(given.wait.request, Question) for given in call.answered)
        for question in questions[answered:]:
            if not await self._ask(question, checked):
                return False
        return True

    async def _ask(self, request: WaitRequest, checked: CheckedCall) -> bool:
        """Park the call, so that a crash loses nothing. True if a person answers on the spot."""
        wait = self._park(request, checked)
        reply = None
        if isinstance(request, Question):
            with UntilCancelled(self._scope.cancellation):
                reply = await self._run.ports.user_input.ask(self._scope.info, request)
        elif isinstance(request, Delegation) and (spawner := self._run.spec.spawner):
            await self._run.flush()
            if not self._scope.cancellation.cancelled:
                spawner.start(wait, self._scope.cancellation)
        if reply is not None:
            self._run.record(CallAnswered(Answer.reply(wait.id, clean_text(reply))))
        return reply is not None

    def _park(self, request: WaitRequest, checked: CheckedCall) -> Wait:
        call = self._scope.call
        wait_id = WaitId(f"{call.id}.{len(call.answered)}" if call.answered else call.id)
        arguments = checked.request.arguments
        until = request.at if isinstance(request, Until) else None
        if checked.tool.expires and not isinstance(request, Until | Delegation):
            until = self._run.ports.clock.now() + checked.tool.expires
        wait = Wait(wait_id, self._run.conversation, call.id, call.name, arguments, request, until)
        self._run.record(CallParked(storable(wait)))
        return wait


class _UnlessCancelled(UntilCancelled):
    """A block that a cancel skips or cuts short, and that then refuses the call."""

    def __init__(self, scope: CallScope) -> None:
        super().__init__(scope.cancellation)
        self._scope = scope
        self._refuse_if_cancelled()

    def __exit__(self, kind: object, error: object, traceback: object) -> Literal[False]:
        if super().__exit__(kind, error, traceback) or not error:
            self._refuse_if_cancelled()
        return False

    def _refuse_if_cancelled(self) -> None:
        if self._cancellation.cancelled:
            raise RefusedError(_results.abandoned(self._scope.call))
