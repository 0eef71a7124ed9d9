"""Runably's values under the names of the GenAI semantic conventions, version 0.1.0."""

import re
from typing import TypeAlias

from runably_models import (
    AbortReason,
    Answer,
    ErrorInfo,
    ErrorPart,
    ExitReason,
    FinishReason,
    Message,
    RunResult,
    ToolAborted,
    ToolFailure,
    ToolResult,
    ToolSuccess,
    Usage,
    Wait,
)

Attributes: TypeAlias = dict[str, str | bool | int | float | tuple[str, ...]]

OPERATION = "gen_ai.operation.name"

_PROVIDERS = {"google": "gcp.gemini", "xai": "x_ai"}
_FINISH_REASONS = {FinishReason.TOOL_CALLS: "tool_call", FinishReason.BROKEN_OFF: "error"}
_DELIBERATE_EXITS = (
    ExitReason.COMPLETED,
    ExitReason.WAITING_FOR_INPUT,
    ExitReason.INTERRUPTED,
    ExitReason.BLOCKED,
)
_DELIBERATE_ABORTS = (AbortReason.DENIED, AbortReason.NEVER_STARTED, AbortReason.INTERRUPTED)


def model_attributes(model: str | None) -> Attributes:
    """`model` is "provider/model", or None for a client that the host passed in."""
    if model is None:
        return {"gen_ai.provider.name": "unknown"}
    provider, _, name = model.partition("/")
    return {
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": name,
    }


def tool_name(written: str) -> str | None:
    """None unless it looks like a name: a confused model writes its arguments there too."""
    return written if re.fullmatch(r"[\w.-]{1,128}", written) else None


def token_counts(usage: Usage) -> dict[str, int]:
    """By the last part of the name, which attributes and counters share."""
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read.input_tokens": usage.cache_read_tokens,
        "cache_write.input_tokens": usage.cache_write_tokens,
        "reasoning.output_tokens": usage.reasoning_tokens,
    }


def usage_attributes(usage: Usage) -> Attributes:
    return {f"gen_ai.usage.{name}": count for name, count in token_counts(usage).items()}


def wait_attributes(wait: Wait) -> Attributes:
    details: Attributes = {
        "runably.wait.id": wait.id,
        "runably.wait.kind": wait.kind,
        "gen_ai.tool.name": wait.tool,
    }
    return details if wait.until is None else details | {"runably.wait.until": float(wait.until)}


def answer_attributes(answer: Answer) -> Attributes:
    """Who answered is left out, since that names a person."""
    return {
        "runably.wait.id": answer.wait,
        "runably.answer.verdict": answer.verdict.value,
        "runably.answer.by_the_clock": answer.by_the_clock,
    }


def finish_reason(reply: Message) -> str:
    finish = reply.finish or FinishReason.BROKEN_OFF
    if finish is FinishReason.BROKEN_OFF and not reply_error(reply):
        return "cancelled"
    return _FINISH_REASONS.get(finish, finish.value)


def reply_error(reply: Message) -> ErrorInfo | None:
    return next((part.error for part in reply.parts if isinstance(part, ErrorPart)), None)


def run_error_type(result: RunResult[object]) -> str | None:
    if result.exit in _DELIBERATE_EXITS:
        return None
    return (result.error.kind if result.error else result.exit).value


def call_outcome(result: ToolResult) -> tuple[str, str | None]:
    """How a call ended, and its `error.type` if that was a fault."""
    match result:
        case ToolSuccess():
            return "success", None
        case ToolFailure():
            return "error", "tool_error"
        case ToolAborted(reason=reason):
            return reason.value, None if reason in _DELIBERATE_ABORTS else reason.value
