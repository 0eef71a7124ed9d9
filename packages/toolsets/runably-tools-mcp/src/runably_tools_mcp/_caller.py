"""Whom a request is made for."""

from collections.abc import Callable

from msgspec import Struct, field

from runably_tools_mcp._forms import Ask


class Caller(Struct, frozen=True):
    """The worker may use both callbacks."""

    ask: Ask
    progress: Callable[[str], None]
    notes: list[str] = field(default_factory=list[str])
    """What the model should hear along with the result."""
