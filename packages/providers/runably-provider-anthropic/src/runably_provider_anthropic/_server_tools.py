"""The tools that Anthropic runs: how each is offered, and how its work reads."""

from runably_llm_http import lines, object_in, objects_in, sources_in, whole_text
from runably_models import JsonObject, ProviderCall, ProviderResult, ProviderToolSpec, StreamEvent

# Later versions filter what they find with code, which older models refuse and which cites nothing.
_VERSIONS = {"web_search": "20250305", "web_fetch": "20250910", "code_execution": "20250825"}


def definition(tool: ProviderToolSpec) -> JsonObject:
    offered: JsonObject = {"type": f"{tool.name}_{_VERSIONS[tool.name]}", "name": tool.name}
    return offered | ({"allowed_domains": tool.allowed_domains} if tool.allowed_domains else {})


def shown(block: JsonObject) -> list[StreamEvent]:
    """A server tool's call or result, for people. A page that was fetched is a source."""
    if block["type"].endswith("_tool_use"):
        call_id, name = (whole_text(str(block.get(key))) for key in ("id", "name"))
        tool = "code_execution" if name.endswith("code_execution") else name
        return [ProviderCall(call_id, tool, object_in(block.get("input")))]
    content = object_in(block.get("content"))
    found = (each.get("url") or each.get("text") for each in objects_in(block.get("content")))
    told = map(content.get, ("error_code", "url", "stdout", "stderr", "text", "content"))
    failed = bool(block.get("is_error") or content.get("error_code") or content.get("return_code"))
    result = ProviderResult(whole_text(str(block.get("tool_use_id"))), lines(*found, *told), failed)
    page = {"url": content.get("url"), "title": object_in(content.get("content")).get("title")}
    return [result, *sources_in([page])]
