"""What to do about a failure that a tool marks as recoverable."""

from typing import Protocol, TypeAlias

from msgspec import Struct

from runably_models import CallInfo, JsonObject, ToolFailure
from runably_tool._permission import Ask


class RecoveryRequest(Struct, frozen=True):
    """A failed call, as the recovery port sees it."""

    call: CallInfo
    arguments: JsonObject
    failure: ToolFailure
    attempt: int
    """How often the call has failed in this run, from 1."""


class Retry(Struct, frozen=True):
    """Invoke the tool again, with one of the failure's `retry_options` or with none."""

    option: str | None = None


class Continue(Struct, frozen=True):
    """Give the failure to the model."""


class Fail(Struct, frozen=True):
    """End the run with an error."""


RecoveryDecision: TypeAlias = Retry | Continue | Fail | Ask
"""What a `RecoveryPort` decides about a call that failed."""


class RecoveryPort(Protocol):
    """Decides what follows a failed call that offers ways to try again."""

    async def recover(self, request: RecoveryRequest) -> RecoveryDecision: ...


class AskAlways:
    """A recovery port that leaves each choice of a retry to a person."""

    async def recover(self, request: RecoveryRequest) -> RecoveryDecision:
        return Ask()
