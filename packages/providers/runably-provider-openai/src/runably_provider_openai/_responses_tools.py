"""The tools that OpenAI runs: how each is offered, and how its work reads."""

from runably_llm_http import lines, object_in, objects_in, whole_text
from runably_models import JsonObject, ProviderCall, ProviderResult, ProviderToolSpec, StreamEvent

REPLAYED = ("web_search_call", "code_interpreter_call")
"""The items that are known to be taken back when nothing is stored."""
INCLUDED = {
    "web_search": "web_search_call.action.sources",
    "code_execution": "code_interpreter_call.outputs",
}
"""What a request must ask for, to be told each tool's result."""


def definition(tool: ProviderToolSpec) -> JsonObject:
    if tool.name == "code_execution":  # It finds its container again in the calls that go back.
        return {"type": "code_interpreter", "container": {"type": "auto"}}
    only = {"filters": {"allowed_domains": tool.allowed_domains}} if tool.allowed_domains else {}
    return {"type": "web_search", **only}


def shown(item: JsonObject) -> list[StreamEvent]:
    """A finished item as a call and its result, for people, if it is one."""
    kind, action = str(item.get("type")), object_in(item.get("action"))
    if not kind.endswith("_call"):
        return []
    call_id = whole_text(str(item.get("id")))
    tool = {"code_interpreter_call": "code_execution"}.get(kind, kind.removesuffix("_call"))
    asked = {key: item[key] for key in ("code", "queries", "name", "arguments") if key in item}
    asked |= {key: value for key, value in action.items() if key != "sources"}
    found = objects_in(action.get("sources") or item.get("outputs") or item.get("results"))
    told = (each.get("logs") or each.get("url") or each.get("filename") for each in found)
    text = lines(*told, item.get("output"), item.get("error"))
    failed = item.get("status") == "failed" or bool(item.get("error"))
    return [ProviderCall(call_id, tool, asked), ProviderResult(call_id, text, failed)]
