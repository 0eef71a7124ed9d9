"""Checks arguments against a tool's JSON Schema."""

from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, NoReturn

import msgspec

from runably_models import JsonObject, ToolSpec

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_MAX_PROBLEMS = 5
_MAX_PROBLEM_LENGTH = 400


def argument_problems(spec: ToolSpec, arguments: JsonObject) -> str | None:
    """What the model must fix, or None if the arguments fit."""
    errors = _validator(msgspec.json.encode(spec.parameters)).iter_errors(arguments)
    problems = [
        f"- {'.'.join(map(str, error.instance_path)) or 'arguments'}: {_shorten(error.message)}"
        for error in islice(errors, _MAX_PROBLEMS)
    ]
    if not problems:
        return None
    return "\n".join([f"The arguments do not fit the schema of {spec.name}:", *problems])


@lru_cache(maxsize=1024)
def _validator(schema: bytes) -> "Validator":
    from jsonschema_rs import validator_for

    return validator_for(msgspec.json.decode(schema), retriever=_refuse_remote_reference)


def _refuse_remote_reference(uri: str) -> NoReturn:
    raise ValueError("a tool's schema may not refer to another document")


def _shorten(message: str) -> str:
    # A message quotes the value, which may be huge, and ends with what is wrong with it.
    half = _MAX_PROBLEM_LENGTH // 2
    return message if len(message) <= 2 * half else f"{message[:half]} … {message[-half:]}"
