"""Both libraries take a number for a date as seconds since 1970, so "20240101" is in that year."""

from contextlib import suppress
from typing import Any, cast

from runably_functions._validation import validator
from runably_models import JsonObject

_NUMBER = {"pattern": r"^\s*[-+]?[0-9_]*\.?[0-9_]*([eE][-+]?[0-9]+)?\s*$", "minLength": 1}


class Dates:
    def __init__(self, schema: JsonObject) -> None:
        self._schema = schema
        self._strict = strict if (strict := _without_numbers(schema)) != schema else None

    def check(self, value: Any) -> None:
        """Raises `ValueError` if the value fits only by taking a number in quotes for a date."""
        if not self._strict:
            return
        found = None
        with suppress(ValueError):  # A model may have a pattern that only pydantic can compile.
            found = validator(self._strict).problems(value)
        if found and not validator(self._schema).problems(value):
            path = "".join(f".{step}" for step in found[0].path)
            raise ValueError(f"Expected a date such as 2024-01-31, not a number - at `${path}`")


def _without_numbers(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_numbers(item) for item in cast(list[Any], value)]
    if not isinstance(value, dict):
        return value
    schema = {key: _without_numbers(item) for key, item in cast(JsonObject, value).items()}
    return schema | {"not": {"type": "string", **_NUMBER}} if _is_a_date(schema) else schema


def _is_a_date(schema: Any) -> bool:
    """In a union, the first member that takes text gets it."""
    match schema:
        case {"format": "date" | "date-time"}:
            return True
        case {"anyOf": [*members]}:
            texts = (each for each in members if _is_text(each))
            return _is_a_date(next(texts, None))
        case _:
            return False


def _is_text(schema: object) -> bool:
    return isinstance(schema, dict) and cast(JsonObject, schema).get("type") == "string"
