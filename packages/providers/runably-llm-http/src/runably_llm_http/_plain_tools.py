"""Tools whose schemas a provider refuses, sent in a form that any provider takes."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from runably_llm_http._json import encode_json
from runably_models import JsonObject, ToolSpec

_INDEX = re.compile(r"(?:function.?declarations|tools)[.\[](\d+)")


def suspects(said: str, tools: Sequence[ToolSpec]) -> Iterator[frozenset[str]]:
    """Those that the refusal points at, then all, since it may be the host's own."""
    places = [int(number) for number in _INDEX.findall(said)[-1:]]
    words = set(re.findall(r"""['"`]([\w-]+)['"`]""", said))
    yield frozenset(t.name for at, t in enumerate(tools) if at in places or t.name.lower() in words)
    yield frozenset(tool.name for tool in tools)


def is_a_servers(name: str) -> bool:
    return name.startswith("mcp__")


def plain(tool: ToolSpec) -> ToolSpec:
    """The model reads the whole schema in the description, and the loop still checks each call.

    A value that is not a scalar goes as text, since the check takes JSON in quotes.
    """
    properties: JsonObject = tool.parameters.get("properties", {})
    whole = encode_json(tool.parameters).decode()
    return replace(
        tool,
        description=f"{tool.description}\n\nIts arguments must fit this JSON Schema: {whole}",
        parameters={
            "type": "object",
            "properties": {name: {"type": _scalar(own)} for name, own in properties.items()},
        },
    )


def _scalar(schema: JsonObject | bool) -> str:
    match schema:
        case {"type": "integer" | "number" | "boolean" as kind}:
            return kind
        case _:
            return "string"
