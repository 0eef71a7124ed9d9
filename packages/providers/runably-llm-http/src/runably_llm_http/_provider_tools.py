"""What the dialects share for the tools that a provider runs."""

from collections.abc import Iterable, Iterator
from typing import Any

from runably_llm import LlmRequest
from runably_llm_http._json import whole_text
from runably_models import JsonObject, Source

_CLASSES = {"web_search": "WebSearch", "web_fetch": "WebFetch", "code_execution": "CodeExecution"}


def objection(dialect: object, request: LlmRequest) -> str | None:
    """Why the request's provider-side tools cannot be had, if they cannot."""
    for tool in request.provider_tools:
        lacks = getattr(dialect, "lacks", None)
        if why := lacks(tool, request) if lacks else "it has no such tool":
            cure = "Take it out of `tools`, or use another model"
            return f"It cannot run {_CLASSES[tool.name]}(): {why}. {cure}."
    return None


def sources_in(citations: Iterable[JsonObject], key: str = "url") -> Iterator[Source]:
    """Those that name a page. One that names a file of the host's own does not."""
    for citation in citations:
        if (url := citation.get(key)) and isinstance(url, str):
            yield Source(whole_text(url), whole_text(str(citation.get("title") or "")))


def lines(*values: Any) -> str:
    """Those that are text, a line each."""
    return whole_text("\n".join(value for value in values if value and isinstance(value, str)))
