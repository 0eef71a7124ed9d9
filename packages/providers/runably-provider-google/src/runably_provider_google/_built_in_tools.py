"""The tools that Google runs: how each is offered, and how its work reads."""

from runably_llm import LlmRequest
from runably_llm_http import encode_json, lines, object_in, objects_in, sources_in, whole_text
from runably_models import (
    JsonObject,
    ProviderCall,
    ProviderResult,
    ProviderToolSpec,
    StreamEvent,
    new_id,
)
from runably_provider_google._chunks import Candidate, Grounding
from runably_provider_google._model import Model

_FIELDS = {
    "web_search": "googleSearch",
    "web_fetch": "urlContext",
    "code_execution": "codeExecution",
}
_TOOLS = {"GOOGLE_SEARCH_WEB": "web_search", "URL_CONTEXT": "web_fetch"}


def definition(tool: ProviderToolSpec) -> JsonObject:
    return {_FIELDS[tool.name]: {}}


def lacks(model: Model, tool: ProviderToolSpec, request: LlmRequest) -> str | None:
    if tool.allowed_domains:
        return "it cannot keep to `allowed_domains`"
    if request.tools and model.version < (3, 0):
        return "only Gemini 3 and later run it beside an agent's own tools"
    return None


class Work:
    """One reply's, for people. Unless it was asked for the calls, only metadata tells of them."""

    def __init__(self) -> None:
        self._call_id = ""  # Older models label neither a call nor its result.
        self._told: set[str] = set()
        self._queries: list[str] = []
        self._pages: list[JsonObject] = []

    def of_part(self, part: JsonObject) -> list[StreamEvent]:
        if code := object_in(part.get("executableCode")):
            return [self._call("code_execution", {"code": code.get("code")}, code.get("id"))]
        if call := object_in(part.get("toolCall")):
            kind = str(call.get("toolType"))
            tool = _TOOLS.get(kind, kind.lower())
            return [self._call(tool, object_in(call.get("args")), call.get("id"))]
        if ran := object_in(part.get("codeExecutionResult")):
            failed = ran.get("outcome") != "OUTCOME_OK"
            return [self._result(lines(ran.get("output")), ran.get("id"), failed=failed)]
        if answer := object_in(part.get("toolResponse")):
            text = encode_json(answer.get("response") or {}).decode()
            return [self._result(text, answer.get("id"))]
        return []

    def of_metadata(self, candidate: Candidate) -> list[StreamEvent]:
        grounding = candidate.grounding_metadata or Grounding()
        fetched = object_in(candidate.url_context_metadata).get("urlMetadata")
        self._queries = grounding.web_search_queries or self._queries
        self._pages = objects_in(fetched) or self._pages
        pages = (object_in(each.get("web")) for each in objects_in(grounding.grounding_chunks))
        return [*sources_in(pages, "uri")]

    def untold(self) -> list[StreamEvent]:
        events: list[StreamEvent] = []
        searched, fetched = "web_search" in self._told, "web_fetch" in self._told
        if self._queries and not searched:
            events += [self._call("web_search", {"queries": self._queries}), self._result("")]
        for page in () if fetched else self._pages:
            status = lines(page.get("urlRetrievalStatus"))
            events.append(self._call("web_fetch", {"url": page.get("retrievedUrl")}))
            events.append(self._result(status, failed=not status.endswith("SUCCESS")))
        return events

    def _call(self, tool: str, arguments: JsonObject, label: object = None) -> ProviderCall:
        self._told.add(tool)
        self._call_id = lines(label) or new_id("call")
        return ProviderCall(self._call_id, whole_text(tool), arguments)

    def _result(self, text: str, label: object = None, *, failed: bool = False) -> ProviderResult:
        return ProviderResult(lines(label) or self._call_id, text, failed)
