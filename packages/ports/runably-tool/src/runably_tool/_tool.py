"""What a tool is."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Protocol, runtime_checkable

from runably_models import (
    ConversationId,
    Custom,
    EarlyAction,
    Ignore,
    JsonObject,
    Preview,
    Resource,
    ToolOutcome,
    ToolResult,
    ToolSpec,
)
from runably_tool._context import ToolContext

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
"""The names that providers accept."""


class Tool(ABC):
    """Set `name` and `spec`, and write `invoke`. The defaults of the rest are the careful ones.

    Wherever a method takes `arguments`, they fit the spec's schema, and have its defaults.
    """

    name: str
    spec: ToolSpec
    defaults: Mapping[str, Any] = MappingProxyType({})
    """Defaults of arguments that the schema does not show. They are filled in like its own."""
    requires_workspace_root: bool = False
    """If true, the tool is hidden in a session with no workspace, so `ctx.root` is never None."""
    implicit: bool = False
    """If true, nobody asked for it, so with no workspace only an agent that names it gets it."""
    requires_context: bool = False
    """If true, an answer that would run the tool is refused unless the host gives a `context`."""
    limits_its_result: bool = False
    """If true, the tool keeps its result to a size of its own, and none of it is set aside."""
    on_demand: bool | None = None
    """Whether the model must search for it. None leaves that to how many tools there are."""
    overlap_group: str | None = None
    """If set, calls overlap their neighbours in the same group, and nothing else."""
    expires: float | None = None
    """Seconds after which a call that waits for a person or an outside result is given up."""
    external: bool = False
    """If true, `invoke` has no effect: it only returns a `ToolWait` for an `OutsideResult`."""
    final: bool = False
    """If true, a call that succeeds ends the run, and its result is the run's output."""
    restartable: bool = False
    """If true, `invoke` has no effect before its last `ctx.invoke_agent`, and so may use that."""
    reconciles: bool = False
    """If true, `reconcile` is asked about a call that was cut short."""

    @abstractmethod
    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        """Do the work. Raise `ToolError` to give the model a reason. A cancel is a task cancel."""

    async def reconcile(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolResult | None:
        """The result of a call that was cut short, or None if it had no effect. It has none."""
        raise NotImplementedError(f"{self.name} sets `reconciles`, and has no `reconcile`.")

    def validate(self, arguments: JsonObject) -> None:  # noqa: B027
        """Raise `InvalidInputError` for what the schema lets through, before a person is asked."""

    def read_result(self, value: Any) -> object:
        """A result that is given as JSON, in the tool's own type. Raises `InvalidInputError`."""
        return value

    def result_schema(self) -> JsonObject:
        """What a script gets. Unless that is a plain string, the result's text is read as JSON."""
        return {"type": "string"}

    def is_read_only(self, arguments: JsonObject) -> bool:
        """Whether the call has no effect, so that running it again after a crash is harmless."""
        return False

    def is_concurrency_safe(self, arguments: JsonObject) -> bool:
        """Whether the call may overlap others that say the same."""
        return self.is_read_only(arguments)

    def on_early_param(self, name: str, value: Any) -> EarlyAction:
        """React, without blocking, to one top-level argument as soon as it has streamed.

        The value has not been checked yet, and the call has not been allowed.
        """
        return Ignore()

    def news(self, conversation: ConversationId) -> Sequence[str]:
        """What to tell the model before its next turn, once: that a job has ended, say."""
        return ()

    async def aclose(self, conversation: ConversationId | None = None) -> None:  # noqa: B027
        """Stop what earlier calls left running, for one conversation or for all."""

    async def permission_resource(
        self, arguments: JsonObject, ctx: ToolContext[Any]
    ) -> Resource | None:
        """What the call touches, or None if it needs no permission."""
        return None if self.is_read_only(arguments) else Custom(self.name)


@runtime_checkable
class Presentable(Protocol):
    """A tool that can show a person what a call is about."""

    def label(self, arguments: JsonObject) -> str:
        """A few words to put after the tool's name, such as a path."""
        ...

    async def preview(self, arguments: JsonObject, ctx: ToolContext[Any]) -> Preview | None:
        """What the call would do. It runs before approval, so it obeys `ctx.may_read`."""
        ...
