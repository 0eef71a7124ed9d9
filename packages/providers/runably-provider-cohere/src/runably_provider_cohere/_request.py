"""All of a request but its messages. A setting that the model would refuse gives way."""

import re

from runably_llm import Ability, Endpoint, LlmRequest
from runably_llm_http import encode_json
from runably_models import JsonObject, ToolSpec
from runably_provider_cohere._names import tool_name
from runably_provider_cohere._output_schema import response_format

_BUDGETS = {"minimal": 512, "low": 2048, "medium": 8192, "high": 16_384}  # "max" has none.
_CHOICES = {"none": "NONE", "required": "REQUIRED"}
# The catalog says nothing of the first two, and may be absent.
_TAKES_NO_TOOL_CHOICE = re.compile(r"aya|command(-light|-nightly|-r(?!7b)|$)")
_TAKES_A_SCHEMA = re.compile(r"command-(a-(03|plus|reasoning)|r(-|$))")
_NEVER_THINKS = re.compile(r"aya|command(-light|-r|-a-(03|translate|vision)|$)")


def request_fields(endpoint: Endpoint, request: LlmRequest) -> JsonObject:
    settings, name = request.settings, endpoint.model.lower()
    tools, choice = request.tools, _CHOICES.get(settings.tool_choice or "auto")
    if choice and _TAKES_NO_TOOL_CHOICE.search(name):
        tools, choice = () if choice == "NONE" else tools, None
    fields: JsonObject = {
        "model": endpoint.wire_model,
        "stream": True,
        "max_tokens": settings.max_output_tokens,
        "temperature": settings.temperature,
        "thinking": _thinking(endpoint, request),
    }
    if tools:
        fields |= {"tools": [*map(_tool, tools)], "tool_choice": choice}
    elif request.output_schema and not settings.extra.keys() & {"documents", "tools"}:
        abilities = (endpoint.info and endpoint.info.abilities) or ()
        if Ability.STRUCTURED_OUTPUT in abilities or _TAKES_A_SCHEMA.search(name):
            fields["response_format"] = response_format(encode_json(request.output_schema))
    return {key: value for key, value in fields.items() if value is not None} | settings.extra


def _thinking(endpoint: Endpoint, request: LlmRequest) -> JsonObject | None:
    effort, info = request.settings.reasoning_effort, endpoint.info
    if effort is None or not _thinks(endpoint):
        return None
    if effort not in _BUDGETS:
        return {"type": "disabled" if effort == "none" else "enabled"}
    # A budget above the output limit is refused, and the answer needs room too.
    limits = (request.settings.max_output_tokens, info and info.output_limit)
    budget = min([_BUDGETS[effort], *(limit * 3 // 4 for limit in limits if limit)])
    return {"type": "enabled", "token_budget": max(budget, 1)}


def _thinks(endpoint: Endpoint) -> bool:
    if endpoint.info and endpoint.info.abilities is not None:
        return Ability.REASONING in endpoint.info.abilities
    return not _NEVER_THINKS.search(endpoint.model.lower())


def _tool(spec: ToolSpec) -> JsonObject:
    """Without `strict_tools`, a schema is only shown to the model, so it needs no adapting."""
    parameters: JsonObject = {"type": "object", "properties": {}, **spec.parameters}
    name, description = tool_name(spec.name), spec.description
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }
