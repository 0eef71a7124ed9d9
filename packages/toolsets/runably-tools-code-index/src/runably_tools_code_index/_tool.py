"""The `code_search` tool."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from runably_models import (
    EarlyAction,
    Ignore,
    JsonObject,
    Preview,
    ReadPath,
    Resource,
    SetDisplay,
    ToolFailure,
    ToolOutcome,
    ToolSpec,
    clean_text,
)
from runably_tool import Tool, ToolContext, run_in_thread
from runably_tools_code_index._errors import CodeIndexError
from runably_tools_code_index._results import printable, to_outcome
from runably_tools_code_index._words import has_words

if TYPE_CHECKING:
    from runably_tools_code_index._service import Service

_DEFAULT_LIMIT = 8
_MAX_LIMIT = 25
_MAX_QUERY_LENGTH = 1000
_MAX_LABEL_LENGTH = 200


class CodeSearchTool(Tool):
    name = "code_search"
    spec = ToolSpec(
        name,
        "Find code in the workspace by what it does, when you do not know its name or its words. "
        "It gives the spans that fit best, best first, each as path:first-last and its lines. "
        "Some span always fits best, so judge whether it answers the question. Binary files, "
        "links and what Git ignores are left out. For an exact name or for every use of one, "
        "search by regular expression instead.",
        {
            "type": "object",
            "properties": {
                "query": {
                    "type": "string",
                    "maxLength": _MAX_QUERY_LENGTH,
                    "description": "One question or description in plain English, such as: "
                    "where do we retry failed uploads?",
                },
                "limit": {
                    "type": ["integer", "null"],
                    "minimum": 1,
                    "maximum": _MAX_LIMIT,
                    "description": f"How many spans to give (default: {_DEFAULT_LIMIT}).",
                },
            },
            "required": ["query"],
            "additionalProperties": False,
        },
    )
    requires_workspace_root = True

    def __init__(self, service: Callable[[], "Service"]) -> None:
        self._service = service

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        query, limit = clean_text(arguments["query"]), int(arguments.get("limit") or _DEFAULT_LIMIT)
        root, home = ctx.root, ctx.home
        if root is None or home is None:
            return ToolFailure("code_search needs a workspace, and a home folder for its index.")
        if not has_words(query):
            return ToolFailure("The query has no words. Describe the code that you are after.")
        try:
            found = await run_in_thread(
                lambda: self._service().search(root, home, query, limit, ctx)
            )
        except CodeIndexError as error:
            return ToolFailure(clean_text(str(error)))
        except OSError as error:
            return ToolFailure(clean_text(f"The code index cannot be used: {error}."))
        return to_outcome(found)

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    async def permission_resource(self, arguments: JsonObject, ctx: ToolContext[Any]) -> Resource:
        return ReadPath(str(ctx.root))

    def on_early_param(self, name: str, value: Any) -> EarlyAction:
        if name == "query" and isinstance(value, str):
            return SetDisplay(self.label({name: value}))
        return Ignore()

    def label(self, arguments: JsonObject) -> str:
        query: str = arguments["query"]
        return printable(query[:_MAX_LABEL_LENGTH] + "…" * (len(query) > _MAX_LABEL_LENGTH))

    async def preview(self, arguments: JsonObject, ctx: ToolContext[Any]) -> Preview | None:
        return None
