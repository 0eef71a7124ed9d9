"""An answer's schema in the subset of JSON Schema that `strict` can enforce.

A constraint outside the subset is dropped, since the loop checks the answer anyway. A shape outside
it is not approximated: the model would be forced to leave something out, or to make something up.
"""

from typing import Any, cast

from runably_llm_http import encode_json
from runably_models import JsonObject, lazy_regex

_MAX_BYTES = 120_000
_MAX_CHOICES = 1000
_MAX_DEPTH = 10
_DEFINITIONS = ("$defs", "definitions")
_REFERENCE = lazy_regex(r"#(/(\$defs|definitions)/[^/]+)?")
_OTHER_SHAPES = frozenset({"allOf", "patternProperties", "prefixItems"})
_KEPT = frozenset(
    {"description", "title", "type", "maxItems", "minItems"}
    | {"exclusiveMaximum", "exclusiveMinimum", "maximum", "minimum", "multipleOf"}
)
_FORMATS = ("date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uuid")
_TYPES: dict[type, str] = {
    bool: "boolean",
    float: "number",
    int: "integer",
    str: "string",
    type(None): "null",
}


class _UnfitError(Exception):
    pass


def strict_schema(schema: JsonObject) -> JsonObject | None:
    """None if the subset cannot express it."""
    narrowing = _Narrowing()
    try:
        root = narrowing.of(schema, 1)
        for key in _DEFINITIONS:
            for name, definition in schema.get(key, {}).items():
                root.setdefault(key, {})[name] = narrowing.of(definition, 2)
    except _UnfitError:
        return None
    small = narrowing.choices <= _MAX_CHOICES and len(encode_json(root)) <= _MAX_BYTES
    return root if small and root.get("type") == "object" else None


class _Narrowing:
    def __init__(self) -> None:
        self.choices = 0

    def of(self, value: Any, depth: int) -> JsonObject:
        _require(isinstance(value, dict) and depth <= _MAX_DEPTH)
        schema = cast("JsonObject", value)
        _require(_OTHER_SHAPES.isdisjoint(schema))
        if "$ref" in schema:  # It may have no other key beside it.
            _require(_REFERENCE.fullmatch(schema["$ref"]))
            return {"$ref": schema["$ref"]}
        strict = {key: item for key, item in schema.items() if key in _KEPT}
        if branches := _branches(schema):
            _require("type" not in schema)
            return strict | {"anyOf": [self.of(branch, depth + 1) for branch in branches]}
        if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
            strict = self._enum(choices) | strict
        _require("type" in strict)
        if schema.get("format") in _FORMATS:
            strict["format"] = schema["format"]
        if "array" in strict["type"]:
            strict["items"] = self.of(schema.get("items"), depth + 1)
        if "object" in strict["type"]:
            strict |= self._object(schema, depth)
        return strict

    def _enum(self, choices: list[Any]) -> JsonObject:
        self.choices += len(choices)
        _require(all(type(choice) in _TYPES for choice in choices))
        types = sorted({_TYPES[type(choice)] for choice in choices})
        return {"type": types if len(types) > 1 else types[0], "enum": choices}

    def _object(self, schema: JsonObject, depth: int) -> JsonObject:
        _require("properties" in schema and not schema.get("additionalProperties"))
        properties: JsonObject = schema["properties"]
        strict = {name: self.of(each, depth + 1) for name, each in properties.items()}
        optional = properties.keys() - set(schema.get("required", ()))
        _require(all(_can_say_nothing(properties[name]) for name in optional))
        return {"properties": strict, "required": [*strict], "additionalProperties": False}


def _can_say_nothing(schema: JsonObject) -> bool:
    """Whether an optional property, once required, leaves the model a way to give no value."""
    types = schema.get("type", ())
    empty = "null" in types or ("array" in types and not schema.get("minItems"))
    return "default" in schema or empty or any(map(_can_say_nothing, _branches(schema)))


def _branches(schema: JsonObject) -> list[Any]:
    return schema.get("anyOf") or schema.get("oneOf") or []


def _require(condition: object) -> None:
    if not condition:
        raise _UnfitError
