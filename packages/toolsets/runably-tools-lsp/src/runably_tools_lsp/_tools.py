"""The tools, as the model sees them."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from runably_models import (
    ConfigurationError,
    InvalidInputError,
    JsonObject,
    Preview,
    ReadPath,
    Resource,
    ToolFailure,
    ToolOutcome,
    ToolSpec,
    ToolSuccess,
)
from runably_tool import Tool, ToolContext
from runably_tools_lsp import _navigation
from runably_tools_lsp._diagnostics import Diagnostics
from runably_tools_lsp._errors import ServerError
from runably_tools_lsp._files import resolve
from runably_tools_lsp._inquiry import Inquiry
from runably_tools_lsp._wording import one_line, with_notes

Question = Callable[[Inquiry], Awaitable[str]]
Consult = Callable[[Path, ToolContext[Any], Question], Awaitable[str]]
_Answer = Callable[[Inquiry, JsonObject], Awaitable[str]]

_REQUIRED = ("path", "symbol", "query")
_PARAMETERS: dict[str, JsonObject] = {
    "path": {"type": "string", "description": "A source file, from the workspace root."},
    "query": {"type": "string", "description": "A name, or part of one."},
    "symbol": {
        "type": "string",
        "maxLength": 500,
        "description": "A name as that file spells it, such as `parse` or `self.parse`.",
    },
    "line": {
        "type": ["integer", "null"],
        "minimum": 1,
        "description": "The line that it is on. Default: its first use.",
    },
    "offset": {
        "type": ["integer", "null"],
        "minimum": 0,
        "description": "How many results to skip.",
    },
}


class LspTool(Tool):
    requires_workspace_root = True

    def __init__(
        self, name: str, description: str, parameters: str, answer: _Answer, consult: Consult
    ) -> None:
        names = parameters.split()
        self.name = name
        schema = {
            "type": "object",
            "properties": {each: _PARAMETERS[each] for each in names},
            "required": [each for each in names if each in _REQUIRED],
            "additionalProperties": False,
        }
        self.spec = ToolSpec(name, description, schema)
        self._answer = answer
        self._consult = consult

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        try:
            path = await _target(arguments, ctx)
            text = await self._consult(path, ctx, lambda each: self._answer(each, arguments))
        except (InvalidInputError, ServerError) as error:
            return ToolFailure(with_notes([str(error)], ()))
        return ToolSuccess(text)

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    async def permission_resource(self, arguments: JsonObject, ctx: ToolContext[Any]) -> Resource:
        return ReadPath.reached(await _target(arguments, ctx), root_of(ctx) / arguments["path"])

    def label(self, arguments: JsonObject) -> str:
        return one_line(" ".join(arguments[each] for each in _REQUIRED if each in arguments))

    async def preview(self, arguments: JsonObject, ctx: ToolContext[Any]) -> Preview | None:
        return None


def lsp_tools(consult: Consult, diagnostics: Diagnostics) -> tuple[Tool, ...]:
    table: dict[str, tuple[str, str, _Answer]] = {
        "lsp_diagnostics": (
            "List the errors and warnings that a language server finds in a file as it is now.",
            "path offset",
            diagnostics.list_all,
        ),
        "lsp_document_symbols": (
            "Outline a file: its classes, functions and variables, each after its line number.",
            "path offset",
            _navigation.document_symbols,
        ),
        "lsp_workspace_symbols": (
            "Find classes and functions by name in the whole workspace. `path` is any file in "
            "the language to search.",
            "query path offset",
            _navigation.workspace_symbols,
        ),
        "lsp_definition": (
            "Find where a name that a file uses is defined.",
            "path symbol line offset",
            _navigation.definition,
        ),
        "lsp_references": (
            "Find every use of a name. Unlike search, it leaves out others that are spelled alike.",
            "path symbol line offset",
            _navigation.references,
        ),
        "lsp_hover": (
            "Show the type and the documentation of a name that a file uses.",
            "path symbol line",
            _navigation.hover,
        ),
    }
    return tuple(LspTool(name, *row, consult) for name, row in table.items())


def root_of(ctx: ToolContext[Any]) -> Path:
    if ctx.root is None:
        raise ConfigurationError("Language servers need a workspace. Give the session one.")
    return ctx.root


async def _target(arguments: JsonObject, ctx: ToolContext[Any]) -> Path:
    return await asyncio.to_thread(resolve, arguments["path"], root_of(ctx))
