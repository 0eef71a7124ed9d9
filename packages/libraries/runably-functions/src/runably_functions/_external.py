"""Tools that run elsewhere: in a browser, behind a webhook or as a long job."""

import math
from datetime import timedelta
from typing import Any

from runably_functions._validation import validator
from runably_models import (
    Custom,
    InvalidInputError,
    JsonObject,
    OutsideResult,
    Resource,
    ToolSpec,
    ToolWait,
)
from runably_tool import TOOL_NAME, Tool, ToolContext

ELSEWHERE = "calls that run elsewhere"
"""Their overlap group, so that those of one reply are handed out together."""


class ExternalTool(Tool):
    """What `tool(external=True)` makes of a function, from JSON Schemas alone."""

    external = True

    def __init__(
        self,
        name: str,
        description: str = "",
        parameters: JsonObject | None = None,
        *,
        returns: JsonObject | None = None,
        read_only: bool = False,
        approval: bool = False,
        expires: float | timedelta | None = None,
    ) -> None:
        parameters = {"type": "object", **(parameters or {"properties": {}})}
        try:
            if not TOOL_NAME.fullmatch(name):
                raise ValueError("It needs a name of 1 to 64 ASCII letters, digits, '_' and '-'")
            if parameters["type"] != "object":
                raise ValueError("The schema of its parameters must be that of an object")
            validator(parameters)
            validator(returns or {})
        except (TypeError, ValueError, RecursionError) as error:
            reason = str(error).partition("\n")[0]
            raise InvalidInputError(f"{name!r} cannot be a tool. {reason}.") from error
        self.name = name
        self.spec = ToolSpec(name, description, parameters)
        self.expires = in_seconds(expires)
        self.overlap_group = None if approval else ELSEWHERE
        self._returns = returns
        self._read_only = read_only
        self._approval = approval

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolWait:
        return ToolWait(OutsideResult(self._returns))

    def result_schema(self) -> JsonObject:
        return self._returns or {}

    def is_read_only(self, arguments: JsonObject) -> bool:
        return self._read_only

    async def permission_resource(
        self, arguments: JsonObject, ctx: ToolContext[Any]
    ) -> Resource | None:
        return Custom(self.name, always_ask=True) if self._approval else None


def in_seconds(expires: object) -> float | None:
    seconds = expires.total_seconds() if isinstance(expires, timedelta) else expires
    if seconds is None or (isinstance(seconds, int | float) and 0 < seconds < math.inf):
        return seconds
    raise InvalidInputError(f"`expires` takes seconds above 0, or a timedelta, not {expires!r}.")
