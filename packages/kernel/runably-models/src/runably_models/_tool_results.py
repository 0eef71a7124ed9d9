"""How a call can end."""

from enum import StrEnum
from typing import TypeAlias

from msgspec import Struct

from runably_models._content import Attachment, ToolData


class _Outcome(Struct, frozen=True, omit_defaults=True, gc=False):
    """`text` is for the model and `data` is for a UI."""

    text: str
    data: ToolData | None = None


class ToolSuccess(_Outcome, frozen=True, tag="success"):
    """The result of a call that worked."""

    attachments: tuple[Attachment, ...] = ()
    handoff: str | None = None
    """The agent that has the conversation once this turn's calls have ended."""
    final: str | None = None
    """The run's output as JSON, if the run ends once this turn's calls have."""


class ToolFailure(_Outcome, frozen=True, tag="error"):
    """A `recoverable` failure goes to the `RecoveryPort`, and any other straight to the model."""

    recoverable: bool = False
    retry_options: tuple[str, ...] = ()


class AbortReason(StrEnum):
    """Why a call has no result from its tool."""

    # The call had no effect.
    DENIED = "denied"
    NEVER_STARTED = "never_started"
    # The call was stopped part-way.
    INTERRUPTED = "interrupted"
    TIMED_OUT = "timed_out"
    # Nobody saw the call end.
    STILL_RUNNING = "still_running"
    OUTCOME_UNKNOWN = "outcome_unknown"


class ToolAborted(_Outcome, frozen=True, tag="aborted", kw_only=True):
    """A call that was refused, never began or was cut short."""

    reason: AbortReason


ToolResult: TypeAlias = ToolSuccess | ToolFailure | ToolAborted
"""How a call ended."""
