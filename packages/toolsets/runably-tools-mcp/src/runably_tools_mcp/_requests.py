"""The requests that are made of a server."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from mcp import Client, MCPError
from mcp.shared.dispatcher import ProgressFnT
from mcp.types import METHOD_NOT_FOUND, PaginatedResult
from pydantic import BaseModel

from runably_models import JsonObject, clean_text
from runably_tools_mcp._listing import Listing, RemoteTool

Page = TypeVar("Page", bound=PaginatedResult)
Item = TypeVar("Item")

_MAX_PAGES = 1000
_MAX_ITEMS = 10_000
_MAX_DESCRIPTION = 4000
_MAX_PROBLEMS = 5
_RESOURCE_TOOLS = (
    RemoteTool(
        "list_resources",
        "List the resources that this MCP server holds, and the templates of their URIs.",
        {"type": "object", "properties": {}, "additionalProperties": False},
        "resources/list",
    ),
    RemoteTool(
        "read_resource",
        "Read one of this MCP server's resources.",
        {
            "type": "object",
            "properties": {"uri": {"type": "string"}},
            "required": ["uri"],
            "additionalProperties": False,
        },
        "resources/read",
    ),
)


async def list_tools(client: Client, problems: list[str]) -> Listing:
    """Sorted, since a server that shuffles its tools must not cost the provider's cache."""
    abilities = client.server_capabilities
    tools = {tool.name: tool for tool in _RESOURCE_TOOLS if abilities.resources}
    if abilities.tools:
        listed, whole = await _all(client.list_tools, lambda page: page.tools)
        for tool in listed:
            tools[tool.name] = RemoteTool(tool.name, _short(tool.description), tool.input_schema)
        if not whole:
            problems.insert(0, f"Its list of tools does not end. It is cut after {len(listed):,}.")
    if len(problems) > _MAX_PROBLEMS:
        problems[_MAX_PROBLEMS:] = [f"{len(problems) - _MAX_PROBLEMS} more tools are left out."]
    in_order = tuple(tools[name] for name in sorted(tools))
    return Listing(in_order, tuple(problems), _short(client.instructions).strip())


async def send(
    client: Client, tool: RemoteTool, arguments: JsonObject, progress: ProgressFnT
) -> JsonObject:
    """The answer, in the form of a tool's result."""
    match tool.method:
        case "tools/call":
            return _plain(await client.call_tool(tool.name, arguments, progress_callback=progress))
        case "resources/read":
            contents = _plain(await client.read_resource(arguments["uri"]))["contents"]
            return {"content": [{"type": "resource", "resource": each} for each in contents]}
        case "resources/list":
            return {"content": await _resources(client)}
        case "prompts/list":
            if not client.server_capabilities.prompts:
                return {"prompts": []}
            prompts, _ = await _all(client.list_prompts, lambda page: page.prompts)
            return {"prompts": [_plain(each) for each in prompts]}
        case "prompts/get":
            return _plain(await client.get_prompt(tool.name, arguments))


async def _resources(client: Client) -> list[JsonObject]:
    found, whole = await _all(client.list_resources, lambda page: page.resources)
    try:
        templates, ended = await _all(
            client.list_resource_templates, lambda page: page.resource_templates
        )
    except MCPError as error:
        if error.code != METHOD_NOT_FOUND:
            raise
        templates, ended = [], True
    blocks = [_plain(each) | {"type": "resource_link"} for each in found]
    blocks += [
        _plain(each) | {"type": "resource_link", "uri": each.uri_template} for each in templates
    ]
    cut = {"type": "text", "text": "[The server's list does not end, so it is cut here.]"}
    return blocks if whole and ended else [*blocks, cut]


async def _all(
    fetch: Callable[..., Awaitable[Page]], items_of: Callable[[Page], list[Item]]
) -> tuple[list[Item], bool]:
    """The items of every page, and whether the pages came to an end."""
    items: list[Item] = []
    cursors: set[str | None] = set()
    cursor = None
    while cursor not in cursors and len(cursors) < _MAX_PAGES and len(items) < _MAX_ITEMS:
        cursors.add(cursor)
        page = await fetch(cursor=cursor)
        items += items_of(page)
        if not (cursor := page.next_cursor):
            return items, True
    return items, False


def _plain(model: BaseModel) -> JsonObject:
    return model.model_dump(by_alias=True, exclude_none=True)


def _short(description: str | None) -> str:
    text = clean_text(description or "")
    return text if len(text) <= _MAX_DESCRIPTION else f"{text[:_MAX_DESCRIPTION]} [cut here]"
