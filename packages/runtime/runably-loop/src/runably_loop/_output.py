"""An answer as a value of the host's own type."""

import re
from typing import Generic, TypeVar

import msgspec

from runably_models import InvalidInputError, JsonObject
from runably_tool import json_type

T = TypeVar("T")

_FENCED = re.compile(r"^```[a-zA-Z]*[ \t\r]*\n(.*?)^```", re.DOTALL | re.MULTILINE)


class OutputFormat(Generic[T]):
    """Providers want an object at a schema's root, so any other type goes in one, as `value`."""

    def __init__(self, annotation: type[T]) -> None:
        self._type = json_type(annotation)
        self.schema: JsonObject = self._type.schema
        self._boxed = "properties" not in self.schema
        if self._boxed:
            value = {key: item for key, item in self.schema.items() if key != "$defs"}
            self.schema = {
                "type": "object",
                "properties": {"value": value},
                "required": ["value"],
                "additionalProperties": False,
                **{key: item for key, item in self.schema.items() if key == "$defs"},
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
