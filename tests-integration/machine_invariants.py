"""The promises of the runtime, each as a check of one new fact against all that came before.

`known` is the conversation's dossier, and `job` the request that the fact is put down to.
"""

import asyncio

from machine_facts import (
    Affected,
    Ended,
    Invoked,
    Leased,
    Requested,
    Stored,
    StoreFailed,
    StoreStalled,
)
from machine_record import AT_REST
from machine_scenario import Work

from runably_sdk import (
    AbortReason,
    Approval,
    BusyError,
    CallAnswered,
    CallParked,
    CallSettled,
    ConflictError,
    ErrorKind,
    ErrorPart,
    ExitReason,
    MessageAdded,
    MessageEnded,
    MessageStarted,
    MessageUpdated,
    PartAdded,
    Question,
    ReplyFinished,
    Role,
    RunablyError,
    RunClosed,
    RunEnded,
    RunResult,
    RunStarted,
    ToolEnded,
    ToolStarted,
    ToolSuccess,
    ToolUpdated,
    Verdict,
    verify_protocol_invariants,
)

_STOPPED = (AbortReason.INTERRUPTED, AbortReason.TIMED_OUT)
_UNSEEN = (AbortReason.OUTCOME_UNKNOWN, AbortReason.STILL_RUNNING)


def history_is_sendable(known, job, fact):
    match fact:
        case Requested(request):
            messages = request.messages
            verify_protocol_invariants(messages)
            assert all(message.parts for message in messages), "A message is empty."
            parts = [part for message in messages for part in message.parts]
            assert not any(isinstance(part, ErrorPart) for part in parts), "An error is replayed."
            assert messages[-1].role is Role.USER or messages[-1].calls, "Nothing asks for a reply."
            sent = [call.id for message in messages for call in message.calls]
            assert sent == job.view.order, "Calls are missing, or out of order."
        case Stored(_, MessageAdded(message)):
            assert not known.unsettled, "A message came between a call and its result."
            keys = [earlier.key for earlier in known.messages if earlier.key]
            assert message.key not in keys, "A key brought two messages."
        case Stored(_, RunClosed(exit=exit)) if exit is not ExitReason.WAITING_FOR_INPUT:
            assert not known.unsettled, "A run left a call with no result."
        case Ended(RunResult() as result):
            assert not _failed_with(result, ErrorKind.INTERNAL), result.error
            if job.prompt and not _failed_with(result, ErrorKind.STORAGE):
                texts = [message.text for message in known.stored_messages]
                assert texts.count(job.prompt) == 1, "The prompt is not stored exactly once."
                seen = (job.view or known).stored_messages  # A report needs no lease.
                latest = [message.text for message in seen if _is_prompt(message)][-1]
                if job.prompt == latest and not job.seen(RunStarted):
                    assert job.view.at_rest, "A repeated send did not carry on."
        case Ended(error):
            cancelled = isinstance(error, asyncio.CancelledError) and job.cancelled
            assert cancelled or isinstance(error, RunablyError), f"{error!r} is not a typed error."


def one_identity(known, job, fact):
    match fact:
        case MessageStarted(message=name) | ToolStarted(part=name):
            assert name not in job.view.begun, "It started twice."
        case MessageUpdated(message=name) | ToolUpdated(part=name) | ToolEnded(part=name):
            assert name in job.view.open, "It has an event before its start or after its end."
        case MessageEnded(message=message):
            assert message.id in job.view.open, "It ended twice, or never started."
        case Stored(_, CallSettled(part)):
            assert part not in known.ended, "A call has two results."
        case Stored(_, ReplyFinished() | PartAdded()):
            assert known.messages[-1].id not in known.ended, "A reply changed after its end."
        case RunEnded(result=result) if not _failed_with(result, ErrorKind.STORAGE):
            ended = [(event.part, event.result) for event in job.seen(ToolEnded)]
            assert ended == [(entry.part, entry.result) for entry in job.stored(CallSettled)]
            started = [event.message for event in job.seen(MessageStarted)]
            assert started == [entry.message.id for entry in job.stored(MessageAdded)]
            view = job.view
            assert view.begun - view.open == view.ended, "An end is not both emitted and stored."
            assert view.open == {call.id for call in view.unsettled}, "Something never ended."
        case Ended(outcome) if job.seen(RunStarted):
            results = [end.result for end in job.seen(RunEnded)]
            assert len(results) == 1, "A run did not end exactly once."
            assert results == [outcome] or isinstance(outcome, asyncio.CancelledError)


