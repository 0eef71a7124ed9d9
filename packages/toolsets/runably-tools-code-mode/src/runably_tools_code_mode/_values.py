"""What crosses between a script and its tools, and from a script to the model."""

import json
from collections.abc import Iterable, Sequence
from datetime import date, time
from decimal import Decimal
from pathlib import PurePath
from typing import cast

from pydantic_monty import ExternalSettledResult, MontyClassProxy

from runably_models import JsonObject, ToolResult, ToolSuccess
from runably_tool import Tool

_DEEPEST = 64


def arguments_for(tool: Tool, positional: Sequence[object], named: JsonObject) -> JsonObject:
    """Raises `TypeError` or `ValueError` for what no model could have written as a call."""
    names = [*tool.spec.parameters.get("properties", ())][: len(positional)]
    if len(names) < len(positional) or named.keys() & names:
        raise TypeError(f"Give the arguments of {tool.name} by name.")
    given = dict(zip(names, positional, strict=True)) | named
    arguments = json.loads(json.dumps(given, default=_plain, allow_nan=False))
    _check_depth(arguments)
    return arguments


def _check_depth(value: object, left: int = _DEEPEST) -> None:
    """What is stored must be readable again, however deep the reader's own stack is."""
    if isinstance(value, dict | list):
        if not left:
            raise ValueError(f"The arguments are nested more than {_DEEPEST} deep.")
        for item in cast(Iterable[object], value.values() if isinstance(value, dict) else value):
            _check_depth(item, left - 1)


def settled(tool: Tool, result: ToolResult) -> ExternalSettledResult:
    """The value is read from the text, which is what hooks have seen and the journal holds."""
    if not isinstance(result, ToolSuccess):
        return {"exception": RuntimeError(f"{tool.name}: {result.text}")}
    if tool.result_schema() == {"type": "string"}:
        return {"return_value": result.text}
    try:
        return {"return_value": json.loads(result.text)}
    except ValueError:
        return {"return_value": result.text}


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    try:
        return json.dumps(value, default=_plain, ensure_ascii=False, separators=(",", ":"))
    except TypeError:
        return repr(value)


def _plain(value: object) -> object:
    match value:
        case set() | frozenset():
            return sorted(cast(Iterable[object], value), key=repr)  # The same in every process.
        case date() | time():
            return value.isoformat()
        case Decimal() | PurePath():
            return str(value)
        case MontyClassProxy():
            return value.attributes
        case _:
            raise TypeError(f"A tool takes only JSON values, not {type(value).__name__}.")
