"""The body of a Responses request."""

import re
from typing import Any, cast

from runably_llm import Ability, Endpoint, LlmRequest, Quirk
from runably_llm_http import REPEATED_ROLES, Turns, encode_json, json_body
from runably_models import JsonObject
from runably_provider_openai._requests import (
    GO_ON,
    NOTED,
    cache_key,
    function,
    may_have,
    output_format,
    without_none,
)
from runably_provider_openai._responses_input import NAMESPACE, InputEncoder
from runably_provider_openai._responses_tools import INCLUDED, definition

_SUBSCRIPTIONS = frozenset({Quirk.CHATGPT_PLAN, Quirk.CODEX_BACKEND})
_BEFORE_REASONING = re.compile(r"(ft:)?(chat)?gpt-[34]")
_GPT = re.compile(r"gpt-(\d)(?:\.(\d+))?\b")
_PLAIN_INSTRUCTIONS = "You are a helpful assistant."


def request_body(endpoint: Endpoint, request: LlmRequest) -> bytes:
    setup = endpoint, request.setup
    fields, system = request.cache.reuse(_head, setup, lambda: _head(endpoint, request))
    encoder = InputEncoder(endpoint.provider, endpoint.model)
    history = request.cache.encode(encoder, request.messages, encoder.encode)
    if REPEATED_ROLES in request.refused:
        turns = request.cache.writer((Turns, encoder), lambda: Turns(GO_ON, NOTED))
        history = turns.alternating(request.messages, history)
    return json_body(fields, "input", (system, *history))


def _head(endpoint: Endpoint, request: LlmRequest) -> tuple[JsonObject, bytes]:
    """The fields, and the item that holds the system prompt, if one does."""
    quirks, settings = endpoint.provider.quirks, request.settings
    fields: JsonObject = {
        "model": endpoint.wire_model,
        "stream": True,
        "store": False,
        "prompt_cache_key": cache_key(endpoint, request),
    }
    system = b""
    if request.system.text and _leads_the_input(endpoint):
        system = encode_json(
            {"type": "message", "role": "developer", "content": request.system.text}
        )
    elif request.system.text or Quirk.CODEX_BACKEND in quirks:  # Codex needs some.
        fields["instructions"] = request.system.text or _PLAIN_INSTRUCTIONS
    if quirks.isdisjoint(_SUBSCRIPTIONS):
        fields["max_output_tokens"] = settings.max_output_tokens
        if may_have(endpoint, Ability.TEMPERATURE):
            fields["temperature"] = settings.temperature
    if may_have(endpoint, Ability.REASONING) and not _BEFORE_REASONING.match(endpoint.model):
        fields["include"] = ["reasoning.encrypted_content"]
        # OpenAI refuses summaries to an organisation that is not verified, so they are no default.
        if effort := settings.reasoning_effort:
            summary = None if effort == "none" or "summary" in request.refused else "auto"
            fields["reasoning"] = without_none({"effort": effort, "summary": summary})
    if request.tools:
        fields["tools"] = _tools(request, grouped=Quirk.CHATGPT_PLAN in quirks)
        fields["tool_choice"] = settings.tool_choice
    for tool in request.provider_tools:
        fields["tools"] = [*fields.get("tools", ()), definition(tool)]
        fields["include"] = [*fields.get("include", ()), INCLUDED[tool.name]]
        fields["tool_choice"] = settings.tool_choice
    if shape := output_format(endpoint, request):
        fields["text"] = {"format": {"type": "json_schema", **shape}}
    fields = {name: value for name, value in fields.items() if name not in request.refused}
    fields |= {name: _merged(fields.get(name), extra) for name, extra in settings.extra.items()}
    return without_none(fields), system


def _leads_the_input(endpoint: Endpoint) -> bool:
    """From GPT-6.2 on, `instructions` come after the input, where no cache holds them."""
    version = _GPT.search(endpoint.model)
    late = version and (int(version[1]), int(version[2] or 0)) >= (6, 2)
    return bool(late) and endpoint.provider.quirks.isdisjoint(_SUBSCRIPTIONS)


def _tools(request: LlmRequest, *, grouped: bool) -> list[JsonObject]:
    # Unless told otherwise, OpenAI turns `strict` on, and makes every argument a required one.
    tools = [{"type": "function", **function(spec), "strict": False} for spec in request.tools]
    if not grouped:
        return tools
    about = "The tools of the application that you run in."
    return [{"type": "namespace", "name": NAMESPACE, "description": about, "tools": tools}]


def _merged(ours: Any, extra: Any) -> Any:
    """So that adding a server-side tool, or `text.verbosity`, removes nothing that a run needs."""
    match ours, extra:
        case dict(), dict():
            return without_none({**ours, **extra})
        case list(), list():
            return [*ours, *(each for each in cast("list[Any]", extra) if each not in ours)]
        case _:
            return extra
