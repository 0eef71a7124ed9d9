"""The shape of a streamed event. Any field may be missing or null, and unknown ones are skipped."""

from typing import Any

from msgspec import Struct

from runably_models import Usage


class _Shape(Struct, frozen=True, gc=False):
    pass


class Content(_Shape, frozen=True):
    text: str | None = None
    thinking: str | None = None


class Function(_Shape, frozen=True):
    name: str | None = None
    arguments: str | None = None


class Call(_Shape, frozen=True):
    id: str | None = None
    function: Function | None = None


class Addition(_Shape, frozen=True):
    """The first event has empty lists where later ones have one object."""

    content: Content | tuple[()] | None = None
    tool_calls: Call | tuple[()] | None = None
    tool_plan: str | None = None


class Counts(_Shape, frozen=True):
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None


class Tokens(_Shape, frozen=True):
    tokens: Counts | None = None
    billed_units: Counts | None = None
    cached_tokens: int | None = None

    def usage(self) -> Usage | None:
        """What filled the context."""
        return self.tokens and Usage(
            input_tokens=self.tokens.input_tokens or 0,
            output_tokens=self.tokens.output_tokens or 0,
            cache_read_tokens=self.cached_tokens or 0,
            reasoning_tokens=self.tokens.reasoning_tokens or 0,
        )

    def billed(self) -> Usage | None:
        """Much less than `usage`, since Cohere does not charge for its own prompt."""
        units = self.billed_units
        return units and Usage(units.input_tokens or 0, units.output_tokens or 0)


class Delta(_Shape, frozen=True):
    message: Addition | None = None
    finish_reason: str | None = None
    usage: Tokens | None = None
    error: Any = None


class Label(_Shape, frozen=True):
    type: str | None = None


class Event(Label, frozen=True):
    id: str | None = None
    index: int | None = None
    delta: Delta | None = None
    error: Any = None
    message: Any = None
    """With no `type` beside it, an error's."""
