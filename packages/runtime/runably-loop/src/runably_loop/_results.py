"""The results that the loop gives a call, when the tool has none. The model reads these."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from runably_functions import failure_of
from runably_log import Component, get_logger
from runably_models import (
    AbortReason,
    AnsweredWait,
    Approval,
    Delegation,
    OutsideResult,
    RetryChoice,
    ToolAborted,
    ToolFailure,
    ToolOutcome,
    ToolPart,
    ToolResult,
    ToolSuccess,
    WaitRequest,
    clean_text,
    storable,
)

_log = get_logger(Component.TOOL)
_MOST_LISTED = 10
_BRIEF = 120
_HINT = "The model is told only the exception's class. Raise ToolError to give it a message."

NEVER_STARTED = ToolAborted(
    "This call never started, and had no effect.", reason=AbortReason.NEVER_STARTED
)
INTERRUPTED = ToolAborted(
    "This call was interrupted part-way. It may have had effects: check before repeating it.",
    reason=AbortReason.INTERRUPTED,
)
TIMED_OUT = ToolAborted(
    "This call timed out and was stopped. It may have had effects: check before repeating it.",
    reason=AbortReason.TIMED_OUT,
)
STILL_RUNNING = ToolAborted(
    "This call could not be stopped and is still running. Its effects may yet happen.",
    reason=AbortReason.STILL_RUNNING,
)
OUTCOME_UNKNOWN = ToolAborted(
    "Outcome unknown: this call started, but the process stopped before its result was stored. "
    "It may or may not have had its effect: check before repeating it.",
    reason=AbortReason.OUTCOME_UNKNOWN,
)
_NO_RESULT = "It may have had effects: check before repeating it."
WITHHELD = ToolFailure("This call ran, but its result is withheld because a hook did not clear it.")


def denied(by: str, feedback: str = "") -> ToolAborted:
    text = f"This call was denied by {by}, and did not run. {feedback}".strip()
    return ToolAborted(clean_text(text), reason=AbortReason.DENIED)


def refused(given: AnsweredWait) -> ToolResult:
    """The result of a call whose wait was denied, by a person or by the clock."""
    request = given.wait.request
    if not given.answer.by_the_clock:
        return declined(request, given.answer.text)
    if isinstance(request, RetryChoice):
        return ToolFailure(f"{request.failure}\nNobody said in time whether to retry.")
    if isinstance(request, OutsideResult):
        text = f"This call expired: its result did not come in time. {_NO_RESULT}"
        return ToolAborted(text, reason=AbortReason.TIMED_OUT)
    text = "This call expired: nobody answered in time, so it did not run."
    return ToolAborted(text, reason=AbortReason.DENIED)


def declined(request: WaitRequest, feedback: str = "") -> ToolResult:
    """The result of a call whose wait the user said no to."""
    if isinstance(request, RetryChoice):
        return ToolFailure(f"{request.failure}\nThe user declined to retry. {feedback}".strip())
    if isinstance(request, Delegation):
        return INTERRUPTED
    if isinstance(request, OutsideResult):
        text = f"This call was given up before its result came. {_NO_RESULT} {feedback}".strip()
        return ToolAborted(text, reason=AbortReason.INTERRUPTED)
    if isinstance(request, Approval):
        return denied("the user", feedback)
    text = f"The user declined to answer. {feedback}".strip()
    return ToolAborted(text, reason=AbortReason.DENIED)


def abandoned(call: ToolPart) -> ToolResult:
    """The result of a call that will now never get its turn or its answer."""
    return OUTCOME_UNKNOWN if call.started else not_attempted(call)


def not_attempted(call: ToolPart) -> ToolResult:
    """The result of a call that this run did not invoke. An earlier run may have, and failed."""
    if call.inner:
        return INTERRUPTED
    if call.child:
        ends = (
            given.answer.result
            for given in call.answered
            if isinstance(asked := given.wait.request, Delegation) and not asked.key
        )
        return next(ends, None) or INTERRUPTED
    waits = [answered.wait for answered in call.answered] + ([call.wait] if call.wait else [])
    if waits and isinstance(request := waits[-1].request, RetryChoice):
        return ToolFailure(request.failure)
    if waits and isinstance(request := waits[-1].request, OutsideResult):
        return declined(request)
    return NEVER_STARTED


def of_script(call: ToolPart, result: ToolResult) -> ToolResult:
    """The model saw none of the script's calls, so it is told of those that it must not repeat."""
    if isinstance(result, ToolAborted) and result.reason is AbortReason.DENIED:
        result = replace(INTERRUPTED, text=f"{INTERRUPTED.text} It was not allowed to go on.")
    done = [each for each in call.inner if each.started and isinstance(each.result, ToolSuccess)]
    cut = [each for each in call.inner if each.started and isinstance(each.result, ToolAborted)]
    notes = {
        "had their effect before it stopped": [] if isinstance(result, ToolSuccess) else done,
        "may or may not have had their effect": cut,
        "ran with arguments that the user changed": [
            each for each in call.inner if each.changed_arguments is not None
        ],
    }
    lines = [f"[These calls {what}: {_listed(calls)}]" for what, calls in notes.items() if calls]
    return replace(result, text="\n".join([result.text, *lines]))


def _listed(calls: Sequence[ToolPart]) -> str:
    earlier = f"{len(calls) - _MOST_LISTED} others, and then " if len(calls) > _MOST_LISTED else ""
    return earlier + ", ".join(map(_brief, calls[-_MOST_LISTED:]))


def _brief(call: ToolPart) -> str:
    arguments = msgspec.json.encode(call.changed_arguments or call.arguments).decode()
    return f"{call.name} {arguments[:_BRIEF]}{'…' * (len(arguments) > _BRIEF)}"


def crashed(error: BaseException, tool: str = "A tool") -> ToolFailure:
    """The model reads a `ToolError`. Any other exception is a fault, for the host to hear of."""
    failure, meant = failure_of(error)
    if not meant:
        _log.error("%s raised. %s", tool, _HINT, exc_info=error)
    return failure


def as_final(result: ToolSuccess, original: ToolOutcome) -> ToolSuccess:
    """If a hook has changed the text, the output follows it, so that what it masks stays masked."""
    final = original.final if isinstance(original, ToolSuccess) else None
    if not final or result.text != original.text:
        final = _quoted(result.text) if final and final.startswith('"') else result.text
    try:
        msgspec.json.decode(final)
    except (msgspec.DecodeError, RecursionError):
        final = _quoted(final)
    return replace(result, final=final)


def _quoted(text: str) -> str:
    return msgspec.json.encode(text).decode()


def _is_plain(result: ToolSuccess) -> bool:
    text = result.text
    return type(text) is str and text.isascii() and result == ToolSuccess(text)


def checked(outcome: object) -> ToolOutcome:
    """What a tool or a hook gave as an outcome, made fit to store."""
    if type(outcome) is ToolSuccess and _is_plain(outcome):
        return outcome
    if not isinstance(outcome, ToolOutcome):
        raise TypeError(f"a tool must return a ToolOutcome, not {type(outcome).__name__}")
    return storable(outcome)
