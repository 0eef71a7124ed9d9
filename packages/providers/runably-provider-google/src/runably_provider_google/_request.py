"""All of a request but its contents."""

import re
from functools import lru_cache
from typing import Any, cast

import msgspec
from msgspec import Raw

from runably_llm import Ability, LlmRequest
from runably_llm_http import encode_json, safe_tool_name
from runably_models import JsonObject
from runably_provider_google._built_in_tools import definition
from runably_provider_google._model import Model
from runably_provider_google._schemas import output_schema, tool_schema
from runably_provider_google._thinking import thinking_config

_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
_SHOW = "includeServerSideToolInvocations"  # Needed for its own tools beside functions.
_SECTIONS = ("generationConfig", "toolConfig")


def request_fields(model: Model, request: LlmRequest) -> JsonObject:
    settings, fields = request.settings, JsonObject()
    if prompt := request.system.text:
        fields["systemInstruction"] = Raw(encode_json({"parts": [{"text": prompt}]}))
    if request.tools:
        specs = [(spec.name, spec.description, spec.parameters) for spec in request.tools]
        fields["tools"] = [_declarations(encode_json(specs))]
        if choice := settings.tool_choice:
            fields["toolConfig"] = {"functionCallingConfig": {"mode": _MODES[choice]}}
    for tool in request.provider_tools:
        fields["tools"] = [*fields.get("tools", ()), definition(tool)]
    if config := _generation_config(model, request):
        fields["generationConfig"] = config
    if settings.extra:
        _add_extra(fields, msgspec.json.decode(encode_json(settings.extra)))
    mixed = request.tools and len(fields["tools"] or ()) > 1
    if (
        mixed
        and model.is_gemini(since=(3, 0))
        and not model.on_vertex
        and _SHOW not in request.refused
    ):
        fields["toolConfig"] = {_SHOW: True} | (fields.get("toolConfig") or {})
    return fields


def _generation_config(model: Model, request: LlmRequest) -> JsonObject:
    settings = request.settings
    limit = settings.max_output_tokens
    config: JsonObject = {
        "maxOutputTokens": limit and min(limit, model.output_limit or limit),
        "temperature": settings.temperature if model.can(Ability.TEMPERATURE) else None,
        "thinkingConfig": thinking_config(
            model, settings, "includeThoughts" not in request.refused
        ),
    }
    if request.output_schema and _takes_output_schema(model, request):
        config |= _json_output(encode_json(request.output_schema))
    return {name: value for name, value in config.items() if value is not None}


def _takes_output_schema(model: Model, request: LlmRequest) -> bool:
    if request.tools and request.settings.tool_choice == "required":
        return False
    has_tools = request.tools or request.provider_tools or "tools" in request.settings.extra
    oldest = (3, 0) if has_tools else (2, 5)
    return model.is_gemini(since=oldest) and model.can(Ability.STRUCTURED_OUTPUT)


# Schemas seldom change and are slow to adapt, so these two remember them by their JSON.
@lru_cache(maxsize=32)
def _declarations(specs: bytes) -> Raw:
    declarations = [
        {
            "name": safe_tool_name(name),
            "description": description,
            "parametersJsonSchema": tool_schema(parameters),
        }
        for name, description, parameters in msgspec.json.decode(specs)
    ]
    return Raw(encode_json({"functionDeclarations": declarations}))


@lru_cache(maxsize=32)
def _json_output(schema: bytes) -> JsonObject:
    if adapted := output_schema(msgspec.json.decode(schema)):
        return {"responseMimeType": "application/json", "responseJsonSchema": adapted}
    return {}


def _add_extra(fields: JsonObject, extra: JsonObject) -> None:
    """Gemini nests its settings, so one more setting or tool must not push out all the others."""
    for name, value in _camel_cased(extra).items():
        if name == "tools" and isinstance(value, list):
            fields[name] = [*fields.get(name, ()), *cast("list[Any]", value)]
        elif name in _SECTIONS and isinstance(value, dict):
            fields[name] = fields.get(name, {}) | _camel_cased(cast("JsonObject", value))
        else:
            fields[name] = value


def _camel_cased(fields: JsonObject) -> JsonObject:
    """Gemini reads "top_p" as "topP", so a field must not be there under both names."""
    return {re.sub(r"_(\w)", lambda m: m[1].upper(), name): each for name, each in fields.items()}
