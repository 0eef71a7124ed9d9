"""Whether an answer's arguments would pass a call's check."""

from runably_functions import checked_arguments
from runably_models import InvalidInputError, JsonObject, ToolSpec


def argument_problems(spec: ToolSpec, arguments: JsonObject) -> str | None:
    """What the model must fix, or None if the arguments fit."""
    try:
        checked_arguments(spec, arguments)
    except InvalidInputError as error:
        return str(error)
    return None
