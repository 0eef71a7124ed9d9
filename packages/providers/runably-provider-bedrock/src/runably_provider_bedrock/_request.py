"""The body of a Converse request.

An object in the host's `extra` is added to ours of the same name, and any other field replaces
ours. Its `cache_control` and `thinking` mean what they do in Messages.
"""

from typing import cast

from runably_llm import Ability, LlmRequest
from runably_llm_http import SYSTEM_ROLE, encode_json, json_body, safe_tool_name
from runably_models import JsonObject, ModelSettings, ToolSpec
from runably_provider_anthropic import claude
from runably_provider_bedrock._history import History, Written, with_cache_points
from runably_provider_bedrock._model import Model

_MOST_OUTPUT = 32_000  # Bedrock counts the limit against the account's rate, used or not.
_THREE_EFFORTS = {"minimal": "low", "xhigh": "high", "max": "high"}
_AS_IN_MESSAGES = ("cache_control", "thinking")


class RequestWriter:
    """Writes one conversation's requests to one model. It works out again only what has changed."""

    _model: Model
    _history: History
    _fields: JsonObject
    _cache_point: JsonObject | None

    def __init__(self, rules: claude.Model, base_url: str) -> None:
        self._rules = rules
        self._base_url = base_url
        self._setup: object = None

    def body(self, request: LlmRequest) -> bytes:
        written = self.written(request)
        model, settings, point = self._model, request.settings, self._cache_point
        if model.claude.is_claude:
            varying = _for_claude(self._base_url, model, request, written)
        else:
            varying = _for_others(model, settings)
        extra = {name: v for name, v in settings.extra.items() if name not in _AS_IN_MESSAGES}
        messages = (
            with_cache_points(written, point) if point and model.caches_history else written.pieces
        )
        return json_body(_merged(_merged(self._fields, varying), extra), "messages", messages)

    def written(self, request: LlmRequest) -> Written:
        setup = request.system, tuple(request.tools), request.settings, request.refused
        if setup != self._setup:
            self._set_up(request)
            self._setup = setup
        return self._history.encode(request.messages)

    def _set_up(self, request: LlmRequest) -> None:
        settings, prompt = request.settings, request.system.text
        # Converse has no way to say "none", and refuses calls in history when no tool is offered.
        calls_tools = bool(request.tools) and settings.tool_choice != "none"
        self._model = model = Model(self._rules, calls_tools)
        system: list[JsonObject] = [{"text": prompt}] if prompt.strip() else []
        tools = [*map(_tool, request.tools)] if calls_tools else []
        opening, system = (system, []) if SYSTEM_ROLE in request.refused else ([], system)
        self._history = History(model, encode_json([system, tools]), opening)
        self._cache_point = point = _cache_point(settings, request.refused)
        if system and point and (model.caches_history or model.is_of("nova")):
            system.append(point)
        self._fields = {"system": system or None, "toolConfig": {"tools": tools or None}}


def _tool(spec: ToolSpec) -> JsonObject:
    described = {"description": spec.description} if spec.description else {}
    schema = {"json": claude.input_schema(spec.parameters)}
    return {"toolSpec": {"name": safe_tool_name(spec.name), **described, "inputSchema": schema}}


def _cache_point(settings: ModelSettings, refused: frozenset[str]) -> JsonObject | None:
    match settings.extra.get("cache_control", None if "cache_control" in refused else {}):
        case None:
            return None
        case {"ttl": str(ttl)}:
            return {"cachePoint": {"type": "default", "ttl": ttl}}
        case _:
            return {"cachePoint": {"type": "default"}}


def _for_claude(base_url: str, model: Model, request: LlmRequest, written: Written) -> JsonObject:
    rules, settings = model.claude, request.settings
    fields = claude.generation(
        rules,
        settings,
        claude.max_tokens(rules, settings, written.size),
        has_tools=model.calls_tools,
        may_use_budget=written.turn_began_with_thinking,
    )
    thinking, effort = fields["thinking"], claude.effort(rules, settings)
    govcloud = "us-gov" in f"{base_url} {rules.name}"
    if thinking and (govcloud or "display" in request.refused):
        thinking = {name: value for name, value in thinking.items() if name != "display"}
    wanted = request.output_schema if rules.version >= (4, 5) else None
    schema = wanted and claude.enforceable(wanted)
    shape = {"jsonSchema": {"name": "answer", "schema": encode_json(schema).decode()}}
    return {
        "inferenceConfig": {
            "maxTokens": fields["max_tokens"],
            "temperature": fields["temperature"],
        },
        "toolConfig": {
            "toolChoice": {"any": {}} if fields["tool_choice"] == {"type": "any"} else None
        },
        "additionalModelRequestFields": {
            "thinking": thinking,
            "output_config": effort and {"effort": effort},
        },
        "outputConfig": {
            "textFormat": {"type": "json_schema", "structure": shape} if schema else None
        },
    }


def _for_others(model: Model, settings: ModelSettings) -> JsonObject:
    facts, limit, temperature = model.claude, settings.max_output_tokens, settings.temperature
    if limit is None and facts.output_limit:  # Bedrock's own default is as low as 512.
        limit = min(facts.output_limit, _MOST_OUTPUT, (facts.context_limit or 2**30) // 4)
    if temperature is not None:
        takes = facts.abilities is None or Ability.TEMPERATURE in facts.abilities
        temperature = min(temperature, 1) if takes else None
    reasoning: JsonObject = {}
    if (asked := settings.reasoning_effort) and asked != "none":
        effort = _THREE_EFFORTS.get(asked, asked)
        if model.is_of("nova-2"):
            reasoning = {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": effort}}
            if effort == "high":  # It then takes neither.
                limit = temperature = None
        elif model.is_of("gpt-oss"):
            reasoning = {"reasoning_effort": effort}
    forced = model.calls_tools and settings.tool_choice == "required"
    return {
        "inferenceConfig": {"maxTokens": limit, "temperature": temperature},
        "toolConfig": {"toolChoice": {"any": {}} if forced else None},
        "additionalModelRequestFields": reasoning,
    }


def _merged(ours: JsonObject, more: JsonObject) -> JsonObject:
    """One level down, and without what is None or empty."""
    fields = ours | more
    for name, value in fields.items():
        if isinstance(value, dict):
            both = cast("JsonObject", (ours.get(name) or {}) | value)
            fields[name] = {key: each for key, each in both.items() if each is not None} or None
    return {name: value for name, value in fields.items() if value is not None}
