"""A call's arguments as hooks, the policy, the approver and the tool see them."""

from collections.abc import Mapping
from typing import Any, cast

import msgspec

from runably_functions._defaults import filled, with_defaults
from runably_functions._flat_schema import plainly_fits
from runably_functions._schemas import JSON_TYPES
from runably_functions._subschemas import Subschemas, branches, item_schema, member_schema
from runably_functions._validation import schema_problems
from runably_models import InvalidInputError, JsonObject, ToolSpec


def checked_arguments(
    spec: ToolSpec, arguments: JsonObject, defaults: Mapping[str, Any] | None = None
) -> JsonObject:
    """The arguments as they were meant, with their defaults. It changes nothing that it is given.

    Raises `InvalidInputError`, which tells the model what to fix.
    """
    schema = spec.parameters
    if plainly_fits(schema, arguments):
        own = schema.get("properties", {}).items()
        stated = {name: each["default"] for name, each in own if "default" in each}
        return filled(arguments.copy(), {**(defaults or {}), **stated})
    parts = Subschemas(schema)
    arguments = _Reading(parts).meant(schema, arguments)
    if found := schema_problems(schema, arguments, "arguments"):
        heading = f"The arguments do not fit the schema of {spec.name}:"
        raise InvalidInputError("\n- ".join([heading, *found]))
    return filled(with_defaults(parts, schema, arguments), defaults or {})


class _Reading:
    """Mends a value that does not fit its schema, where it can have only one meaning."""

    def __init__(self, parts: Subschemas) -> None:
        self._parts = parts
        # The branches of a recursive union meet the same values again. Holding a value keeps its
        # id from being given to another.
        self._known: dict[tuple[int, int], tuple[object, Any]] = {}

    def meant(self, schema: object, value: Any) -> Any:
        if (key := (id(schema), id(value))) not in self._known:
            self._known[key] = value, self._read(self._parts.resolved(schema), value)
        return self._known[key][1]

    def _read(self, schema: JsonObject, value: Any) -> Any:
        value = _retyped(value, _allowed_types(schema))
        if isinstance(value, dict):
            value = self._members(schema, cast(JsonObject, value))
        elif isinstance(value, list):
            items = enumerate(cast(list[Any], value))
            value = [self.meant(item_schema(schema, at), item) for at, item in items]
        if (options := branches(schema)) and not self._parts.fits({"anyOf": options}, value):
            readings = [(option, self.meant(option, value)) for option in options]
            fitting = [read for option, read in readings if self._parts.fits(option, read)]
            if fitting and all(read == fitting[0] for read in fitting):
                return fitting[0]
        return value

    def _members(self, schema: JsonObject, value: JsonObject) -> JsonObject:
        members = value.copy()
        for name, item in value.items():
            own = member_schema(schema, name)
            # A default need not fit its own schema, and it comes back here once it is filled in.
            says_nothing = item is None or item == self._parts.resolved(own).get("default")
            optional = name in schema.get("properties", ()) and name not in schema.get(
                "required", ()
            )
            if says_nothing and optional and not self._parts.fits(own, item):
                del members[name]
            else:
                members[name] = self.meant(own, item)
        return members


def _allowed_types(schema: JsonObject) -> set[str]:
    """Empty if the schema names none."""
    if "type" in schema:
        return {schema["type"]} if isinstance(schema["type"], str) else set(schema["type"])
    listed = [schema["const"]] if "const" in schema else schema.get("enum", ())
    return {JSON_TYPES[type(value)] for value in listed}


def _retyped(value: Any, allowed: set[str]) -> Any:
    read = value
    if isinstance(value, str) and allowed and "string" not in allowed:
        try:
            read = msgspec.json.decode(value.lower() if value in ("True", "False") else value)
        except (msgspec.DecodeError, RecursionError):
            return value
    # Past 2**53 a float is no longer the whole number that was written.
    if isinstance(read, float) and read.is_integer() and abs(read) < 2**53:
        read = int(read) if "integer" in allowed and "number" not in allowed else read
    kind = JSON_TYPES.get(type(cast(object, read)))
    return read if kind in allowed or (kind == "integer" and "number" in allowed) else value
