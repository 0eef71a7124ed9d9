"""The output of a run that a final tool ended, in that tool's own type."""

from typing import Any

from msgspec.structs import replace

from runably_models import ErrorInfo, ErrorKind, ExitReason, InvalidInputError, RunResult
from runably_runner._planner import Plan


def with_final(result: RunResult[Any], plan: Plan | None) -> RunResult[Any]:
    """A type that the caller asked for comes first. With neither, it stays plain JSON."""
    if not (plan and result.final_tool) or plan.output:
        return result
    tool = plan.tools.get(result.final_tool)
    try:
        return replace(result, parsed=tool.read_result(result.parsed)) if tool else result
    except InvalidInputError as problem:
        error = ErrorInfo(ErrorKind.INVALID_OUTPUT, f"The answer has the wrong shape. {problem}.")
        return replace(result, exit=ExitReason.ERROR, error=error)
