"""A tool's schema, mended where OpenAI would refuse the whole request for it.

The mended schema may allow more than the tool's own, against which the loop checks each call.
"""

from functools import lru_cache
from typing import Any, cast

import msgspec

from runably_llm_http import encode_json
from runably_models import JsonObject

_BRANCHES = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_ROOT = (*_BRANCHES, "const", "enum", "not")
_NAMED_SCHEMAS = ("$defs", "definitions", "patternProperties", "properties")
_SCHEMAS = (*_BRANCHES, "additionalProperties", "items", "not", "prefixItems")
_MAX_DEPTH = 64  # What lies deeper goes as "any value".


def tool_schema(schema: JsonObject) -> JsonObject:
    """The result is shared, so do not change it."""
    return _mended_root(encode_json(schema))


@lru_cache(maxsize=1024)
def _mended_root(encoded: bytes) -> JsonObject:
    schema = _mended(msgspec.json.decode(encoded), _MAX_DEPTH)
    properties: JsonObject = {}
    for branch in (*(each for key in _BRANCHES for each in schema.get(key) or ()), schema):
        for name, value in _properties(branch, schema).items():
            known = properties.setdefault(name, value)
            properties[name] = value if known == value else {"anyOf": [known, value]}
    rest = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_ROOT}
    return rest | {"type": "object", "properties": properties}


def _properties(branch: Any, root: JsonObject) -> JsonObject:
    match branch:
        case {"properties": dict()}:
            return branch["properties"]
        case {"$ref": str(reference)}:
            home, _, name = reference.removeprefix("#/").partition("/")
            return _object(_object(_object(root.get(home)).get(name)).get("properties"))
        case _:
            return {}


def _mended(value: Any, depth: int) -> Any:
    if isinstance(value, list):
        return [_mended(each, depth) for each in cast("list[Any]", value)]
    if not isinstance(value, dict):
        return value
    if depth == 0:
        return {}
    schema = cast("JsonObject", value)
    for key, inner in schema.items():
        if key in _SCHEMAS:
            schema[key] = _mended(inner, depth - 1)
        elif key in _NAMED_SCHEMAS:
            schema[key] = {name: _mended(each, depth - 1) for name, each in _object(inner).items()}
    if isinstance(items := schema.get("items"), list):  # A tuple, as older drafts write it.
        schema["items"] = {"anyOf": items} if items else {}
    elif "array" in str(schema.get("type")) and not items:
        schema["items"] = {}
    return schema


def _object(value: Any) -> JsonObject:
    return cast("JsonObject", value) if isinstance(value, dict) else {}
