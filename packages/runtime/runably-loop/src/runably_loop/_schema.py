"""Checks values against a JSON Schema."""

from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn

import msgspec

from runably_loop._flat_schema import plainly_fits
from runably_models import JsonObject, ToolSpec

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_MAX_PROBLEMS = 5
_MAX_PROBLEM_LENGTH = 400


def argument_problems(spec: ToolSpec, arguments: JsonObject) -> str | None:
    """What the model must fix, or None if the arguments fit."""
    if plainly_fits(spec.parameters, arguments) or not (
        found := problems(spec.parameters, arguments, "arguments")
    ):
        return None
    return "\n- ".join([f"The arguments do not fit the schema of {spec.name}:", *found])


def problems(schema: JsonObject, value: Any, name: str) -> list[str]:
    """The first few, each with its place. Raises `ValueError` if the schema is not valid."""
    errors = _validator(msgspec.json.encode(schema)).iter_errors(value)
    return [
        f"{'.'.join(map(str, error.instance_path)) or name}: {_shorten(error.message)}"
        for error in islice(errors, _MAX_PROBLEMS)
    ]


@lru_cache(maxsize=1024)
def _validator(schema: bytes) -> "Validator":
    from jsonschema_rs import validator_for

    return validator_for(msgspec.json.decode(schema), retriever=_refuse_remote_reference)


def _refuse_remote_reference(uri: str) -> NoReturn:
    raise ValueError("a schema may not refer to another document")


def _shorten(message: str) -> str:
    # A message quotes the value, which may be huge, and ends with what is wrong with it.
    half = _MAX_PROBLEM_LENGTH // 2
    return message if len(message) <= 2 * half else f"{message[:half]} … {message[-half:]}"
