"""A workflow's input and output, from the JSON data that a command line or a store gives."""

import inspect
from types import SimpleNamespace
from typing import Any, cast, get_type_hints

from runably_functions import json_type
from runably_models import InvalidInputError
from runably_workflow._context import Workflow


def typed_input(workflow: Workflow[Any, Any], value: object) -> object:
    """JSON data as the type that `execute` names. Anything else is the caller's own, as it is."""
    if not _is_json(value):
        return value
    try:
        parameter = [*inspect.signature(workflow.execute).parameters.values()][1]
        return json_type(_resolved(workflow, parameter.annotation)).convert(value)
    except (InvalidInputError, NameError) as error:
        raise InvalidInputError(
            f"Workflow {workflow.name!r} cannot take that input: {str(error).rstrip('.')}."
        ) from error


def typed_output(workflow: Workflow[Any, Any], value: object) -> object:
    """JSON data as the type that `execute` returns."""
    returned = inspect.signature(workflow.execute).return_annotation
    return json_type(_resolved(workflow, returned)).convert(value)


def _resolved(workflow: Workflow[Any, Any], annotation: object) -> object:
    if annotation is inspect.Signature.empty:
        return Any
    # This one alone, since the others may name what is imported only for type checkers.
    only = SimpleNamespace(__annotations__={"input": annotation})
    names = inspect.unwrap(workflow.execute).__globals__
    return get_type_hints(only, names, include_extras=True)["input"]


def _is_json(value: object) -> bool:
    if type(value) is dict:
        return all(map(_is_json, cast("dict[object, object]", value).values()))
    if type(value) is list:
        return all(map(_is_json, cast("list[object]", value)))
    return value is None or type(value) in (str, int, float, bool)