def effects_keep_their_order(known, job, fact):
    match fact:
        case Invoked(ctx, arguments):
            earlier = job.view.open.intersection(job.view.before(ctx.part))
            beside = [other for (by, _), other in known.running.items() if by is job]
            beside += _invoked_after(ctx.part, job)
            beside += [call for call in job.view.unsettled if call.wait and call.id in earlier]
            assert all(_may_overlap(other.arguments) for other in beside), "It jumped the gate."
            if not _may_overlap(arguments):
                assert not beside, "It does not run alone."
                assert not earlier, "It ran before an earlier call had ended."
        case Stored(_, CallParked(wait)) if not _may_overlap(wait.arguments):
            assert not _invoked_after(wait.part, job), "A call ran past one that waits."
        case Stored(_, CallSettled(part)):
            unsettled = known.unsettled
            passed = unsettled[: unsettled.index(known.calls[part])]
            # A finished sibling of a call that waits is kept, so that it need not run again.
            assert not passed or any(call.wait for call in passed), "Results are out of order."
            assert job.cancelled or all(_may_overlap(call.arguments) for call in passed)


def record_comes_before_effect(known, job, fact):
    match fact:
        case Invoked(ctx, arguments) if Work(**arguments).kind != "read":
            call = known.calls.get(ctx.part)
            tries = sum(earlier.ctx.part == ctx.part for earlier in known.invocations)
            assert call, "An effect began before its call was stored."
            assert call.marks > tries, "An effect began before its started mark was stored."
            assert not _lost_its_store(job), "An effect began after the store had failed."
            _check_repeat(known, call, ctx)
        case Affected(ctx):
            assert ctx.part not in known.affected, "A call had its effect twice."
        case Stored(_, CallSettled(part, result)):
            reason = getattr(result, "reason", None)
            if part in known.affected:
                honest = isinstance(result, ToolSuccess) or reason in _STOPPED + _UNSEEN
                assert honest, f"An effect is on record as {result}."
            elif isinstance(result, ToolSuccess):
                assert known.calls[part].arguments["kind"] == "read", "No effect, but a success."
        case ToolEnded(part=part, result=result) if (job, part) in known.running:
            assert result.reason is AbortReason.STILL_RUNNING, "A running call is said to be over."
        case RunEnded(result=result) if not _failed_with(result, ErrorKind.STORAGE):
            assert not _lost_its_store(job), "The store failed, and the run does not say so."
            exits = [(e.exit, e.error) for e in job.stored()[-1:] if isinstance(e, RunClosed)]
            assert exits == [(result.exit, result.error)], "No exit is stored."


def a_pause_is_an_exit(known, job, fact):
    match fact:
        case Stored(_, CallAnswered(answer)):
            assert answer.wait in [wait.id for wait in known.waits], "A closed wait was answered."
        case Stored(_, CallParked(wait)):
            call = known.calls[wait.part]
            assert wait.id not in [earlier.id for earlier, _ in call.answered], "An id is reused."
            if isinstance(wait.request, Approval):
                assert not call.approval, "An approval was lost, and is asked for again."
                needed = call.arguments["needs"] not in {None, *known.remembered}
                assert needed or _in_doubt(known, call), "A remembered approval was lost."
        case Invoked(ctx, arguments):
            _check_answers_are_heeded(job.view, ctx, arguments)
        case RunEnded(result=result) if result.exit in AT_REST:
            assert list(result.waits) == job.view.waits
            assert bool(result.waits) == (result.exit is ExitReason.WAITING_FOR_INPUT)
            _check_answers_were_used(job)
        case RunEnded() if job.seen(StoreFailed) == [StoreFailed("get_record")]:
            _check_answers_were_used(job)
        case Ended(outcome):
            claimed = tuple(entry.answer for entry in job.stored(CallAnswered))
            assert claimed in ((), job.answers), "Only some of the answers were claimed."
            assert claimed == job.answers or not isinstance(outcome, RunResult)
            assert not (isinstance(outcome, ConflictError) and job.stored()), "A loser wrote."


