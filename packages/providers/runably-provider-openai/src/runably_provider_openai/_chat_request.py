"""The body of a Chat Completions request. It holds no field that was not asked for or needed."""

from runably_llm import Endpoint, LlmRequest, Quirk
from runably_llm_http import encode_json, json_body, safe_tool_name
from runably_models import JsonObject, ModelSettings, ToolSpec
from runably_provider_openai._chat_messages import MessageEncoder


def request_body(endpoint: Endpoint, request: LlmRequest) -> bytes:
    quirks, settings = endpoint.provider.quirks, request.settings
    forced = bool(request.tools) and settings.tool_choice == "required"
    limit = "max_completion_tokens" if Quirk.MAX_COMPLETION_TOKENS in quirks else "max_tokens"
    fields: JsonObject = {
        "model": endpoint.model,
        "stream": True,
        "stream_options": {"include_usage": True},
        limit: settings.max_output_tokens,
        "temperature": settings.temperature,
        **_reasoning(settings, quirks, forced=forced),
    }
    if request.tools:
        fields["tools"] = [_tool(spec) for spec in request.tools]
        fields["tool_choice"] = settings.tool_choice
        if Quirk.TOOL_STREAM in quirks:
            fields["tool_stream"] = True
    if Quirk.PROMPT_CACHE_KEY in quirks and request.messages:
        fields["prompt_cache_key"] = request.messages[0].id  # The same for as long as the prefix.
    fields = {name: value for name, value in fields.items() if value is not None} | settings.extra

    prompt = request.system.text
    system = encode_json({"role": "system", "content": prompt}) if prompt else b""
    encoder = MessageEncoder(endpoint.provider, endpoint.model)
    history = request.cache.encode(encoder, request.messages, encoder.encode)
    return json_body(fields, "messages", (system, *history))


def _reasoning(settings: ModelSettings, quirks: frozenset[Quirk], *, forced: bool) -> JsonObject:
    effort = settings.reasoning_effort
    if forced and Quirk.NO_FORCED_TOOL_WHILE_THINKING in quirks:
        effort = "none"
    if effort is None:
        return {}
    on = effort != "none"
    if Quirk.THINKING_SWITCH in quirks:
        switch = {"thinking": {"type": "enabled" if on else "disabled"}}
    elif Quirk.REASONING_SWITCH in quirks:
        switch = {"reasoning": {"enabled": on}}
    else:
        return {"reasoning_effort": effort}
    return {**switch, "reasoning_effort": effort if on else None}


def _tool(spec: ToolSpec) -> JsonObject:
    function: JsonObject = {
        "name": safe_tool_name(spec.name),
        "description": spec.description,
        # OpenAI refuses an object schema that has no `properties`.
        "parameters": {"type": "object", "properties": {}, **spec.parameters},
    }
    return {"type": "function", "function": function}
