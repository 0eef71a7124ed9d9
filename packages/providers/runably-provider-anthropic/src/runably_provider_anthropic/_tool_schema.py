"""A tool's schema in a form that is accepted, since one that is not fails the whole request.

It must be valid under JSON Schema 2020-12, and its root must be an object with plain property
names and no alternatives. What is lost here is still checked before the tool runs.
"""

import re
from functools import lru_cache
from typing import Any, cast

import msgspec

from runably_llm_http import encode_json
from runably_models import JsonObject

_MAX_DEPTH = 64
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_COMBINERS = ("allOf", "anyOf", "oneOf")
_KEYWORDS = {
    "schema": "additionalProperties contains else if items not propertyNames then "
    "unevaluatedItems unevaluatedProperties",
    "schemas": "allOf anyOf oneOf prefixItems",
    "named schemas": "$defs definitions dependentSchemas patternProperties properties",
    "names": "required",
    "values": "enum examples",
    "number": "exclusiveMaximum exclusiveMinimum maximum minimum multipleOf",
    "count": "maxItems maxLength maxProperties minItems minLength minProperties",
    "text": "$comment $ref description format pattern title",
    "flag": "deprecated readOnly uniqueItems writeOnly",
    "types": "type",
    "older draft's": "$id $schema additionalItems id",
}
_HOLDS = {word: holds for holds, words in _KEYWORDS.items() for word in words.split()}


def input_schema(parameters: JsonObject) -> JsonObject:
    """The result is shared, so do not change it."""
    return _adapted(encode_json(parameters))


@lru_cache(maxsize=1024)  # Every run of an agent offers the same tools.
def _adapted(parameters: bytes) -> JsonObject:
    schema = _valid(msgspec.json.decode(parameters), 0)
    properties: JsonObject = schema.get("properties", {})
    if rules := {word: schema.pop(word) for word in (*_COMBINERS, "$ref") if word in schema}:
        properties = _offered_by(rules, schema) | properties
        note = f"The arguments must also fit {encode_json(rules).decode()}"
        schema["description"] = f"{schema.get('description', '')}\n{note}".lstrip()
    for name in [name for name in properties if not _PLAIN_NAME.fullmatch(name)]:
        pattern = re.sub(r"[$()*+.?[\\\]^{|}]", r"\\\g<0>", name)
        schema.setdefault("patternProperties", {})[f"^{pattern}$"] = properties.pop(name)
    return schema | {"type": "object", "properties": properties}


def _offered_by(rules: JsonObject, root: JsonObject) -> JsonObject:
    """The properties of every branch, with all the forms that each may take."""
    forms: dict[str, list[Any]] = {}
    branches, followed = [rules], set[str]()
    for branch in branches:
        for name, form in branch.get("properties", {}).items():
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
        nested = [each for word in _COMBINERS for each in branch.get(word, ())]
        if (reference := branch.get("$ref")) and reference not in followed:
            followed.add(reference)
            nested.append(definition(root, reference))
        branches += [cast("JsonObject", each) for each in nested if isinstance(each, dict)]
    return {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()}


def definition(root: JsonObject, reference: str) -> object:
    """What a reference to one of the root's own definitions stands for. None for any other."""
    match reference.split("/"):
        case ["#", "$defs" | "definitions" as section, name]:
            return root.get(section, {}).get(name)
        case _:
            return None


def _valid(schema: JsonObject, depth: int) -> JsonObject:
    if isinstance(schema.get("items"), list):  # How older drafts describe a tuple.
        schema = schema | {"prefixItems": schema["items"], "items": schema.get("additionalItems")}
    mended = ((word, _value(_HOLDS.get(word), value, depth)) for word, value in schema.items())
    return {word: value for word, value in mended if value is not None or word not in _HOLDS}


def _value(holds: str | None, value: Any, depth: int) -> Any:
    """A keyword's value, mended if need be, or None if it is of no use."""
    listed = cast("list[Any]", value) if isinstance(value, list) else None
    match holds:
        case "schema" if isinstance(value, dict | bool):
            return _subschema(value, depth)
        case "schemas" if listed:
            return [_subschema(each, depth) for each in listed]
        case "named schemas" if isinstance(value, dict):
            named = cast("JsonObject", value).items()
            return {name: _subschema(each, depth) for name, each in named}
        case "names" if listed is not None:
            return [*dict.fromkeys(name for name in listed if isinstance(name, str))]
        case "values":
            return listed
        case "types" if listed and all(each in _TYPES for each in listed):
            return [*dict.fromkeys(listed)]
        case _:
            return cast("Any", value) if _is_plain(holds, value) else None


def _is_plain(holds: str | None, value: Any) -> bool:
    return (
        holds is None
        or (holds == "types" and value in _TYPES)
        or (holds == "text" and isinstance(value, str))
        or (holds == "flag" and isinstance(value, bool))
        or (holds == "number" and type(value) in (int, float))
        or (holds == "count" and type(value) is int and value >= 0)
    )


def _subschema(schema: Any, depth: int) -> JsonObject | bool:
    if isinstance(schema, dict) and depth < _MAX_DEPTH:
        return _valid(cast("JsonObject", schema), depth + 1)
    return schema if isinstance(schema, bool) else {}
