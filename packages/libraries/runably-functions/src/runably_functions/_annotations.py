"""What an annotation is made of, and so which library can read all that it declares."""

import dataclasses
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from typing import Any, get_args, get_origin, get_type_hints

import msgspec

FIELD_KEYS = frozenset(
    (
        *("gt", "ge", "lt", "le", "multiple_of", "pattern", "min_length", "max_length"),
        *("title", "description", "examples"),
    )
)
"""What pydantic's `Field`, msgspec's `Meta` and a dataclass field's `metadata` can all say."""


def parts(annotation: object, seen: list[object] | None = None) -> Iterator[Any]:
    """Every type and piece of metadata in it, through aliases and fields, but not into models."""
    seen = [] if seen is None else seen
    yield annotation
    for argument in get_args(annotation):
        yield from parts(argument, seen)
    origin = get_origin(annotation) or annotation
    if not any(origin is other for other in seen):
        seen.append(origin)
        if origin is not annotation:
            yield origin
        for inner in _inside(origin):
            yield from parts(inner, seen)


def is_typed_dict(cls: object) -> bool:
    """Of `typing` or of `typing_extensions`."""
    return isinstance(cls, type) and hasattr(cls, "__required_keys__")


def is_pydantic_class(cls: object) -> bool:
    return isinstance(cls, type) and (
        hasattr(cls, "__get_pydantic_core_schema__") or hasattr(cls, "__pydantic_validator__")
    )


def is_pydantic_metadata(value: object) -> bool:
    """Whether this is a `Field`, a validator or a constraint, which msgspec would overlook."""
    return not (isinstance(value, type) or get_origin(value)) and (
        hasattr(value, "__get_pydantic_core_schema__")
        or any(
            cls.__module__.partition(".")[0] in ("pydantic", "annotated_types")
            for cls in type(value).__mro__
        )
    )


def needs_pydantic(annotation: object) -> bool:
    """Whether msgspec would drop something that it declares."""
    return any(
        is_pydantic_metadata(part)
        or (hasattr(part, "__pydantic_config__") and not is_pydantic_class(part))
        for part in parts(annotation)
    )


def suits_pydantic(annotation: object) -> bool:
    """Whether pydantic reads it better, and nothing in it was written for msgspec.

    msgspec refuses `10:30` for a time, would let the model set a field that is `init=False`, and
    overlooks a field's `metadata`.
    """
    found = list(parts(annotation))
    return (_names_a_model(annotation) or any(map(_suits_pydantic, found))) and not any(
        isinstance(part, msgspec.Meta | msgspec.StructMeta) or part is bytes for part in found
    )


def _names_a_model(annotation: object) -> bool:
    return is_pydantic_class(annotation) or any(map(_names_a_model, get_args(annotation)))


def _suits_pydantic(part: Any) -> bool:
    if isinstance(part, type) and dataclasses.is_dataclass(part):
        fields = dataclasses.fields(part)
        return any(not f.init or FIELD_KEYS.intersection(f.metadata) for f in fields)
    return any(part is cls for cls in (datetime, time, Decimal))


def _inside(origin: Any) -> Iterator[object]:
    if not isinstance(origin, type):  # A `NewType`, a `type` statement or a `TypeVar`.
        names = ("__supertype__", "__value__", "__bound__")
        yield from filter(None, (getattr(origin, name, None) for name in names))
    elif not is_pydantic_class(origin):
        fields = getattr(origin, "__dataclass_fields__", {}).values()
        yield from filter(is_pydantic_metadata, (field.default for field in fields))
        if fields or is_typed_dict(origin) or hasattr(origin, "__match_args__"):
            yield from hints(origin).values()


def hints(cls: type) -> dict[str, Any]:
    """A class that is defined in a function may still name itself."""
    return get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)
