"""The `todo` tool."""

from typing import Any

from runably_models import JsonObject, ToolData, ToolFailure, ToolOutcome, ToolSpec, ToolSuccess
from runably_tool import Tool, ToolContext
from runably_tools_core._base import parameters

_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
_ITEM: JsonObject = {
    "type": "object",
    "properties": {
        "text": {"type": "string", "maxLength": 500},
        "status": {"type": "string", "enum": list(_MARKS)},
    },
    "required": ["text", "status"],
    "additionalProperties": False,
}


class TodoTool(Tool):
    """The agent's list of steps, for a UI to show. Its latest result is the list."""

    name = "todo"
    spec = ToolSpec(
        name,
        "Keep a list of the steps of a task, which the user sees. Use it for work of three steps "
        "or more. Each call replaces the whole list. Update it as you finish a step, in the same "
        "reply as your next calls.",
        parameters({"items": {"type": "array", "items": _ITEM, "maxItems": 100}}, {}),
    )

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        items = [{**item, "text": " ".join(item["text"].split())} for item in arguments["items"]]
        if not all(item["text"] for item in items):
            return ToolFailure("An item has no text. Say what the step is, or leave it out.")
        rows = [f"{_MARKS[item['status']]} {item['text']}" for item in items]
        text = "\n".join(rows) or "The list is empty."
        return ToolSuccess(text, ToolData("todo", {"items": items}))
