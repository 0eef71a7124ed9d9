"""The closed set of events in which a model client streams one reply.

A stream ends with exactly one `Completed` or `Error`. Tool events name their call by `index`, its
position in the reply from 0, because providers' own ids can be missing or repeated.
"""

from typing import Any, TypeAlias

from msgspec import Struct

from runably_models._content import Opaque
from runably_models._errors import ErrorInfo, ErrorKind
from runably_models._json import JsonObject
from runably_models._messages import FinishReason
from runably_models._provider_tools import ProviderCall, ProviderResult, Source
from runably_models._usage import Charges, Usage


class _StreamEvent(Struct, frozen=True, omit_defaults=True):
    pass


class Created(_StreamEvent, frozen=True, tag="created"):
    """The provider accepted the request."""

    response_id: str = ""


class TextDelta(_StreamEvent, frozen=True, tag="text_delta"):
    """More of a reply's text."""

    text: str


class ReasoningDelta(_StreamEvent, frozen=True, tag="reasoning_delta"):
    """One that carries `opaque` ends the reasoning part, which may have no text at all."""

    text: str
    opaque: Opaque | None = None


class ToolCallStart(_StreamEvent, frozen=True, tag="tool_call_start"):
    """The model has begun a call. Its arguments follow."""

    index: int
    call_id: str
    name: str


class ToolCallChunk(_StreamEvent, frozen=True, tag="tool_call_chunk"):
    """A raw piece of the arguments."""

    index: int
    text: str


class ToolInputProgress(_StreamEvent, frozen=True, tag="tool_input_progress"):
    """How many characters of the arguments have come, now and then."""

    index: int
    characters: int


class ToolInputParam(_StreamEvent, frozen=True, tag="tool_input_param"):
    """One top-level argument is complete."""

    index: int
    name: str
    value: Any


class ToolCallDelta(_StreamEvent, frozen=True, tag="tool_call_delta"):
    """The whole call. With a `problem`, the arguments were unusable and the call must not run.

    A call that the stream ended in the middle of gets no `ToolCallDelta`.
    """

    index: int
    call_id: str
    name: str
    arguments: JsonObject
    problem: str | None = None


class UsageDelta(_StreamEvent, frozen=True, tag="usage_delta"):
    """Tokens to add to those reported so far for this reply."""

    usage: Usage
    charges: Charges | None = None


class Retrying(_StreamEvent, frozen=True, tag="retrying"):
    """The request failed before any content, and goes out again after `delay` seconds."""

    attempt: int
    delay: float
    error: ErrorInfo


class Completed(_StreamEvent, frozen=True, tag="completed"):
    """`usage` is the reply's total, and replaces any deltas. `detail` explains an odd finish."""

    finish: FinishReason = FinishReason.STOP
    usage: Usage | None = None
    detail: str = ""
    billed: Usage | None = None
    """The tokens that are charged for, where those are not all of `usage`."""
    charges: Charges | None = None
    fault: ErrorKind | None = None
    """Set if the finish reports a passing fault, so that the reply is asked for again."""


class Error(_StreamEvent, frozen=True, tag="error"):
    """The model's stream failed."""

    error: ErrorInfo
    retry_after: float | None = None
    """The seconds that the provider asked to be left alone for."""
    context_limit: int | None = None
    """With an overflow, the model's real window, if the client has learnt it."""


StreamEvent: TypeAlias = (
    Created
    | TextDelta
    | ReasoningDelta
    | ToolCallStart
    | ToolCallChunk
    | ToolInputProgress
    | ToolInputParam
    | ToolCallDelta
    | ProviderCall
    | ProviderResult
    | Source
    | UsageDelta
    | Retrying
    | Completed
    | Error
)
"""What an `LlmClient` yields while a reply streams."""
