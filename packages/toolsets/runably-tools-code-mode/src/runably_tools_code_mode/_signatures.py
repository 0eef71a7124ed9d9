"""Tools as the typed Python functions that the model is shown."""

import builtins
import json
import keyword
import re
from collections.abc import Iterable, Mapping
from textwrap import indent
from typing import Any, cast

from runably_models import JsonObject
from runably_tool import Tool

_TAKEN = {*vars(builtins), *keyword.kwlist, "asyncio", "json", "re", "math", "datetime"}
_DEEPEST = 3
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}


def function_names(tools: Iterable[str]) -> dict[str, str]:
    """The tool that each function stands for. `list` is `list_`, so that the built-in works."""
    names: dict[str, str] = {}
    for tool in sorted(tools, key=lambda name: not name.isidentifier()):
        name = re.sub(r"\W|^(?=\d)", "_", tool)
        while name in _TAKEN or name in names:
            name += "_"
        names[name] = tool
    return names


def signatures(tools: Mapping[str, Tool], *, explained: bool) -> str:
    """Unless they are `explained`, the model has their descriptions from elsewhere."""
    names = function_names(tools).items()
    return "\n".join(_function(name, tools[tool], explained) for name, tool in names)


def _function(name: str, tool: Tool, explained: bool) -> str:
    schema, returns = tool.spec.parameters, tool.result_schema()
    types, notes = _Types(schema), [tool.spec.description]
    parameters: list[str] = []
    for key, each in schema.get("properties", {}).items():
        facts = _as_object(each)
        default = repr(facts["default"]) if "default" in facts else "..."
        optional = "" if key in schema.get("required", ()) else f" = {default}"
        parameters.append(f"{key}: {types.of(each)}{optional}")
        if "description" in facts:
            notes.append(f"{key}: {facts['description']}")
    listed = ", ".join(["*", *parameters]) if parameters else ""
    head = f"async def {name}({listed}) -> {_Types(returns).of(returns)}:"
    doc = "\n".join(filter(None, notes)) if explained else ""
    return f"{head}\n" + indent(f'"""{doc}"""', "    ") if doc else f"{head} ..."


class _Types:
    """An object is written as the dict that it is. A type inside itself, or very deep, is `Any`."""

    def __init__(self, root: JsonObject) -> None:
        self._definitions = {**root.get("definitions", {}), **root.get("$defs", {})}
        self._entered: set[str] = set()

    def of(self, given: object) -> str:
        schema = _as_object(given)
        if reference := schema.get("$ref"):
            return self._named(reference.rpartition("/")[2])
        if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
            return f"Literal[{', '.join(map(repr, values))}]"
        if members := schema.get("anyOf") or schema.get("oneOf"):
            return " | ".join(dict.fromkeys(map(self.of, members)))
        kind: Any = schema.get("type")
        kinds = cast(list[str], kind if isinstance(kind, list) else [kind])
        return " | ".join(self._of_kind(each, schema) for each in kinds)

    def _named(self, name: str) -> str:
        if name in self._entered or len(self._entered) == _DEEPEST:
            return "Any"
        self._entered.add(name)
        text = self.of(self._definitions.get(name))
        self._entered.remove(name)
        return text

    def _of_kind(self, kind: str, schema: JsonObject) -> str:
        if kind == "array":
            return f"list[{self.of(schema.get('items'))}]"
        if kind != "object":
            return _SCALARS.get(kind, "Any")
        if not (fields := schema.get("properties")):
            return f"dict[str, {self.of(schema.get('additionalProperties'))}]"
        required = schema.get("required", ())
        pairs = (
            f"{json.dumps(key, ensure_ascii=False)}: "
            + (self.of(each) if key in required else f"NotRequired[{self.of(each)}]")
            for key, each in fields.items()
        )
        return f"{{{', '.join(pairs)}}}"


def _as_object(schema: object) -> JsonObject:
    """A schema may also be true or false."""
    return cast(JsonObject, schema) if isinstance(schema, dict) else {}
