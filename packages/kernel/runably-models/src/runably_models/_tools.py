"""Tools as the model sees them, and what comes of calling one."""

from typing import TypeAlias

from msgspec import Struct

from runably_models._content import ToolData
from runably_models._json import JsonObject
from runably_models._tool_results import ToolResult
from runably_models._waits import Delegation, OutsideResult, Question, Until


class ToolSpec(Struct, frozen=True):
    """`parameters` is a JSON Schema whose root is an object."""

    name: str
    description: str
    parameters: JsonObject


class ToolWait(Struct, frozen=True, tag="wait", omit_defaults=True):
    """Returned before any effect. The tool is invoked again with the answer in its context."""

    request: Question | Delegation | Until | OutsideResult
    text: str = ""
    data: ToolData | None = None


ToolOutcome: TypeAlias = ToolResult | ToolWait
"""What a tool returns: a result, or a wait."""


class Ignore(Struct, frozen=True, tag="ignore"):
    """The argument changes nothing."""


class SetDisplay(Struct, frozen=True, tag="set_display"):
    """Show this label for the call."""

    label: str


class CaptureSnapshot(Struct, frozen=True, tag="capture_snapshot"):
    """Have the `SnapshotPort` keep this file as it is just before the call runs."""

    path: str


class Reject(Struct, frozen=True, tag="reject"):
    """Never run the call. The model reads `reason`."""

    reason: str


class RequestInput(Struct, frozen=True, tag="request_input"):
    """Run the call only once a person has answered this."""

    question: Question


EarlyAction: TypeAlias = Ignore | SetDisplay | CaptureSnapshot | Reject | RequestInput
"""What a tool decides while the model is still writing its arguments."""
