"""Tools whose schemas a provider refuses, sent in a form that any provider takes."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from runably_llm_http._json import encode_json
from runably_models import JsonObject, ToolSpec, lazy_regex

_INDEX = lazy_regex(r"(?:function.?declarations|tools)[.\[](\d+)")


def pointed_at(said: str, tools: Sequence[ToolSpec]) -> set[str]:
    """The tools that a refusal gives by name or by place."""
    places = [int(number) for number in _INDEX.findall(said)[-1:]]
    words = set(re.findall(r"""['"`]([\w-]+)['"`]""", said))
    return {t.name for at, t in enumerate(tools) if at in places or t.name.lower() in words}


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
