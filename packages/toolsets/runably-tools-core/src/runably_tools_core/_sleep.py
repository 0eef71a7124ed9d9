"""The `sleep` tool."""

from typing import Any

from runably_models import JsonObject, ToolOutcome, ToolSpec, ToolSuccess, ToolWait, Until
from runably_tool import Tool, ToolContext

_A_YEAR = 366 * 86_400


class SleepTool(Tool):
    """Pauses the run, which then holds nothing. `resume` or `resume_due` wakes it in time."""

    name = "sleep"
    spec = ToolSpec(
        name,
        "Pause this conversation, and go on later. For waits of minutes to days.",
        {
            "type": "object",
            "properties": {"seconds": {"type": "number", "minimum": 0, "maximum": _A_YEAR}},
            "required": ["seconds"],
            "additionalProperties": False,
        },
    )

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    def is_concurrency_safe(self, arguments: JsonObject) -> bool:
        return False  # What the model asks for after a sleep must wait for it.

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        if not ctx.answers:
            return ToolWait(Until(ctx.now() + arguments["seconds"]))
        on_time = ctx.answers[-1].by == "clock"
        return ToolSuccess("The time has passed." if on_time else "You were woken early.")
