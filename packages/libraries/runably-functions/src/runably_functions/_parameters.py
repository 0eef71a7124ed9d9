"""One parameter of a function: its name for the model, its type and its default."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from runably_functions._annotations import is_pydantic_metadata
from runably_functions._json_types import json_type
from runably_functions._json_values import to_json_value
from runably_models import JsonObject

_EMPTY = inspect.Parameter.empty


class Parameter:
    def __init__(self, name: str, annotation: object, default: Any) -> None:
        self.name = name
        self.key = name
        """What the model calls it."""
        self.make_default: Callable[[JsonObject], object] | None = None
        """Gives a `Field`'s default, which Python would not, from the other arguments."""
        if any(map(is_pydantic_metadata, (default, *getattr(annotation, "__metadata__", ())))):
            annotation, default = self._read_field(annotation, default)
        self.annotation = annotation
        self.type = json_type(annotation)
        self.required = default is _EMPTY and not self.make_default
        self.default: object = _EMPTY
        """As JSON, if it has such a form."""
        if default is not _EMPTY:
            with suppress(TypeError, ValueError):  # A sentinel, say, which the model need not know.
                self.default = to_json_value(default)

    def _read_field(self, annotation: object, default: Any) -> tuple[object, object]:
        from runably_functions._pydantic import split_field

        annotation, field = split_field(annotation, default)
        aliases = getattr(field.validation_alias, "choices", [field.validation_alias])
        self.key = next((alias for alias in aliases if isinstance(alias, str)), self.name)
        if field.is_required():
            return annotation, _EMPTY
        self.make_default = partial(_default_of, field)
        if field.default_factory is None:
            return annotation, field.default
        # Any other factory may give something new each time, or have an effect.
        is_constant = field.default_factory in (list, dict, set, tuple, frozenset)
        return annotation, _default_of(field, {}) if is_constant else _EMPTY


def _default_of(field: Any, others: JsonObject) -> object:
    return field.get_default(call_default_factory=True, validated_data=others)
