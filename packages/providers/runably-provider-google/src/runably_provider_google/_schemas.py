"""JSON Schemas in a form that Gemini accepts, since one that it does not fails the whole request.

It refuses a reference that dangles, loops or has siblings, a `required` name that is not declared,
and the forms of older drafts. So references are written out, and only keywords that are known and
well formed are kept. What is lost here is still checked, before a tool runs or a run ends.
"""

from collections.abc import Iterable
from typing import Any, cast
from urllib.parse import unquote

from runably_llm_http import encode_json
from runably_models import JsonObject

_MAX_DEPTH = 16
_MAX_NODES = 2000  # Past this no reference is written out, since each may double the size.
_MAX_REFERENCES = 64  # Within one another.
_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_TYPE_OF: dict[type, str] = {
    bool: "boolean",
    dict: "object",
    float: "number",
    int: "integer",
    list: "array",
    str: "string",
    type(None): "null",
}
_NUMBER = (int, float)
# Each keyword that is copied, with the types that its value may have.
_OUTPUT_KEYWORDS: dict[str, tuple[type, ...]] = {
    "description": (str,),
    "format": (str,),
    "maxItems": (int,),
    "maximum": _NUMBER,
    "minItems": (int,),
    "minimum": _NUMBER,
}
_TOOL_KEYWORDS = _OUTPUT_KEYWORDS | {
    "default": (bool, str, *_NUMBER),
    "exclusiveMaximum": _NUMBER,
    "exclusiveMinimum": _NUMBER,
    "maxLength": (int,),
    "minLength": (int,),
    "multipleOf": _NUMBER,
    "pattern": (str,),
    "uniqueItems": (bool,),
}


def tool_schema(schema: JsonObject) -> JsonObject:
    adapted = _Adapter(schema, _TOOL_KEYWORDS).whole()
    return adapted | {"type": "object", "properties": adapted.get("properties", {})}


def output_schema(schema: JsonObject) -> JsonObject | None:
    """None if it leaves a shape open, since to enforce it might rule out the right answer."""
    adapter = _Adapter(schema, _OUTPUT_KEYWORDS)
    adapted = adapter.whole()
    return None if adapter.left_open else adapted


class _Adapter:
    def __init__(self, root: JsonObject, keywords: dict[str, tuple[type, ...]]) -> None:
        self.left_open = False
        self._root = root
        self._keywords = keywords
        self._nodes = 0

    def whole(self) -> JsonObject:
        return self._adapt(self._root, ("#",), 0)

    def _adapt(self, node: object, within: tuple[str, ...], depth: int) -> JsonObject:
        """`within` has the references that lead here."""
        schema, within = self._flattened(node, within)
        adapted = {
            word: value
            for word, value in schema.items()
            if type(value) in self._keywords.get(word, ())
        }
        adapted |= _types_and_values(schema, adapted.get("description", ""))
        if depth < _MAX_DEPTH:
            adapted |= self._members(schema, within, depth + 1)
        self.left_open |= _is_open(adapted)
        return adapted

    def _members(self, schema: JsonObject, within: tuple[str, ...], depth: int) -> JsonObject:
        def adapt(node: object) -> JsonObject:
            return self._adapt(node, within, depth)

        members: JsonObject = {}
        if branches := _list(schema.get("anyOf") or schema.get("oneOf")):
            members["anyOf"] = [*map(adapt, branches)]

        items, leading = schema.get("items"), _list(schema.get("prefixItems"))
        if _list(items):  # How older drafts describe a tuple.
            items, leading = schema.get("additionalItems"), _list(items)
        if leading:
            members["prefixItems"] = [*map(adapt, leading)]
        if _object(items):
            members["items"] = adapt(items)

        required = _names(_list(schema.get("required")))
        declared = _object(schema.get("properties"))
        if declared or required:
            names = _names([*declared, *required])
            members["properties"] = {name: adapt(declared.get(name)) for name in names}
        if required:
            members["required"] = required
        others = schema.get("additionalProperties")
        if "patternProperties" in schema:
            self.left_open = True
        elif others is not None:
            members["additionalProperties"] = others is not False and adapt(others)
        return members

    def _flattened(
        self, node: object, within: tuple[str, ...], merges: int = 0
    ) -> tuple[JsonObject, tuple[str, ...]]:
        """The node with its `$ref` and `allOf` merged in, and the references that this followed."""
        self._nodes += 1
        schema = _object(node)
        bases, followed = _list(schema.get("allOf")), within
        if isinstance(reference := schema.get("$ref"), str):
            target = _target(self._root, reference)
            if reference in within or len(within) > _MAX_REFERENCES or self._nodes > _MAX_NODES:
                self.left_open = True
                target = _outline(target, reference)
            else:
                followed = within = (*within, reference)
            bases = [target, *bases]
        if merges > _MAX_REFERENCES:
            self.left_open, bases = True, []
        merged: JsonObject = {}
        for base in bases:
            flat, through = self._flattened(base, within, merges + 1)
            merged = _merged(merged, flat)
            followed += through[len(within) :]
        return _merged(merged, schema), followed


def _merged(base: JsonObject, schema: JsonObject) -> JsonObject:
    properties = _object(base.get("properties")) | _object(schema.get("properties"))
    required = _list(base.get("required")) + _list(schema.get("required"))
    return base | schema | {"properties": properties, "required": required}


def _target(root: JsonObject, reference: str) -> JsonObject:
    """What a pointer into this schema points at. Empty for any other reference."""
    start, *steps = unquote(reference).split("/")
    node: object = root if start == "#" else None
    for step in steps:
        members = _object(node) or {str(at): each for at, each in enumerate(_list(node))}
        node = members.get(step.replace("~1", "/").replace("~0", "~"))
    return _object(node)


def _outline(target: JsonObject, reference: str) -> JsonObject:
    """What stands for a schema that is not written out again."""
    names = ", ".join(_object(target.get("properties")))
    name = "the whole of the arguments" if reference == "#" else reference.rpartition("/")[2]
    description = f"Shaped like {name}" + (f", with the properties {names}." if names else ".")
    return {"type": target.get("type"), "description": description}


def _types_and_values(schema: JsonObject, description: str) -> JsonObject:
    values = [schema["const"]] if "const" in schema else _list(schema.get("enum"))
    stated = _list(schema.get("type")) or [schema.get("type")]
    kinds = _names(kind for kind in stated if kind in _TYPES)
    kinds = kinds or _names(_TYPE_OF[type(value)] for value in values)
    fields: JsonObject = {"type": kinds if kinds[1:] else kinds[0]} if kinds else {}
    if any(value == "" or type(value) not in (str, *_NUMBER) for value in values):
        # An enum may hold only numbers, and strings that are not empty.
        fields["description"] = f"{description} One of {encode_json(values).decode()}.".lstrip()
    elif values:
        fields["enum"] = values
    return fields


def _is_open(schema: JsonObject) -> bool:
    """Whether it fails to say what it is, or what it holds."""
    if "anyOf" in schema:
        return False
    kinds = _list(schema.get("type")) or [schema.get("type")]
    return (
        kinds == [None]
        or ("array" in kinds and not schema.keys() & {"items", "prefixItems"})
        or ("object" in kinds and not schema.keys() & {"properties", "additionalProperties"})
    )


def _names(values: Iterable[object]) -> list[str]:
    return [*dict.fromkeys(value for value in values if isinstance(value, str))]


def _list(value: object) -> list[Any]:
    return cast("list[Any]", value) if isinstance(value, list) else []


def _object(value: object) -> JsonObject:
    return cast("JsonObject", value) if isinstance(value, dict) else {}
