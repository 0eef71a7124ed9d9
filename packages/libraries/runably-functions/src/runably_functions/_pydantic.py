"""Types that are pydantic's. Whoever made one has imported pydantic, so this module never does."""

import sys
from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any, get_args, get_origin, get_type_hints, is_typeddict

import msgspec

from runably_functions._schemas import hoist, standalone
from runably_models import JsonObject


class PydanticType:
    def __init__(self, annotation: object) -> None:
        if "pydantic" not in sys.modules:
            raise TypeError("its constraints need pydantic, so give them as `msgspec.Meta`")
        self._adapter: Any = sys.modules["pydantic"].TypeAdapter(annotation)

    def schema(self) -> JsonObject:
        definitions: JsonObject = {}
        return standalone(hoist(self._adapter.json_schema(), definitions), definitions)

    def convert(self, value: object) -> Any:
        """Raises `ValueError`, with every problem on one line."""
        try:
            # As JSON, or a strict model would refuse a date that is written as a string.
            return self._adapter.validate_json(msgspec.json.encode(value))
        except sys.modules["pydantic"].ValidationError as error:
            raise ValueError("; ".join(map(_problem, error.errors()))) from error

    def dump(self, value: object) -> Any:
        return self._adapter.dump_python(value, mode="json", by_alias=True)


def is_pydantic_class(cls: object) -> bool:
    return hasattr(cls, "__get_pydantic_core_schema__") or hasattr(cls, "__pydantic_validator__")


def is_pydantic_metadata(value: object) -> bool:
    """Whether this is a `Field`, a validator or a constraint, which msgspec would overlook."""
    package = type(value).__module__.partition(".")[0]
    return package in ("pydantic", "annotated_types") and not isinstance(value, type)


def is_for_pydantic(annotation: object) -> bool:
    """Whether pydantic should read the whole type, and not only the models inside it."""
    parts = list(_parts(annotation))
    return any(map(is_pydantic_metadata, _parts_and_fields(annotation, []))) or (
        any(map(is_pydantic_class, parts))
        and not any(isinstance(part, msgspec.Meta | msgspec.StructMeta) for part in parts)
    )


def _parts(annotation: object) -> Iterator[object]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _parts_and_fields(annotation: object, seen: list[object]) -> Iterator[object]:
    for part in _parts(annotation):
        yield part
        cls = get_origin(part) or part
        has_fields = is_dataclass(cls) or is_typeddict(cls) or isinstance(cls, msgspec.StructMeta)
        if has_fields and not is_pydantic_class(cls) and cls not in seen:
            seen.append(cls)
            for field in get_type_hints(cls, include_extras=True).values():
                yield from _parts_and_fields(field, seen)


def _problem(error: JsonObject) -> str:
    path = ".".join(map(str, error["loc"]))
    return f"{path}: {error['msg']}" if path else error["msg"]
