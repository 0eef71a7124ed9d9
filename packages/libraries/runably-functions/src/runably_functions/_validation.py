"""Checks values against a JSON Schema."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn

import msgspec

from runably_models import JsonObject

if TYPE_CHECKING:
    from jsonschema_rs import ValidationError, Validator

_MAX_PROBLEMS = 5
_MAX_PROBLEM_LENGTH = 400


def schema_problems(schema: JsonObject, value: Any, name: str) -> list[str]:
    """The first few, each with its place. Raises `ValueError` if the schema is not valid."""
    errors = _causes(validator(schema).iter_errors(value))
    return [
        f"{'.'.join(map(str, error.instance_path)) or name}: {_shorten(error.message)}"
        for error in islice(errors, _MAX_PROBLEMS)
    ]


def _causes(errors: Iterable["ValidationError"]) -> Iterator["ValidationError"]:
    """If only one member of a union is of the value's type, its complaint says more."""
    for error in errors:
        members: list[list[ValidationError]] = getattr(error.kind, "context", [])
        near = [
            member
            for member in members
            if not any(
                each.schema_path[-1:] == ["type"] and each.instance_path == error.instance_path
                for each in member
            )
        ]
        yield from _causes(near[0]) if len(near) == 1 and near[0] else [error]


def validator(schema: JsonObject) -> "Validator":
    return _compiled(msgspec.json.encode(schema))


@lru_cache(maxsize=1024)
def _compiled(schema: bytes) -> "Validator":
    from jsonschema_rs import validator_for

    return validator_for(msgspec.json.decode(schema), retriever=_refuse_remote_reference)


def _refuse_remote_reference(uri: str) -> NoReturn:
    raise ValueError("a schema may not refer to another document")


def _shorten(message: str) -> str:
    # A message quotes the value, which may be huge, and ends with what is wrong with it.
    half = _MAX_PROBLEM_LENGTH // 2
    return message if len(message) <= 2 * half else f"{message[:half]} … {message[-half:]}"
