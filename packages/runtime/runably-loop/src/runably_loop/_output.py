"""An answer as a value of the host's own type."""

import re
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar, cast

import msgspec

from runably_functions import json_type, schema_problems
from runably_models import InvalidInputError, JsonObject, lazy_regex

T = TypeVar("T")

_AT_ROOT = ("$defs", "$schema", "definitions")
_FENCED = lazy_regex(r"^```[a-zA-Z]*[ \t\r]*\n(.*?)^```", re.DOTALL | re.MULTILINE)


Check: TypeAlias = Callable[[Any, Any], object]


class TryAgain(Exception):  # noqa: N818
    """Raise it in a `check` to send the answer back. The model reads its text."""


class _BySchema:
    schema: ClassVar[JsonObject]

    @classmethod
    def convert(cls, value: Any, where: str = "$") -> Any:
        if found := schema_problems(cls.schema, value, where):
            raise InvalidInputError("; ".join(found))
        return value


def schema_type(schema: JsonObject) -> type[Any]:
    """An `output` for a host that has a JSON Schema and no type. The result is plain JSON."""
    try:
        schema = msgspec.json.decode(msgspec.json.encode(schema), type=JsonObject)
        schema_problems(schema, None, "")
    except (TypeError, ValueError, RecursionError) as error:
        reason = str(error).partition("\n")[0]
        raise InvalidInputError(f"That is not a JSON Schema for an answer: {reason}.") from error
    return type("Schema", (_BySchema,), {"schema": schema})


class OutputFormat(Generic[T]):
    """Providers want an object at a schema's root, so any other type goes in one, as `value`."""

    def __init__(self, annotation: type[T]) -> None:
        if type(annotation) in (list, tuple, set):
            raise InvalidInputError(
                "`output` is one type. For either of two, write `output=A | B`, "
                "and for a list of them, `output=list[A]`."
            )
        self.by_schema = _BySchema in getattr(annotation, "__bases__", ())
        self._type = (
            cast("type[_BySchema]", annotation) if self.by_schema else json_type(annotation)
        )
        self.value_schema: JsonObject = self._type.schema
        self.schema = self.value_schema
        self._boxed = "properties" not in self.schema
        if self._boxed:
            value = {key: item for key, item in self.schema.items() if key not in _AT_ROOT}
            self.schema = {
                "type": "object",
                "properties": {"value": value},
                "required": ["value"],
                "additionalProperties": False,
                **{key: item for key, item in self.schema.items() if key in _AT_ROOT},
            }

    @property
    def instruction(self) -> str:
        return (
            "Your final answer must be one JSON object that fits this schema, and nothing else:\n"
            + msgspec.json.encode(self.schema).decode()
        )

    def parse(self, answer: str) -> T:
        """Raises `InvalidInputError`, which says what is wrong with it."""
        answer = answer.strip()
        if answer.startswith("<think>"):
            answer = answer.partition("</think>")[2]
        if fenced := _FENCED.search(answer):
            answer = fenced[1]
        try:
            value = msgspec.json.decode(answer)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InvalidInputError(f"It is not JSON ({error})") from error
        match value:
            case {"value": inner, **others} if self._boxed and not others:
                return self._type.convert(inner, "$.value")
            case _:
                return self._type.convert(value)
