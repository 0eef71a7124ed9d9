"""The prompts that a server offers to people."""

from collections.abc import Mapping

from msgspec import Struct

from runably_models import JsonObject, clean_text
from runably_tools_mcp._caller import Caller
from runably_tools_mcp._errors import McpError
from runably_tools_mcp._listing import RemoteTool
from runably_tools_mcp._server import Server


class McpPrompt(Struct, frozen=True):
    """A message that a server writes from a few named texts. `McpToolset.fill` gets it."""

    server: str
    name: str
    description: str
    arguments: tuple[str, ...]
    required: tuple[str, ...]


async def list_prompts(server: Server) -> list[McpPrompt]:
    """A server that is down has none, and `status` says why."""
    try:
        listed = await server.request(RemoteTool("", "", {}, "prompts/list"), {}, _nobody())
    except McpError:
        return []
    return [
        McpPrompt(
            server.name,
            each["name"],
            clean_text(each.get("description", "")),
            tuple(argument["name"] for argument in arguments),
            tuple(argument["name"] for argument in arguments if argument.get("required")),
        )
        for each in listed["prompts"]
        for arguments in [each.get("arguments", ())]
    ]


async def fill_prompt(server: Server, name: str, arguments: Mapping[str, str]) -> str:
    got = await server.request(RemoteTool(name, "", {}, "prompts/get"), {**arguments}, _nobody())
    return clean_text("\n\n".join(_text(each["content"]) for each in got["messages"]))


def _text(block: JsonObject) -> str:
    match block:
        case {"text": str(text)} | {"resource": {"text": str(text)}} | {"uri": str(text)}:
            return text
        case _:
            raise McpError(f"The prompt holds content of type {block['type']!r}, and not text.")


def _nobody() -> Caller:
    async def ask(question: object) -> None:
        return None

    return Caller(ask, lambda text, data=None: None)
