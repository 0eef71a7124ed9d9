"""Where the work of a command stands, in the terms that both views need."""

from typing import Any

from msgspec import Struct

from runably_sdk import ExitReason, JsonObject, RunResult, Wait


class Problem(Struct, frozen=True):
    kind: str
    message: str


def problem_of(result: RunResult[Any]) -> Problem | None:
    if result.refusal is not None:
        return Problem("blocked", result.refusal)
    return result.error and Problem(result.error.kind, result.error.message)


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
