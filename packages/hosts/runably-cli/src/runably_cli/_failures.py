"""What an exception means to the person or the script that ran the command."""

from traceback import format_exception

from msgspec import Struct

from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._text import visible
from runably_sdk import (
    BusyError,
    ConfigurationError,
    ConflictError,
    InvalidInputError,
    NotFoundError,
    RunablyError,
    StorageError,
    WaitNotOpenError,
)


class NothingWaitingError(ConflictError):
    def __str__(self) -> str:
        return (
            f"Conversation {self.args[0]!r} is not waiting for anything. "
            "It may have been answered already."
        )


class StartedTwiceError(ConflictError):
    def __str__(self) -> str:
        return f"Another process has just started run {self.args[0]!r}. Use that, or a new id."


class Failure(Struct, frozen=True):
    status: Status
    kind: str
    message: str


_MEANINGS = (
    (BusyError, Status.CONFLICT, "busy"),
    (WaitNotOpenError | NothingWaitingError, Status.CONFLICT, "wait_not_open"),
    (ConflictError, Status.CONFLICT, "conflict"),
    (ConfigurationError, Status.BAD_USAGE, "configuration"),
    (InvalidInputError, Status.BAD_USAGE, "invalid_input"),
    (NotFoundError, Status.BAD_USAGE, "not_found"),
    (StorageError, Status.FAILED, "storage"),
    (Exception, Status.FAILED, "internal"),
)


def report(error: Exception, streams: Streams) -> Failure:
    """Say what happened on standard error. Only a fault in Runably itself gets a traceback."""
    foreseen = isinstance(error, RunablyError | OSError)
    message = visible(str(error) if foreseen else "".join(format_exception(error)))
    streams.err.write(f"runably: {message}\n")
    return next(
        Failure(status, kind, message)
        for errors, status, kind in _MEANINGS
        if isinstance(error, errors)
    )
