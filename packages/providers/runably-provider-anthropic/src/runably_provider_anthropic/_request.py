"""The body of a Messages request.

The host's `extra` fields replace ours, and one that is None removes ours. But its `tools` and
its `output_config` are added to ours, and its `cache_control` is used for every breakpoint.

Four cache breakpoints are allowed. The one at the top level moves to the last block by itself, so
no message has to change. Those on the tools and the system prompt serve other conversations too.
The fourth marks the end of the last request, when it is too far back for the cache to look.
"""

import msgspec

from runably_llm import LlmRequest
from runably_llm_http import REPEATED_ROLES, encode_json, json_body, safe_tool_name
from runably_models import InvalidInputError, JsonObject
from runably_provider_anthropic._history import History
from runably_provider_anthropic._model import Model
from runably_provider_anthropic._output_schema import enforceable
from runably_provider_anthropic._server_tools import definition
from runably_provider_anthropic._settings import effort, generation, max_tokens
from runably_provider_anthropic._tool_schema import input_schema

_LOOKBACK = 20  # Blocks.


class _Joined(msgspec.Struct):
    """The fields of `extra` that are added to ours."""

    tools: list[JsonObject] | None = None
    output_config: JsonObject | None = None


class RequestWriter:
    """Writes one conversation's requests to one model. It works out again only what has changed."""

    _fields: JsonObject
    _history: History
    _breakpoint: JsonObject | None

    def __init__(self, model: Model) -> None:
        self._model = model
        self._setup: object = None

    def body(self, request: LlmRequest) -> bytes:
        self._set_up(request)
        messages, end = self._history.encode(request.messages)
        if self._breakpoint and end.blocks_since_asked >= _LOOKBACK:
            messages = _with_breakpoint(messages, end.asked_at, self._breakpoint)
        if self._breakpoint and self._model.on_vertex:  # It takes none at the top level.
            messages = _with_breakpoint(messages, len(messages) - 1, self._breakpoint)
        varying = generation(
            self._model,
            request.settings,
            max_tokens(self._model, request.settings, end.size),
            has_tools="tools" in self._fields,
            may_use_budget=end.turn_began_with_thinking,
        )
        ours = "thinking" not in request.settings.extra and varying["thinking"]
        if ours and "display" in request.refused:
            ours.pop("display", None)
        container = None if end.container in request.refused else end.container
        fields = _present({"container": container} | self._fields | varying)
        return json_body(fields, "messages", messages)

    def prefix(self, request: LlmRequest) -> int:
        """The checksum of all that the reply to this request will follow."""
        self._set_up(request)
        return self._history.encode(request.messages)[1].prefix

    def _set_up(self, request: LlmRequest) -> None:
        setup = request.system, tuple(request.tools), request.settings, request.output_schema
        setup += (request.refused, request.provider_tools)
        if setup == self._setup:
            return
        model, extra = self._model, request.settings.extra
        prompt = request.system.text
        system = [{"type": "text", "text": prompt}] if prompt.strip() else []
        joined = _joined(extra)
        given = joined.tools or []
        taken = {tool.get("name") for tool in given}
        given += [definition(tool) for tool in request.provider_tools if tool.name not in taken]
        ours = _tools(model, request, given)
        head = encode_json([extra.get("system", system), given, ours])
        self._history = History(model, head, alternates=REPEATED_ROLES in request.refused)

        usual = None if "cache_control" in request.refused else {"type": "ephemeral"}
        cache_control = extra.get("cache_control", usual)
        placed_by_host = b'"cache_control":' in encode_json([extra.get("system"), given])
        self._breakpoint = None if placed_by_host else cache_control
        for block in ours[-1:] + system if self._breakpoint else ():
            block["cache_control"] = self._breakpoint
        self._fields = _present(
            {
                "model": None if model.on_vertex else model.deployment or model.name,
                "anthropic_version": "vertex-2023-10-16" if model.on_vertex else None,
                "stream": True,
                "system": system or None,
                **extra,
                "cache_control": None if model.on_vertex else cache_control,
                "tools": given + ours or None,
                "output_config": _output_config(model, request, joined.output_config) or None,
            }
        )
        self._setup = setup


def _joined(extra: JsonObject) -> _Joined:
    try:
        return msgspec.convert(extra, _Joined)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"`extra` cannot be sent: {error}. Correct that field.") from None


def _with_breakpoint(messages: list[bytes], at: int, cache_control: JsonObject) -> list[bytes]:
    last_block_open = messages[at].removesuffix(b"}]}")
    marked = b'%b,"cache_control":%b}]}' % (last_block_open, encode_json(cache_control))
    return [*messages[:at], marked, *messages[at + 1 :]]


def _tools(model: Model, request: LlmRequest, given: list[JsonObject]) -> list[JsonObject]:
    """One of the host's definitions, such as Anthropic's own for `bash`, replaces its namesake."""
    taken = {tool.get("name") for tool in given}
    eager = model.streams_arguments and "eager_input_streaming" not in request.refused
    return [
        _present(
            {
                "name": name,
                "description": spec.description or None,
                "input_schema": input_schema(spec.parameters),
                "eager_input_streaming": eager or None,
            }
        )
        for spec in request.tools
        if (name := safe_tool_name(spec.name)) not in taken
    ]


def _output_config(model: Model, request: LlmRequest, given: JsonObject | None) -> JsonObject:
    config: JsonObject = {"effort": effort(model, request.settings)}
    wanted = request.output_schema if model.takes_output_schema else None
    if wanted and (schema := enforceable(wanted)):
        config["format"] = {"type": "json_schema", "schema": schema}
    return _present(config | (given or {}))


def _present(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}
