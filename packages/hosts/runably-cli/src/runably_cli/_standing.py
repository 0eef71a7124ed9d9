"""Where the work of a command stands, in the terms that both views need."""

from typing import Any

from msgspec import Struct

from runably_cli._text import visible
from runably_sdk import ErrorInfo, ExitReason, JsonObject, RunResult, Wait

_STOPS = {
    ExitReason.INTERRUPTED: "Interrupted.",
    ExitReason.MAX_TURNS: "Stopped at the limit of turns.",
    ExitReason.BUDGET: "Stopped, since the budget in the settings is spent.",
}


class Problem(Struct, frozen=True):
    kind: str
    message: str


def problem_of(result: RunResult[Any]) -> Problem | None:
    if result.refusal is not None:
        return Problem("blocked", result.refusal)
    return result.error and Problem(result.error.kind, result.error.message)


def why_stopped(reason: ExitReason, error: Problem | ErrorInfo | None) -> str:
    if error:
        return f"Failed ({error.kind}): {visible(error.message)}"
    return _STOPS.get(reason, f"Stopped: {reason}.")


class Standing(Struct, frozen=True, kw_only=True):
    exit: ExitReason
    fields: JsonObject
    """For the result line: what the work is called, and what it has produced."""
    answer: str = ""
    error: Problem | None = None
    waits: tuple[Wait, ...] = ()
    commands: tuple[str, ...] = ()
    """Those that go on from here."""
    then: str = ""
    """One more, for after the waits have been answered."""
