"""Errors as a client sees them."""

from enum import StrEnum

from msgspec import Struct

from runably_sdk import (
    AlreadyExistsError,
    BlockedError,
    BusyError,
    ConfigurationError,
    ConflictError,
    InvalidInputError,
    NotFoundError,
    RunablyError,
    StorageError,
    UndoConflictError,
    UndoFailedError,
    UndoUnsafeError,
    WaitingError,
    WaitNotOpenError,
)


class RpcErrorKind(StrEnum):
    """Why a request was refused. What a model or a tool did is never one of these."""

    PARSE_ERROR = "parse_error"
    """The line is not JSON in UTF-8."""
    TOO_LARGE = "too_large"
    """The message is too long, or nested too deeply."""
    INVALID_REQUEST = "invalid_request"
    """The message is not a JSON-RPC 2.0 request, or cannot be made now."""
    METHOD_NOT_FOUND = "method_not_found"
    """There is no such method."""
    INVALID_PARAMS = "invalid_params"
    """The params do not fit the schema."""
    NOT_INITIALIZED = "not_initialized"
    """`initialize` must come first."""
    UNSUPPORTED_VERSION = "unsupported_version"
    """The server speaks another version of the protocol."""
    OVERLOADED = "overloaded"
    """Too many requests are in progress."""
    CANCELLED = "cancelled"
    """The client cancelled the request, or the server is stopping."""
    INVALID_INPUT = "invalid_input"
    """A value cannot be used. Nothing was changed."""
    CONFIGURATION = "configuration"
    """Something is not set up, such as a provider's key."""
    NOT_FOUND = "not_found"
    """There is no session, conversation, message or agent with that id."""
    BUSY = "busy"
    """The conversation is running."""
    WAITING = "waiting"
    """The conversation has open waits, and the request does not decline them."""
    BLOCKED = "blocked"
    """A guardrail refused a steer or a follow-up. The message is its refusal."""
    WAIT_NOT_OPEN = "wait_not_open"
    """The wait was answered already, or never existed. No answer was taken."""
    ALREADY_EXISTS = "already_exists"
    """That id is in use."""
    UNDO_CONFLICT = "undo_conflict"
    """Someone else has changed a file too. Nothing was undone."""
    UNDO_UNSAFE = "undo_unsafe"
    """A command ran, and the undo would remove a file. Nothing was undone. See `force`."""
    UNDO_FAILED = "undo_failed"
    """The file system refused a step of an undo."""
    CONFLICT = "conflict"
    """Someone else got there first. Nothing was changed."""
    STORAGE = "storage"
    """The store failed."""
    INTERNAL = "internal"
    """Anything else. The server's standard error says more."""

    @property
    def code(self) -> int:
        return _STANDARD_CODES.get(self, -32000)


_STANDARD_CODES = {
    RpcErrorKind.PARSE_ERROR: -32700,
    RpcErrorKind.TOO_LARGE: -32600,
    RpcErrorKind.INVALID_REQUEST: -32600,
    RpcErrorKind.METHOD_NOT_FOUND: -32601,
    RpcErrorKind.INVALID_PARAMS: -32602,
    RpcErrorKind.INTERNAL: -32603,
}

_KINDS = (
    (InvalidInputError, RpcErrorKind.INVALID_INPUT),
    (ConfigurationError, RpcErrorKind.CONFIGURATION),
    (NotFoundError, RpcErrorKind.NOT_FOUND),
    (BusyError, RpcErrorKind.BUSY),
    (WaitingError, RpcErrorKind.WAITING),
    (BlockedError, RpcErrorKind.BLOCKED),
    (WaitNotOpenError, RpcErrorKind.WAIT_NOT_OPEN),
    (AlreadyExistsError, RpcErrorKind.ALREADY_EXISTS),
    (UndoConflictError, RpcErrorKind.UNDO_CONFLICT),
    (UndoUnsafeError, RpcErrorKind.UNDO_UNSAFE),
    (UndoFailedError, RpcErrorKind.UNDO_FAILED),
    (ConflictError, RpcErrorKind.CONFLICT),
    (StorageError, RpcErrorKind.STORAGE),
)


class ProtocolError(RunablyError):
    """A message was refused before it reached the runtime."""

    def __init__(self, kind: RpcErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class RpcErrorData(Struct, frozen=True):
    """What a program needs to know of an error."""

    kind: RpcErrorKind


class RpcError(Struct, frozen=True):
    """The `error` of a response from the server."""

    code: int
    message: str
    """What happened and what to do, for people."""
    data: RpcErrorData


def rpc_error(error: BaseException) -> RpcError:
    if isinstance(error, ProtocolError):
        kind = error.kind
    else:
        kind = next((kind for cls, kind in _KINDS if isinstance(error, cls)), RpcErrorKind.INTERNAL)
    message = str(error) if isinstance(error, RunablyError) else repr(error)
    return RpcError(kind.code, message.encode(errors="replace").decode(), RpcErrorData(kind))
