"""Between Python types and JSON: a schema for the model, and a value from what the model wrote."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import PurePath
from typing import Any, Generic, TypeVar, overload

import msgspec

from runably_functions._pydantic import PydanticType, is_for_pydantic, is_pydantic_class
from runably_functions._schemas import hoist, standalone
from runably_models import InvalidInputError, JsonObject

T = TypeVar("T")

_CACHED_TYPES = 512


class JsonType(Generic[T]):
    """A Python type as JSON. Get one from `json_type`."""

    schema: JsonObject
    """Its root is never a reference. It is shared, so do not change it."""

    def __init__(self, annotation: object) -> None:
        if isinstance(annotation, dict):
            raise InvalidInputError(
                "A dict was given in place of a type. For output that fits a JSON Schema, pass "
                "`schema_type(schema)`."
            )
        self._convert: Callable[[object], T]
        try:
            if is_for_pydantic(annotation):
                pydantic_type = PydanticType(annotation)
                self.schema, self._convert = pydantic_type.schema(), pydantic_type.convert
            else:
                self.schema, self._convert = _schema(annotation), partial(_value, annotation)
        except (TypeError, NameError, RuntimeError) as error:
            raise InvalidInputError(
                f"{annotation!r} cannot be read from JSON: {str(error).rstrip('.')}. Use plain "
                "types, an enum, a dataclass, a TypedDict, a msgspec Struct or a pydantic model."
            ) from error

    def convert(self, value: object, at: str = "$") -> T:
        """The typed form of a decoded JSON value.

        Raises `InvalidInputError`, which says what is wrong where, in a path that starts with `at`.
        """
        try:
            return self._convert(value)
        except ValueError as error:
            problem, located, path = str(error).rpartition(" - at `$")
            text = f"{problem} - at `{at}{path}" if located else f"{error} - at `{at}`"
            raise InvalidInputError(text) from error


@overload
def json_type(annotation: type[T]) -> JsonType[T]: ...
@overload
def json_type(annotation: object) -> JsonType[Any]: ...
def json_type(annotation: object) -> JsonType[Any]:
    """The JSON form of a type, cached. Raises `InvalidInputError` if it has none."""
    try:
        hash(annotation)
    except TypeError:  # `Annotated` can hold anything.
        return JsonType(annotation)
    return _cached_json_type(annotation)


def to_json_value(value: object) -> Any:
    """`value` as lists, dicts and scalars. Raises `TypeError` if it has no such form."""
    return msgspec.to_builtins(value, str_keys=True, enc_hook=_custom_json)


@lru_cache(_CACHED_TYPES)
def _cached_json_type(annotation: Any) -> JsonType[Any]:
    return JsonType(annotation)


def _schema(annotation: object) -> JsonObject:
    # The first pass reserves msgspec's names, so that those from pydantic's models avoid them.
    _, definitions = msgspec.json.schema_components(
        [annotation], schema_hook=lambda cls: {"$comment": repr(cls)}
    )
    (root,), own = msgspec.json.schema_components(
        [annotation], schema_hook=lambda cls: hoist(_custom_schema(cls), definitions)
    )
    return standalone(root, definitions | own)


def _value(annotation: Any, value: object) -> Any:
    # Not strict, because JSON Schema counts 3.0 as an integer.
    return msgspec.convert(value, annotation, strict=False, str_keys=True, dec_hook=_custom_value)


# The three hooks for classes that msgspec does not know: pydantic's, paths and `object`.

_pydantic_class = lru_cache(_CACHED_TYPES)(PydanticType)


def _custom_schema(cls: type) -> JsonObject:
    if is_pydantic_class(cls):
        return _pydantic_class(cls).schema()
    if cls is object:
        return {"description": "Any JSON value."}
    if issubclass(cls, PurePath):
        return {"type": "string"}
    raise TypeError(f"{cls.__qualname__} has no JSON form")


def _custom_value(cls: type, value: object) -> Any:
    if is_pydantic_class(cls):
        return _pydantic_class(cls).convert(value)
    if cls is object:
        return value
    if not isinstance(value, str):
        raise TypeError("Expected a path, as `str`")
    return cls(value)


def _custom_json(value: object) -> Any:
    if is_pydantic_class(type(value)):
        return _pydantic_class(type(value)).dump(value)
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"{type(value).__qualname__} has no JSON form")
