"""A server's schema in today's JSON Schema, which we can check and providers take.

What is malformed or means different things to different validators is dropped, so the result
refuses no call that the server would take. The server checks the rest.
"""

import re
from collections.abc import Iterator
from typing import Any, cast
from urllib.parse import unquote

from runably_functions import linear_searcher
from runably_models import JsonObject

_MAX_DEPTH = 40
_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_BOUNDS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
_PLAIN: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("title", "description", "format"), (str,)),
    **dict.fromkeys((*_BOUNDS, *_BOUNDS.values()), (int, float)),
    **dict.fromkeys(("uniqueItems", "deprecated"), (bool,)),
    "examples": (list,),
}
# Providers refuse look-arounds and back references, and `\w` is ASCII to some and not to others.
_UNPORTABLE = re.compile(r"\(\?[^:]|\\[1-9kwWbBpPAZz]")


def modern(schema: JsonObject) -> JsonObject:
    """Its root is an object."""
    writer = _Writer(schema)
    root: JsonObject = writer.rewritten(schema, _MAX_DEPTH) | {"type": "object"}
    while writer.unwritten:
        name, target = writer.unwritten.pop()
        root.setdefault("$defs", {})[name] = writer.rewritten(target, _MAX_DEPTH)
    return root


class _Writer:
    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._names: dict[str, str] = {}
        self.unwritten: list[tuple[str, object]] = []

    def rewritten(self, value: object, depth: int) -> JsonObject:
        old = _object(value) if depth else {}
        new = dict(_of_the_value(old))
        if reference := self._reference(old.get("$ref")):
            new["$ref"] = reference
        new |= self._of_members(old, depth - 1) | self._of_items(old, depth - 1)
        # Once its branches are looser, more than one of a `oneOf` may fit.
        for key, becomes in ("oneOf", "anyOf"), ("anyOf", "anyOf"), ("allOf", "allOf"):
            if options := _list(old.get(key)):
                new[becomes] = [self.rewritten(option, depth - 1) for option in options]
        if old.get("nullable") is True:
            said = {key: new.pop(key) for key in ("description", "default") if key in new}
            return said | {"anyOf": [new, {"type": "null"}]}
        return new

    def _of_members(self, old: JsonObject, depth: int) -> JsonObject:
        new: JsonObject = {}
        properties = _object(old.get("properties"))
        if "properties" in old:
            new["properties"] = {k: self.rewritten(v, depth) for k, v in properties.items()}
        required = [name for name in _list(old.get("required")) if isinstance(name, str)]
        required += [k for k, v in properties.items() if _object(v).get("required") is True]
        if required:
            new["required"] = list(dict.fromkeys(required))
        others = None if "patternProperties" in old else old.get("additionalProperties")
        if others is not None:
            is_flag = isinstance(others, bool)
            new["additionalProperties"] = others if is_flag else self.rewritten(others, depth)
        return new

    def _of_items(self, old: JsonObject, depth: int) -> JsonObject:
        if first := _list(old.get("prefixItems")) or _list(old.get("items")):
            return {"prefixItems": [self.rewritten(item, depth) for item in first]}
        return {"items": self.rewritten(old["items"], depth)} if "items" in old else {}

    def _reference(self, reference: object) -> str | None:
        """Whatever it points at within the schema becomes one of the `$defs`."""
        if not isinstance(reference, str) or not re.match("#(/|$)", reference):
            return None
        if reference not in self._names:
            target: Any = self._root
            for step in unquote(reference).split("/")[1:]:
                inside = _object(target) or {str(n): item for n, item in enumerate(_list(target))}
                target = inside.get(step.replace("~1", "/").replace("~0", "~"))
            if not isinstance(target, dict):
                return None
            name = re.sub(r"[^A-Za-z0-9_]", "_", reference.rpartition("/")[2])
            if not name or name in self._names.values():
                name = f"{name}-{len(self._names)}"
            self._names[reference] = name
            self.unwritten.append((name, cast(object, target)))
        return f"#/$defs/{self._names[reference]}"


def _of_the_value(old: JsonObject) -> Iterator[tuple[str, Any]]:
    named = _list(old.get("type")) or [old.get("type")]
    types = list(dict.fromkeys(str(name).lower() for name in named))
    if all(name in _TYPES for name in types):
        yield "type", types if len(types) > 1 else types[0]
    for key, item in old.items():
        if old.get(_BOUNDS.get(key, "")) is True and type(item) in _PLAIN[key]:
            yield _BOUNDS[key], item
        elif (
            key in ("default", "const")
            or type(cast(object, item)) in _PLAIN.get(key, ())
            or (key == "enum" and _list(item))
            or (key in _COUNTS and type(item) is int and 0 <= item < 2**63)
        ):
            yield key, item
    if isinstance(pattern := old.get("pattern"), str):
        if _is_portable(pattern):
            yield "pattern", pattern
        elif "(?" not in pattern:  # One with look-arounds is too long to be of use as prose.
            yield "description", f"{old.get('description') or ''} Pattern: {pattern}".strip()


def _is_portable(pattern: str) -> bool:
    return not _UNPORTABLE.search(pattern) and linear_searcher(pattern) is not None


def _object(value: object) -> JsonObject:
    return cast(JsonObject, value) if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return cast(list[Any], value) if isinstance(value, list) else []
