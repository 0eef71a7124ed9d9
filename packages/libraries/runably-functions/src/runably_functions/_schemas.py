"""Putting JSON Schemas together, each of which has `$defs` of its own."""

from collections.abc import Iterator
from itertools import count
from typing import Any, cast

from runably_models import JsonObject

_PREFIX = "#/$defs/"
_HOLD_SCHEMAS = ("items", "prefixItems", "additionalProperties", "propertyNames", "anyOf", "oneOf")
JSON_TYPES: dict[type, str] = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def hoist(schema: JsonObject, definitions: JsonObject) -> JsonObject:
    """Move a schema's `$defs` into `definitions`, and return the rest of it.

    If one name is taken by something else, all get a suffix: two definitions that read the same
    still differ when they refer to two that do not.
    """
    own: JsonObject = schema.get("$defs", {})
    rest = {key: value for key, value in schema.items() if key != "$defs"}
    suffix = ""
    if any(definitions.get(name, body) != body for name, body in own.items()):
        suffix = next(f"_{n}" for n in count(2) if all(f"{k}_{n}" not in definitions for k in own))
    renames = {_PREFIX + name: _PREFIX + name + suffix for name in own}
    definitions.update({name + suffix: _renamed(body, renames) for name, body in own.items()})
    return _renamed(rest, renames)


def standalone(root: JsonObject, definitions: JsonObject) -> JsonObject:
    """One schema, whose root is not a reference, with the definitions that it uses."""
    if "$ref" in root:
        root = definitions[root["$ref"].removeprefix(_PREFIX)] | root
        del root["$ref"]
    used: JsonObject = {}
    unread = [root]
    while unread:
        for name in _references(unread.pop()):
            if name in definitions and name not in used:
                used[name] = definitions[name]
                unread.append(used[name])
    return root | {"$defs": used} if used else root


def with_typed_enums(value: Any) -> Any:
    """Some servers refuse an `enum` with no `type`, and some a list of types."""
    if isinstance(value, list):
        return [with_typed_enums(item) for item in cast(list[Any], value)]
    if not isinstance(value, dict):
        return value
    schema = dict(cast(JsonObject, value))
    for key in schema.keys() & _HOLD_SCHEMAS:
        schema[key] = with_typed_enums(schema[key])
    for key in schema.keys() & ("properties", "patternProperties", "$defs"):
        schema[key] = {name: with_typed_enums(each) for name, each in schema[key].items()}
    if "type" in schema or not schema.get("enum"):
        return schema
    groups: dict[str, list[object]] = {}
    for choice in schema.pop("enum"):
        groups.setdefault(JSON_TYPES[type(cast(object, choice))], []).append(choice)
    typed = [{"type": kind, "enum": choices} for kind, choices in groups.items()]
    return schema | (typed[0] if len(typed) == 1 else {"anyOf": typed})


# Both walks look at every string, since a discriminator holds references under other keys.


def _renamed(value: Any, renames: dict[str, str]) -> Any:
    match value:
        case str():
            return renames.get(value, value)
        case dict():
            return {key: _renamed(item, renames) for key, item in cast(JsonObject, value).items()}
        case list():
            return [_renamed(item, renames) for item in cast(list[Any], value)]
        case _:
            return value


def _references(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(cast(JsonObject, value).values())
    if isinstance(value, list):
        for item in cast(list[object], value):
            yield from _references(item)
    elif isinstance(value, str) and value.startswith(_PREFIX):
        yield value.removeprefix(_PREFIX)
