"""What a type is known by in the ids of stored workflow steps.

It is the schema that msgspec or pydantic writes unaided. Any change here, even to which of the two
is asked, makes finished steps run again, so what the model is shown improves elsewhere.
"""

from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any, get_args, get_origin, is_typeddict

import msgspec

from runably_functions._annotations import hints, is_pydantic_class
from runably_functions._msgspec import components
from runably_functions._schemas import hoist, standalone
from runably_models import JsonObject


def unaided_schema(annotation: object) -> JsonObject:
    """Raises `TypeError`, `NameError` or `RuntimeError` if the library needs help."""
    outer = list(_arguments(annotation))
    for_msgspec = any(isinstance(part, msgspec.Meta | msgspec.StructMeta) for part in outer)
    if _has_field(annotation, []) or (any(map(is_pydantic_class, outer)) and not for_msgspec):
        return _by_pydantic(annotation)
    return standalone(*components(annotation, _by_pydantic))


def _by_pydantic(annotation: Any) -> JsonObject:
    from pydantic import TypeAdapter

    definitions: JsonObject = {}
    return standalone(hoist(TypeAdapter[Any](annotation).json_schema(), definitions), definitions)


def _arguments(annotation: object) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _arguments(argument)


def _has_field(annotation: object, seen: list[object]) -> bool:
    for part in _arguments(annotation):
        package = type(part).__module__.partition(".")[0]
        cls: Any = get_origin(part) or part
        is_record = any((is_dataclass(cls), is_typeddict(cls), isinstance(cls, msgspec.StructMeta)))
        if package in ("pydantic", "annotated_types") and not isinstance(part, type):
            return True
        if is_record and not is_pydantic_class(cls) and cls not in seen:
            seen.append(cls)
            if any(_has_field(hint, seen) for hint in hints(cls).values()):
                return True
    return False
