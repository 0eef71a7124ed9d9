"""Every provider's words for why a reply ended."""

from runably_models import ErrorKind, FinishReason

_WORDS = {
    FinishReason.STOP: "complete completed end_turn eos eos_token stop stop_sequence",
    FinishReason.TOOL_CALLS: "tool_call tool_calls tool_use",
    FinishReason.LENGTH: (
        "length max_output_tokens max_tokens model_context_window_exceeded model_length"
    ),
    FinishReason.CONTENT_FILTER: (
        "blocklist content_filter image_safety model_armor prohibited_content recitation refusal "
        "content_filtered guardrail_intervened safety sensitive spii"
    ),
    FinishReason.PAUSE: "pause_turn",
}
_REASONS = {word: reason for reason, words in _WORDS.items() for word in words.split()}
_FAULT_WORDS = {
    ErrorKind.BAD_GENERATION: (
        "malformed_function_call malformed_model_output malformed_response malformed_tool_use "
        "malformed_tool_call schema_enforcement_failed unexpected_tool_call"
    ),
    ErrorKind.SERVER: (
        "abort aborted engine_overloaded error insufficient_system_resource internal_error "
        "network_error overloaded server_error timeout upstream_error"
    ),
}
_FAULTS = {word: kind for kind, words in _FAULT_WORDS.items() for word in words.split()}


def finish_reason(word: str, *, called: bool = False, refused: bool = False) -> FinishReason:
    """What `word` means. Some providers say "stop" after a tool call or a refusal too."""
    reason = _REASONS.get(word.lower(), FinishReason.OTHER)
    if reason is FinishReason.STOP and called:
        return FinishReason.TOOL_CALLS
    if reason is FinishReason.STOP and refused:
        return FinishReason.CONTENT_FILTER
    return reason


def finish_fault(word: str) -> ErrorKind | None:
    """The passing fault that `word` reports, if any, for `Completed.fault`."""
    return _FAULTS.get(word.lower())
