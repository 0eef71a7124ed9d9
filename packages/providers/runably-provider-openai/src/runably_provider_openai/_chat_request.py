"""The body of a Chat Completions request. It holds no field that was not asked for or needed."""

import re

from runably_llm import Ability, Endpoint, LlmRequest, Quirk
from runably_llm_http import REPEATED_ROLES, SYSTEM_ROLE, Turns, encode_json, json_body
from runably_models import JsonObject, ModelSettings
from runably_provider_openai._chat_messages import MESSAGE_FIELDS, MessageEncoder, bridged
from runably_provider_openai._requests import (
    GO_ON,
    NOTED,
    cache_key,
    function,
    may_have,
    output_format,
    without_none,
)

# Given a schema, other models are refused tools, or are held to it so that they cannot call one.
_SCHEMA_WITH_TOOLS = re.compile(r"(?i)\b(gpt-\d|o\d|grok-([4-9]|\d\d))")


def request_body(endpoint: Endpoint, request: LlmRequest) -> bytes:
    setup, quirks = (endpoint, request.setup), endpoint.provider.quirks
    fields = request.cache.reuse(_fields, setup, lambda: _fields(endpoint, request))
    body = json_body(fields, "messages", _messages(endpoint, request))
    alternates = Quirk.NINE_CHARACTER_IDS in quirks or REPEATED_ROLES in request.refused
    return bridged(body) if alternates else body


def _fields(endpoint: Endpoint, request: LlmRequest) -> JsonObject:
    quirks, settings = endpoint.provider.quirks, request.settings
    forced = bool(request.tools) and settings.tool_choice == "required"
    limit = _limit_name(quirks, request.refused)
    fields: JsonObject = {
        "model": endpoint.wire_model,
        "stream": True,
        "stream_options": None if Quirk.NO_STREAM_OPTIONS in quirks else {"include_usage": True},
        limit: settings.max_output_tokens,
        "prompt_cache_key": cache_key(endpoint, request),
    }
    if Quirk.OPENROUTER in quirks and request.messages:
        fields["session_id"] = request.messages[0].id  # It keeps a conversation on one route.
        fields["cache_control"] = {"type": "ephemeral"} if "claude" in endpoint.model else None
    if may_have(endpoint, Ability.TEMPERATURE):
        fields["temperature"] = settings.temperature
    if may_have(endpoint, Ability.REASONING):
        fields |= _reasoning(settings, quirks, forced=forced)
    if request.tools:
        fields["tools"] = [{"type": "function", "function": function(s)} for s in request.tools]
        fields["tool_choice"] = settings.tool_choice
        if Quirk.TOOL_STREAM in quirks:
            fields["tool_stream"] = True
    for tool in request.provider_tools:
        only = {"parameters": {"allowed_domains": tool.allowed_domains}}
        offered = {"type": f"openrouter:{tool.name}", **(only if tool.allowed_domains else {})}
        fields["tools"] = [*fields.get("tools", ()), offered]
        fields["tool_choice"] = settings.tool_choice
    shape = output_format(endpoint, request)
    if shape and (not request.tools or _SCHEMA_WITH_TOOLS.search(endpoint.model)):
        fields["response_format"] = {"type": "json_schema", "json_schema": shape}
    ours = {name: value for name, value in fields.items() if name not in request.refused}
    return without_none(ours) | settings.extra


def _messages(endpoint: Endpoint, request: LlmRequest) -> list[bytes]:
    refused, prompt = request.refused, request.system.text
    encoder = MessageEncoder(endpoint.provider, endpoint.model, refused & MESSAGE_FIELDS)
    history = request.cache.encode(encoder, request.messages, encoder.encode)
    if REPEATED_ROLES in refused:
        turns = request.cache.writer((Turns, encoder), lambda: Turns(GO_ON, NOTED))
        history = turns.alternating(request.messages, history)
    if not prompt:
        return [*history]
    if SYSTEM_ROLE in refused:
        return [encode_json({"role": "user", "content": prompt}), NOTED, *history]
    return [encode_json({"role": "system", "content": prompt}), *history]


def _limit_name(quirks: frozenset[Quirk], refused: frozenset[str]) -> str:
    names = ("max_tokens", "max_completion_tokens")
    usual, other = reversed(names) if Quirk.MAX_COMPLETION_TOKENS in quirks else names
    return other if usual in refused else usual


def _reasoning(settings: ModelSettings, quirks: frozenset[Quirk], *, forced: bool) -> JsonObject:
    effort = settings.reasoning_effort
    if forced and Quirk.NO_FORCED_TOOL_WHILE_THINKING in quirks:
        effort = "none"
    if effort is None:
        return {}
    on = effort != "none"
    if Quirk.OPENROUTER in quirks:
        return {"reasoning": {"effort": effort}}
    if Quirk.THINKING_SWITCH in quirks:
        switch = {"thinking": {"type": "enabled" if on else "disabled"}}
    elif Quirk.REASONING_SWITCH in quirks:
        switch = {"reasoning": {"enabled": on}}
    else:
        return {"reasoning_effort": effort}
    return {**switch, "reasoning_effort": effort if on else None}
