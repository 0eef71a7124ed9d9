"""Whether an answer's arguments would pass a call's check."""

from runably_functions import checked_arguments
from runably_models import InvalidInputError, JsonObject
from runably_tool import Tool


def argument_problems(tool: Tool, arguments: JsonObject) -> str | None:
    """What the model must fix, or None if the arguments fit."""
    try:
        tool.validate(checked_arguments(tool.spec, arguments, tool.defaults))
    except InvalidInputError as error:
        return str(error)
    return None
