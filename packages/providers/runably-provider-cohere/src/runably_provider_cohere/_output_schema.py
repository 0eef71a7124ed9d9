"""An answer's schema within the subset that Cohere can hold a model to.

Bounds and patterns are dropped, since the loop checks them. A schema that needs more than the
subset has, such as recursion or an object with no required property, is not enforced.
"""

from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any, cast

import msgspec

from runably_models import JsonObject

_COPIED = ("$ref", "description", "enum", "required", "type")
_FORMATS = ("date", "date-time", "time", "uuid")
_BEYOND = frozenset({"allOf", "oneOf", "patternProperties", "prefixItems"})
_MAX_DEPTH = 32


class _BeyondSubsetError(Exception):
    pass


@lru_cache(maxsize=32)
def response_format(encoded_schema: bytes) -> JsonObject | None:
    root: JsonObject = msgspec.json.decode(encoded_schema)
    uses: dict[str, set[str]] = {"#": set()}  # The references in the root and in each definition.
    try:
        schema = _narrowed(root, uses["#"])
        for name, definition in root.get("$defs", {}).items():
            used = uses[f"#/$defs/{name}"] = set()
            schema.setdefault("$defs", {})[name] = _narrowed(definition, used)
        TopologicalSorter(uses).prepare()
    except (_BeyondSubsetError, CycleError):
        return None
    if schema.get("type") == "object" and all(used <= uses.keys() for used in uses.values()):
        return {"type": "json_object", "json_schema": schema}
    return None


def _narrowed(node: Any, used: set[str], depth: int = 0) -> JsonObject:
    if depth > _MAX_DEPTH or not _is_expressible(node):
        raise _BeyondSubsetError
    schema = {word: node[word] for word in _COPIED if word in node}
    if "$ref" in node:
        used.add(node["$ref"])
    if "const" in node:
        schema["enum"] = [node["const"]]
    if "type" not in node and {*map(type, schema.get("enum", ()))} == {str}:
        schema["type"] = "string"
    if not schema.keys() & {"$ref", "type"} and "anyOf" not in node:
        raise _BeyondSubsetError
    if node.get("format") in _FORMATS:
        schema["format"] = node["format"]
    if "anyOf" in node:
        schema["anyOf"] = [_narrowed(branch, used, depth + 1) for branch in node["anyOf"]]
    if "items" in node:
        schema["items"] = _narrowed(node["items"], used, depth + 1)
    for name, member in node.get("properties", {}).items():
        schema.setdefault("properties", {})[name] = _narrowed(member, used, depth + 1)
    return schema


def _is_expressible(node: object) -> bool:
    if not isinstance(node, dict):
        return False
    schema = cast("JsonObject", node)
    if schema.keys() & _BEYOND or schema.get("additionalProperties"):
        return False
    if "object" not in schema.get("type", ()):  # A type's name, or a list of them.
        return True
    required = set(schema.get("required", ()))
    return bool(required) and required <= schema.get("properties", {}).keys()
