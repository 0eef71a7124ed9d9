"""Python functions as tools, Python types as JSON Schemas, and the check of a call's arguments."""

from runably_functions._arguments import checked_arguments
from runably_functions._defaults import as_given, copied
from runably_functions._errors import ToolError, failure_of, raise_tool_exceptions
from runably_functions._external import ExternalTool
from runably_functions._functions import FunctionTool, tool
from runably_functions._json_types import JsonType, json_type
from runably_functions._json_values import to_json_value
from runably_functions._outcomes import to_outcome
from runably_functions._patterns import linear_searcher
from runably_functions._search import ToolSearch
from runably_functions._toolbox import ToolBox, ToolLike
from runably_functions._validation import schema_problems

__all__ = [
    "ExternalTool",
    "FunctionTool",
    "JsonType",
    "ToolBox",
    "ToolError",
    "ToolLike",
    "ToolSearch",
    "as_given",
    "checked_arguments",
    "copied",
    "failure_of",
    "json_type",
    "linear_searcher",
    "raise_tool_exceptions",
    "schema_problems",
    "to_json_value",
    "to_outcome",
    "tool",
]
