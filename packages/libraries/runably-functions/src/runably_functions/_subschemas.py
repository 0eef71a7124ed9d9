"""The part of a JSON Schema that speaks of one part of a value."""

from functools import cached_property
from typing import TYPE_CHECKING, cast

from runably_functions._validation import validator
from runably_models import JsonObject

if TYPE_CHECKING:
    from runably_functions._validator import Validator

_MAX_REFERENCES = 16


class Subschemas:
    def __init__(self, root: JsonObject) -> None:
        self._root = root

    def resolved(self, schema: object) -> JsonObject:
        """With what it refers to written out. Empty if it says nothing, as `true` does."""
        own = _object(schema)
        for _ in range(_MAX_REFERENCES):
            match own:
                case {"$ref": str(reference), **rest}:
                    own = self._find(reference) | rest
                case {"allOf": [only], **rest}:
                    own = _object(only) | rest
                case _:
                    break
        return own

    def fits(self, schema: object, value: object) -> bool:
        return not self._validator.problems(value, schema)

    @cached_property
    def _validator(self) -> "Validator":
        return validator(self._root)

    def _find(self, reference: str) -> JsonObject:
        found = self._root
        for key in reference.split("/")[1:]:
            found = _object(found.get(key))
        return found


def branches(schema: JsonObject) -> list[object]:
    return schema.get("anyOf") or schema.get("oneOf") or []


def member_schema(schema: JsonObject, name: str) -> object:
    others = None if "patternProperties" in schema else schema.get("additionalProperties")
    return schema.get("properties", {}).get(name, others)


def item_schema(schema: JsonObject, at: int) -> object:
    first = schema.get("prefixItems", ())
    return first[at] if at < len(first) else schema.get("items")


def _object(schema: object) -> JsonObject:
    return cast(JsonObject, schema) if isinstance(schema, dict) else {}
