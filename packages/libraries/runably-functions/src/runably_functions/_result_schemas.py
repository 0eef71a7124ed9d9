"""What a function's annotation says of the value that a script gets from it."""

from collections.abc import Callable
from functools import reduce
from types import UnionType
from typing import Any, Union, get_args, get_origin

from runably_functions._json_types import json_type
from runably_functions._signatures import return_type
from runably_models import (
    InvalidInputError,
    JsonObject,
    ToolAborted,
    ToolFailure,
    ToolSuccess,
    ToolWait,
)


def result_schema(function: Callable[..., object]) -> JsonObject:
    """Empty if nothing is known. A wait or a failure is no value, and a success is its text."""
    try:
        declared = return_type(function)
        union = get_origin(declared) in (Union, UnionType)
        members: list[Any] = [
            str if member is ToolSuccess else member
            for member in (get_args(declared) if union else [declared])
            if member not in (None, ToolWait, ToolFailure, ToolAborted)
        ]
        return json_type(reduce(lambda one, other: one | other, members)).schema if members else {}
    except InvalidInputError:
        return {}
