"""An answer's schema within the subset that Anthropic can hold a model to.

Bounds and patterns are left out: the system prompt states them, and the loop checks them. But a
shape that the subset cannot express is not enforced at all, lest the right answer be ruled out.
"""

from typing import Any, cast

from runably_models import JsonObject
from runably_provider_anthropic._tool_schema import definition

_MAX_OPTIONAL = 24
_MAX_UNIONS = 16
_MAX_NODES = 2000  # Counted with every reference written out.
_MAX_DEPTH = 32  # A recursive schema ends here too.
_SCALARS = ("boolean", "integer", "null", "number", "string")
_FORMATS = "date date-time duration email hostname ipv4 ipv6 time uri uuid".split()  # noqa: SIM905
_INEXPRESSIBLE = ("allOf", "patternProperties", "prefixItems")


class _InexpressibleError(Exception):
    pass


def enforceable(schema: JsonObject) -> JsonObject | None:
    try:
        return _Narrowing(schema).of(schema, 0)
    except _InexpressibleError:
        return None


class _Narrowing:
    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._nodes = self._optional = self._unions = 0

    def of(self, node: Any, depth: int) -> JsonObject:
        self._nodes += 1
        _require(isinstance(node, dict) and depth < _MAX_DEPTH and self._nodes <= _MAX_NODES)
        schema = cast("JsonObject", node)
        _require(not any(word in schema for word in _INEXPRESSIBLE))
        notes = {word: schema[word] for word in ("title", "description") if word in schema}
        narrowed = self._shape(schema, depth + 1) | notes
        _require(self._optional <= _MAX_OPTIONAL and self._unions <= _MAX_UNIONS)
        return narrowed

    def _shape(self, schema: JsonObject, depth: int) -> JsonObject:
        if reference := schema.get("$ref"):
            _require("properties" not in schema)
            return self.of(definition(self._root, reference), depth)
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            _require("properties" not in schema)
            return self._union(branches, depth)
        if values := [schema["const"]] if "const" in schema else schema.get("enum"):
            _require(not any(isinstance(value, dict | list) for value in values))
            return {"enum": values}
        match schema.get("type"):
            case [*kinds]:
                return self._union([schema | {"type": kind} for kind in kinds], depth)
            case "object":
                return self._object(schema, depth)
            case "array":
                least = {"minItems": 1} if schema.get("minItems") else {}
                return {"type": "array", "items": self.of(schema.get("items"), depth), **least}
            case "string" if schema.get("format") in _FORMATS:
                return {"type": "string", "format": schema["format"]}
            case kind:
                _require(kind in _SCALARS)
                return {"type": kind}

    def _union(self, branches: list[Any], depth: int) -> JsonObject:
        self._unions += 1
        return {"anyOf": [self.of(branch, depth) for branch in branches]}

    def _object(self, schema: JsonObject, depth: int) -> JsonObject:
        # An object whose keys are not all known, such as a mapping, could only ever be empty.
        _require("properties" in schema and schema.get("additionalProperties", False) is False)
        properties, required = schema["properties"], schema.get("required", [])
        _require(all(name in properties for name in required))
        self._optional += len(properties.keys() - required)
        return {
            "type": "object",
            "properties": {name: self.of(each, depth) for name, each in properties.items()},
            "required": required,
            "additionalProperties": False,
        }


def _require(condition: bool) -> None:
    if not condition:
        raise _InexpressibleError
