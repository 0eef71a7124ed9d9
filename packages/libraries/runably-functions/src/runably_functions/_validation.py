"""Checks values against a JSON Schema."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec

from runably_models import JsonObject

if TYPE_CHECKING:
    from runably_functions._validator import Validator

_MAX_PROBLEM_LENGTH = 400


def schema_problems(schema: JsonObject, value: Any, name: str) -> list[str]:
    """The first few, each with its place. Raises `ValueError` if the schema is not valid."""
    return [
        f"{'.'.join(map(str, each.path)) or name}: {_shorten(each.message)}"
        for each in validator(schema).problems(value)
    ]


def validator(schema: JsonObject) -> "Validator":
    return _compiled(msgspec.json.encode(schema))


@lru_cache(maxsize=1024)
def _compiled(schema: bytes) -> "Validator":
    from runably_functions._validator import Validator

    return Validator(msgspec.json.decode(schema))


def _shorten(message: str) -> str:
    # A message quotes the value, which may be huge, and ends with what is wrong with it.
    half = _MAX_PROBLEM_LENGTH // 2
    return message if len(message) <= 2 * half else f"{message[:half]} … {message[-half:]}"
