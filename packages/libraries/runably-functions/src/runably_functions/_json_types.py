"""Between Python types and JSON: a schema for the model, and a value from what the model wrote."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar, overload

from runably_functions._annotations import needs_pydantic, suits_pydantic
from runably_functions._dates import Dates
from runably_functions._identity import unaided_schema
from runably_functions._msgspec import MsgspecType
from runably_functions._schemas import with_typed_enums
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
            schema, self._convert = _compiled(annotation)
        except (TypeError, NameError, RuntimeError) as error:
            raise InvalidInputError(
                f"{annotation!r} cannot be read from JSON: {_reason(error)}. Use plain "
                "types, an enum, a dataclass, a TypedDict, a msgspec Struct or a pydantic model."
            ) from error
        self._annotation = annotation
        self.schema = with_typed_enums(schema)
        self._dates = Dates(self.schema)

    @cached_property
    def identity(self) -> JsonObject:
        """What stored workflow steps know it by. Unlike `schema`, it never changes."""
        try:
            return unaided_schema(self._annotation)
        except (TypeError, NameError, RuntimeError):
            return self.schema

    def convert(self, value: object, at: str = "$") -> T:
        """The typed form of a decoded JSON value.

        Raises `InvalidInputError`, which says what is wrong where, in a path that starts with `at`.
        """
        try:
            self._dates.check(value)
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
    return _cached_json_type(annotation, repr(annotation))


@lru_cache(_CACHED_TYPES)
def _cached_json_type(annotation: Any, spelling: str) -> JsonType[Any]:
    """`spelling` keeps apart two unions that are equal, but whose members are tried in order."""
    return JsonType(annotation)


def _compiled(annotation: object) -> tuple[JsonObject, Callable[[object], Any]]:
    """msgspec is quick to load, so pydantic gets only what it refuses or reads less well."""
    if not (needs_pydantic(annotation) or suits_pydantic(annotation)):
        with suppress(TypeError, NameError):
            plain = MsgspecType(annotation)
            return plain.schema(), plain.convert
    from runably_functions._pydantic import PydanticType

    rich = PydanticType(annotation)
    return rich.schema(), rich.convert


def _reason(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
