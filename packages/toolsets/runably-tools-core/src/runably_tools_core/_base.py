"""What the five tools share: a path to resolve, a thread to work in, and how they fail."""

import json
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from msgspec.structs import replace

from runably_models import (
    EarlyAction,
    Ignore,
    InvalidInputError,
    JsonObject,
    Preview,
    ReadPath,
    Resource,
    SetDisplay,
    ToolFailure,
    ToolOutcome,
    ToolSuccess,
    WritePath,
)
from runably_tool import Tool, ToolContext
from runably_tools_core._target import Target, with_target
from runably_tools_core._wording import printable, with_notes

T = TypeVar("T")

_MAX_LABEL_LENGTH = 200


def parameters(required: dict[str, JsonObject], optional: dict[str, JsonObject]) -> JsonObject:
    """A tool's schema. An optional argument may be null, which is how many models leave one out."""
    nullable = {name: {**each, "type": [each["type"], "null"]} for name, each in optional.items()}
    nullable |= {n: {**e, "enum": [*e["enum"], None]} for n, e in nullable.items() if "enum" in e}
    return {
        "type": "object",
        "properties": required | nullable,
        "required": list(required),
        "additionalProperties": False,
    }


def path_parameter(what: str) -> JsonObject:
    return {"type": "string", "description": f"{what}, absolute or from the workspace root."}


class FileTool(Tool):
    requires_workspace_root = True
    _read_only: ClassVar[bool] = True
    _creates: ClassVar[bool] = False
    _main_argument: ClassVar[str] = "path"

    @abstractmethod
    def _run(self, target: Target, arguments: JsonObject) -> ToolSuccess:
        """Do the work, in a thread. An `InvalidInputError` or `OSError` goes to the model."""

    def _preview(self, target: Target, arguments: JsonObject) -> Preview | None:
        return None

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        given = arguments.get("path") or "."
        try:
            return await self._at(given, ctx, lambda target: self._run_and_name(target, arguments))
        except InvalidInputError as error:
            return ToolFailure(str(error))
        except FileNotFoundError:
            return ToolFailure(f"{printable(given)} does not exist. Use list to see what does.")
        except OSError as error:
            outcome = "" if self._read_only else " The file was not changed."
            return ToolFailure(f"Cannot {self.name} {printable(given)}: {error.strerror}.{outcome}")

    def is_read_only(self, arguments: JsonObject) -> bool:
        return self._read_only

    async def permission_resource(self, arguments: JsonObject, ctx: ToolContext[Any]) -> Resource:
        target = await self._at(arguments.get("path"), ctx, lambda target: target)
        return (ReadPath if self._read_only else WritePath).reached(target.path, target.named)

    def on_early_param(self, name: str, value: Any) -> EarlyAction:
        if name == self._main_argument and isinstance(value, str):
            return SetDisplay(self.label({name: value}))
        return Ignore()

    def label(self, arguments: JsonObject) -> str:
        label = arguments.get(self._main_argument) or "."
        if len(label) > _MAX_LABEL_LENGTH:
            label = f"{label[: _MAX_LABEL_LENGTH // 2]}…{label[-_MAX_LABEL_LENGTH // 2 :]}"
        return printable(label)

    async def preview(self, arguments: JsonObject, ctx: ToolContext[Any]) -> Preview | None:
        given = arguments.get("path")
        return await self._at(given, ctx, lambda target: self._preview(target, arguments))

    async def _at(self, given: str | None, ctx: ToolContext[Any], work: Callable[[Target], T]) -> T:
        return await with_target(given, ctx, work, may_be_new=self._creates)

    def _run_and_name(self, target: Target, arguments: JsonObject) -> ToolSuccess:
        result = self._run(target, arguments)
        if not target.respelt:
            return result
        note = f"The real path differs invisibly from yours. It is {json.dumps(str(target.path))}."
        return replace(result, text=with_notes([result.text], [note]))
