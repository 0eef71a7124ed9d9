"""Most tools take a few plain values. Good ones are accepted without loading a validator."""

from typing import Any

from runably_models import JsonObject

_TYPES = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}
_OF_A_VALUE = {"type", "title", "description", "default"}
_OF_THE_OBJECT = {"type", "title", "description", "properties", "required", "additionalProperties"}


def plainly_fits(schema: JsonObject, arguments: JsonObject) -> bool:
    """True only if a validator would find nothing. False says nothing."""
    if not (schema.keys() <= _OF_THE_OBJECT and schema.get("type") == "object"):
        return False
    properties: dict[str, Any] = schema.get("properties", {})
    for name, value in arguments.items():
        match properties.get(name):
            case {"type": str(kind)} as own if own.keys() <= _OF_A_VALUE:
                if type(value) not in _TYPES.get(kind, ()):
                    return False
            case _:
                return False
    return arguments.keys() >= set(schema.get("required", ()))
