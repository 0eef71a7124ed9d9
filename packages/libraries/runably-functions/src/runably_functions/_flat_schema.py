"""Most tools take a few plain values. Good ones are accepted without loading a validator."""

from math import inf
from typing import Any

from runably_models import JsonObject

_NAMES: dict[type, set[str]] = {
    str: {"string"},
    int: {"integer", "number"},
    float: {"number"},
    bool: {"boolean"},
    type(None): {"null"},
}
_OF_A_VALUE = {"type", "title", "description", "default", "minimum", "maximum"}
_OF_THE_OBJECT = {"type", "title", "description", "properties", "required", "additionalProperties"}


def plainly_fits(schema: JsonObject, arguments: JsonObject) -> bool:
    """True only if a validator would find nothing. False says nothing."""
    if not (schema.keys() <= _OF_THE_OBJECT and schema.get("type") == "object"):
        return False
    properties = schema.get("properties", {})
    if not properties.keys() >= arguments.keys() >= set(schema.get("required", ())):
        return False
    return all(
        isinstance(own, dict)
        and (_fits(own, arguments[name]) if name in arguments else _is_whole(own))
        for name, own in properties.items()
    )


def _is_whole(own: Any) -> bool:
    """Whether its default, if it has one, is to be found in it."""
    return "$ref" not in own and "allOf" not in own


def _fits(own: Any, value: Any) -> bool:
    match own:
        case {"type": kinds} if own.keys() <= _OF_A_VALUE:
            kinds = [kinds] if isinstance(kinds, str) else kinds
        case _:
            return False
    if _NAMES.get(value.__class__, set()).isdisjoint(kinds):
        return False
    is_number = value.__class__ in (int, float)
    return not is_number or own.get("minimum", -inf) <= value <= own.get("maximum", inf)
