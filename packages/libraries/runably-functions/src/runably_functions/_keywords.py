"""The keywords that jsonschema reads in Python's way, and not in JSON's, or far too slowly."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, cast

from jsonschema import Draft7Validator, ValidationError

from runably_functions._patterns import searcher
from runably_models import JsonObject

_additional = cast(Any, Draft7Validator).VALIDATORS["additionalProperties"]


def _pattern(checker: Any, pattern: str, value: Any, _: JsonObject) -> Iterator[ValidationError]:
    if isinstance(value, str) and not searcher(pattern)(value):
        yield ValidationError(f"{value!r} does not match {pattern}")


def _named(
    checker: Any, patterns: JsonObject, value: Any, _: JsonObject
) -> Iterator[ValidationError]:
    for pattern, schema in patterns.items() if checker.is_type(value, "object") else ():
        for name in filter(searcher(pattern), value):
            yield from checker.descend(value[name], schema, path=name, schema_path=pattern)


def _others(checker: Any, others: Any, value: Any, schema: JsonObject) -> Iterator[ValidationError]:
    patterns, known = schema.get("patternProperties", ()), {*schema.get("properties", ())}
    for pattern in patterns if checker.is_type(value, "object") else ():
        known.update(filter(searcher(pattern), value))
    for error in _additional(checker, others, value, {"properties": known}):
        if patterns and others is False:
            error.message += f". A name must match {' or '.join(patterns)}"
        yield error


def _multiple(checker: Any, step: float, value: Any, _: JsonObject) -> Iterator[ValidationError]:
    """As the numbers were written: in binary, 19.99 is no multiple of 0.01."""
    if checker.is_type(value, "number") and (
        not abs(value) < math.inf or Fraction(str(value)) % Fraction(str(step))
    ):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _unique(checker: Any, unique: bool, value: Any, _: JsonObject) -> Iterator[ValidationError]:
    if unique and checker.is_type(value, "array") and len({*map(_hashable, value)}) < len(value):
        yield ValidationError(f"{value!r} has non-unique elements")


def _hashable(value: object) -> object:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in cast(JsonObject, value).items())
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, cast(list[object], value)))
    return (bool, value) if isinstance(value, bool) else value


EXACT = {
    "additionalProperties": _others,
    "multipleOf": _multiple,
    "pattern": _pattern,
    "patternProperties": _named,
    "uniqueItems": _unique,
}
