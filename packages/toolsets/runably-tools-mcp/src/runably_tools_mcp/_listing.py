"""What a server has to offer."""

from typing import Literal

from msgspec import Struct

from runably_models import JsonObject


class RemoteTool(Struct, frozen=True):
    name: str
    description: str
    schema: JsonObject
    method: Literal[
        "tools/call", "resources/list", "resources/read", "prompts/list", "prompts/get"
    ] = "tools/call"


class Listing(Struct, frozen=True):
    tools: tuple[RemoteTool, ...]
    problems: tuple[str, ...]
    instructions: str
