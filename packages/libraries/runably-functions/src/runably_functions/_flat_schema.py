"""Most tools take a few plain values. Good ones are accepted without loading a validator."""

from runably_models import JsonObject

_TYPES = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}
_OF_A_VALUE = {"type", "title", "description", "default"}
_OF_THE_OBJECT = {"type", "title", "description", "properties", "required", "additionalProperties"}


def plainly_fits(schema: JsonObject, arguments: JsonObject) -> bool:
    """True only if a validator would find nothing. False says nothing."""
    if not (schema.keys() <= _OF_THE_OBJECT and schema.get("type") == "object"):
        return False
    allowed: dict[str, tuple[type, ...]] = {}
    for name, own in schema.get("properties", {}).items():
        match own:
            case {"type": str(kind)} if kind in _TYPES and own.keys() <= _OF_A_VALUE:
                allowed[name] = _TYPES[kind]
            case _:
                return False
    return arguments.keys() >= set(schema.get("required", ())) and all(
        type(value) in allowed.get(name, ()) for name, value in arguments.items()
    )