def one_driver(known, job, fact):
    match fact:
        case Leased() if holder := known.driver:
            silent = holder.seen(StoreStalled | StoreFailed)
            assert silent, "The lease was taken from a driver that was well, or never given up."
        case Stored():
            assert job is known.driver, "A stale driver wrote."
        case Ended(BusyError()):
            assert not job.seen(Leased)


INVARIANTS = (
    history_is_sendable,
    one_identity,
    effects_keep_their_order,
    record_comes_before_effect,
    a_pause_is_an_exit,
    one_driver,
)


def _failed_with(result, kind):
    return result.error is not None and result.error.kind is kind


def _is_prompt(message):
    return message.role is Role.USER and not message.synthetic


def _lost_its_store(job):
    """A lease that could not be renewed or released this time costs the run nothing."""
    harmless = ("renew_lease", "release_lease")
    return any(failure.operation not in harmless for failure in job.seen(StoreFailed))


def _may_overlap(arguments):
    return Work(**arguments).shared


def _invoked_after(part, job):
    later = set(job.view.order) - {*job.view.before(part), part}
    return [invocation for invocation in job.seen(Invoked) if invocation.ctx.part in later]


def _in_doubt(known, call):
    """The earlier, equal calls that nobody saw end, since the last that succeeded."""
    doubts = []
    for other in known.calls.values():
        if other.arguments.get("serial") == call.arguments["serial"] and other is not call:
            equal = call.arguments in (other.arguments, other.arguments_to_run)
            if isinstance(other.result, ToolSuccess):
                doubts.clear()
            elif equal and getattr(other.result, "reason", None) in _UNSEEN and other.marks:
                doubts.append(other)
    return doubts


def _check_repeat(known, call, ctx):
    if doubts := _in_doubt(known, call):
        assert call.approval, "A call that may have had its effect was repeated without asking."
        keys = {
            seen.ctx.idempotency_key for seen in known.invocations if seen.ctx.part == doubts[0].id
        }
        assert keys <= {ctx.idempotency_key}, "A repeat has a key of its own."


def _check_answers_are_heeded(view, ctx, arguments):
    call = view.calls.get(ctx.part)
    answered, approval = (call.answered, call.approval) if call else ([], None)
    assert all(answer.verdict is not Verdict.DENY for _, answer in answered), "A denied call ran."
    assert approval or arguments["needs"] in {None, *view.remembered}, "It ran without approval."
    assert not call or arguments == call.arguments_to_run, "An edit was lost."
    replies = [answer for wait, answer in answered if isinstance(wait.request, Question)]
    assert list(ctx.answers) == replies, "The tool did not get the replies that were given."


def _check_answers_were_used(job):
    """In a run that nothing disturbed, a call that was told to go on did."""
    overtook = job.prompt and job.view.declined
    invoked = {invocation.ctx.part for invocation in job.seen(Invoked)}
    for entry in [] if job.cancelled or overtook else job.stored(CallSettled):
        answered = job.view.calls[entry.part].answered
        if answered and answered[-1][1].verdict is not Verdict.DENY:
            begun_earlier = getattr(entry.result, "reason", None) is AbortReason.OUTCOME_UNKNOWN
            assert entry.part in invoked or begun_earlier, f"An answer was lost: {entry.result}"
