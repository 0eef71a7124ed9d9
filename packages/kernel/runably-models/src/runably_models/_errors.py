"""What can go wrong: as a value, when it ends a run, and as an exception, when a call is refused.

RunablyError
├── ConfigurationError      the host asked for something that is not set up
├── InvalidInputError       an argument cannot be used
├── NotFoundError           no such session, conversation, workspace or agent
├── ConflictError           someone else got there first
│   ├── AlreadyExistsError
│   ├── WaitingError        the conversation waits for an answer, and may not be overtaken
│   ├── BusyError           another driver holds the conversation
│   ├── LeaseLostError      this driver no longer holds it
│   ├── StaleRecordError    a compare-and-swap lost
│   └── WaitNotOpenError    the wait was answered already, or never existed
├── BlockedError            a guardrail refused a steer or a follow-up
├── StorageError            the store failed, or cannot be read by this version
└── RunIncompleteError      `text` was read from a run that did not complete
"""

from enum import StrEnum

from msgspec import Struct


class ErrorKind(StrEnum):
    """What went wrong, in a form that a program can act on."""

    # From a provider.
    AUTH = "auth"
    BAD_GENERATION = "bad_generation"
    CONTEXT_OVERFLOW = "context_overflow"
    INVALID_REQUEST = "invalid_request"
    INVALID_RESPONSE = "invalid_response"
    MODEL_NOT_FOUND = "model_not_found"
    NETWORK = "network"
    QUOTA = "quota"
    RATE_LIMIT = "rate_limit"
    SERVER = "server"
    # From how the last reply ended.
    INVALID_OUTPUT = "invalid_output"
    OUTPUT_LIMIT = "output_limit"
    REFUSAL = "refusal"
    UNEXPECTED_FINISH = "unexpected_finish"
    # From the runtime.
    BUDGET = "budget"
    CANCELLED = "cancelled"
    CONFIGURATION = "configuration"
    CRASH_LOOP = "crash_loop"
    CYCLE = "cycle"
    HOOK = "hook"
    INTERNAL = "internal"
    REJECTED = "rejected"
    STORAGE = "storage"
    TOOL = "tool"
    TOOL_STILL_RUNNING = "tool_still_running"

    @property
    def retryable(self) -> bool:
        """Whether the same request may succeed a little later."""
        return self in (ErrorKind.NETWORK, ErrorKind.RATE_LIMIT, ErrorKind.SERVER)


class ErrorInfo(Struct, frozen=True):
    """A failure as data: what kind it is, and a message for people."""

    kind: ErrorKind
    message: str


class HookError(Struct, frozen=True):
    """Trouble that a hook reported. A fatal one ends the run."""

    message: str
    fatal: bool = False


class RunablyError(Exception):
    """The base of every exception that Runably raises."""


class ConfigurationError(RunablyError):
    """The host asked for something that is not set up, such as a provider with no key."""


class InvalidInputError(RunablyError, ValueError):
    """An argument cannot be used. Nothing was changed."""


class NotFoundError(RunablyError):
    """There is no session, conversation, workspace or agent with that id."""

    def __init__(self, what: str, missing_id: str) -> None:
        super().__init__(what, missing_id)

    def __str__(self) -> str:
        return "There is no {} {!r}. Check the id.".format(*self.args)


class ConflictError(RunablyError):
    """Someone else got there first. Nothing was changed."""


class AlreadyExistsError(ConflictError):
    """Something with that id is stored already."""

    def __str__(self) -> str:
        return f"{self.args[0]!r} exists already. Use it, or pick another id."


class BusyError(ConflictError):
    """Another run holds the conversation."""

    def __str__(self) -> str:
        return f"Conversation {self.args[0]!r} is running. Wait for that run, or interrupt it."


class LeaseLostError(ConflictError):
    """This process no longer holds the conversation, so it may not write to it."""

    def __str__(self) -> str:
        return (
            f"This run no longer holds conversation {self.args[0]!r}, so it may not write to it. "
            "Reload the conversation to see where it stands."
        )


class StaleRecordError(ConflictError):
    """The record has changed since it was read."""

    def __str__(self) -> str:
        return f"Record {self.args[0]!r} has changed since it was read. Read it and try again."


class WaitNotOpenError(ConflictError):
    """The wait was answered already, or there is no such wait."""

    def __str__(self) -> str:
        return (
            f"Wait {self.args[0]!r} is not open: it was answered already, has expired, or never "
            "existed. No answer was taken. List the conversation's waits to see what is open."
        )


class WaitingError(ConflictError):
    """A prompt with `on_wait="refuse"` found the conversation waiting."""

    def __str__(self) -> str:
        return f"Conversation {self.args[0]!r} is waiting. Answer its waits, and then send again."


class BlockedError(RunablyError):
    """A guardrail refused a steer or a follow-up, which was not stored. Its text is the refusal."""


class StorageError(RunablyError):
    """The store failed, or holds data that this version cannot read."""


class RunIncompleteError(RunablyError):
    """The answer of a run that did not complete was read."""
