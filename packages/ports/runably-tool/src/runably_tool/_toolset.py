"""Tools that come from something that has to be started, and that may change."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from runably_models import Message, RunInfo
from runably_tool._context import ToolContext
from runably_tool._tool import Tool


class Offer(Struct, frozen=True):
    """The tools to be had now. `problems` tell people why any others are missing."""

    tools: Sequence[Tool] = ()
    problems: Sequence[str] = ()


class ToolsetStatus(Struct, frozen=True):
    """How one server or index of a toolset is. For a fault, `detail` says how to mend it."""

    name: str
    ok: bool
    detail: str


class Toolset(ABC):
    """Making one does no I/O. It starts what it needs on first need, for any number of runs."""

    @abstractmethod
    async def offer(self, run: RunInfo, messages: Sequence[Message]) -> Offer:
        """Called as a run begins and before each request, so it is quick once it has started.

        The same tools must come in the same order, or providers' caches miss. `messages` is the
        conversation as far as it is loaded. Between turns of a run it only grows.
        """

    async def after_write(self, path: Path, ctx: ToolContext[Any]) -> str | None:
        """A note to add to the result of any call that has just written a file."""
        return None

    @abstractmethod
    async def aclose(self) -> None:
        """Stop all that was started. It may come from any task, and the next need starts anew."""
