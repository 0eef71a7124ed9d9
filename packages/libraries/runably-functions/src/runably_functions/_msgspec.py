"""Types as msgspec reads them. It hands the classes that it does not know to the hooks here."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import msgspec
import msgspec.inspect as info

from runably_functions._annotations import is_pydantic_class
from runably_functions._schemas import hoist, standalone
from runably_models import JsonObject

if TYPE_CHECKING:
    from runably_functions._pydantic import PydanticType


class MsgspecType:
    def __init__(self, annotation: Any) -> None:
        self._annotation = annotation

    def schema(self) -> JsonObject:
        root, definitions = components(self._annotation, lambda cls: pydantic_class(cls).schema())
        for kind, schema in _pairs(info.type_info(self._annotation), root, dict(definitions)):
            _add_format(kind, schema)
        return standalone(root, definitions)

    def convert(self, value: object) -> Any:
        # Not strict, because JSON Schema counts 3.0 as an integer.
        return msgspec.convert(
            value, self._annotation, strict=False, str_keys=True, dec_hook=_custom_value
        )


def components(
    annotation: Any, of_model: Callable[[type], JsonObject]
) -> tuple[JsonObject, JsonObject]:
    """msgspec's schema and its definitions. `of_model` writes that of a class of pydantic's."""
    # The first pass reserves msgspec's names, so that those from pydantic's models avoid them.
    _, definitions = msgspec.json.schema_components(
        [annotation], schema_hook=lambda cls: {"$comment": repr(cls)}
    )

    def foreign(cls: type) -> JsonObject:
        return hoist(of_model(cls), definitions) if is_pydantic_class(cls) else _custom_schema(cls)

    (root,), own = msgspec.json.schema_components([annotation], schema_hook=foreign)
    return root, definitions | own


def _pairs(kind: Any, schema: JsonObject, unread: JsonObject) -> Iterator[tuple[Any, JsonObject]]:
    """Each type in `kind`, with the part of the schema that was written for it."""
    if "$ref" in schema:
        schema = unread.pop(schema["$ref"].rpartition("/")[2], {})
    yield kind, schema
    inner: list[tuple[Any, JsonObject]] = []
    match kind, schema:
        case info.Metadata(), _:
            inner = [(kind.type, schema)]
        case info.UnionType(), {"anyOf": options}:
            inner = [(k, each) for k in kind.types for each in options if _is_for(k, each)]
        case info.CollectionType(), {"items": items}:
            inner = [(kind.item_type, items)]
        case info.DictType(), {"additionalProperties": values}:
            inner = [(kind.value_type, values)]
        case info.TupleType(), {"prefixItems": items}:
            inner = [*zip(kind.item_types, items, strict=True)]
        case _, {"properties": named} if hasattr(kind, "fields"):
            inner = [(f.type, named[f.encode_name]) for f in kind.fields if f.encode_name in named]
        case _:
            pass
    for pair in inner:
        yield from _pairs(*pair, unread)


def _is_for(kind: Any, option: JsonObject) -> bool:
    """A union of msgspec's has one member of each JSON type, but for tagged Structs."""
    if "$ref" in option:
        return hasattr(kind, "fields") and option["$ref"].endswith(f"/{kind.cls.__name__}")
    return True


def _add_format(kind: object, schema: JsonObject) -> None:
    if schema.get("type") == "string":
        if isinstance(kind, info.DateTimeType | info.TimeType) and kind.tz is None:
            schema["format"] = "time" if isinstance(kind, info.TimeType) else "date-time"
        elif isinstance(kind, info.DecimalType):
            schema["anyOf"] = [
                {"type": "number"},
                {"type": schema.pop("type"), "format": schema.pop("format")},
            ]


def _custom_schema(cls: type) -> JsonObject:
    if cls is object:
        return {"description": "Any JSON value."}
    if issubclass(cls, PurePath):
        return {"type": "string"}
    raise TypeError(f"{cls.__qualname__} has no JSON form")


def _custom_value(cls: type, value: object) -> Any:
    if is_pydantic_class(cls):
        return pydantic_class(cls).convert(value)
    if cls is object:
        return value
    if not isinstance(value, str):
        raise TypeError("Expected a path, as `str`")
    return cls(value)


@lru_cache(512)
def pydantic_class(cls: type) -> "PydanticType":
    from runably_functions._pydantic import PydanticType

    return PydanticType(cls)
