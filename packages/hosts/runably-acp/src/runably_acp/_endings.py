"""How runs end and calls fail, in the protocol's terms."""

from collections.abc import Generator
from contextlib import contextmanager

from acp import RequestError, schema

from runably_sdk import (
    ErrorKind,
    ExitReason,
    InvalidInputError,
    NotFoundError,
    RunablyError,
    RunResult,
)

AUTH_REQUIRED = -32000
_INVALID_PARAMS, _INTERNAL_ERROR, _NOT_FOUND = -32602, -32603, -32002
_STOP_REASONS: dict[ExitReason | ErrorKind, schema.StopReason] = {
    ExitReason.COMPLETED: "end_turn",
    ExitReason.WAITING_FOR_INPUT: "end_turn",
    ExitReason.INTERRUPTED: "cancelled",
    ExitReason.MAX_TURNS: "max_turn_requests",
    ExitReason.CONTEXT_LIMIT: "max_tokens",
    ExitReason.BLOCKED: "refusal",
    ErrorKind.OUTPUT_LIMIT: "max_tokens",
    ErrorKind.REFUSAL: "refusal",
}


def stop_reason(run: RunResult[str]) -> schema.StopReason:
    """An ending that the protocol has no word for is raised, so that the editor shows why."""
    kind = run.error.kind if run.error else run.exit
    if reason := _STOP_REASONS.get(run.exit) or _STOP_REASONS.get(kind):
        return reason
    message = run.error.message if run.error else f"The run reached its limit ({run.exit})."
    code = AUTH_REQUIRED if kind is ErrorKind.AUTH else _INTERNAL_ERROR
    raise RequestError(code, message, {"kind": kind.value})


@contextmanager
def as_request_errors() -> Generator[None]:
    """Editors show an error's message, so Runably's own words go there."""
    try:
        yield
    except NotFoundError as error:
        raise RequestError(_NOT_FOUND, str(error)) from error
    except InvalidInputError as error:
        raise RequestError(_INVALID_PARAMS, str(error)) from error
    except RunablyError as error:
        raise RequestError(_INTERNAL_ERROR, str(error)) from error
