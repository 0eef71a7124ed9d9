"""Tools that the model's provider runs. They are passed among an agent's own."""

import re
from collections.abc import Sequence
from typing import Any

from runably_models import (
    Custom,
    InvalidInputError,
    JsonObject,
    ProviderToolSpec,
    Resource,
    ToolFailure,
    ToolSpec,
    Url,
)
from runably_tool._context import ToolContext
from runably_tool._tool import Tool

_DOMAIN = re.compile(r"[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+")


class ProviderTool(Tool):
    """The base of the tools that a provider runs. Nobody can be asked before one of their calls."""

    on_demand = False

    def __init__(self, wanted: ProviderToolSpec) -> None:
        domains = wanted.allowed_domains
        if not all(map(_DOMAIN.fullmatch, domains)):
            raise InvalidInputError('`allowed_domains` must be a list such as ["python.org"].')
        self.wanted = wanted
        self.name = wanted.name
        self.spec = ToolSpec(wanted.name, "Run by the model's provider.", {"type": "object"})

    @property
    def resources(self) -> list[Resource]:
        """All that its calls may touch. A URL with no host stands for any, unseen."""
        reaches_the_web = self.name != "code_execution"
        return [Custom(self.name), *([Url("https://")] if reaches_the_web else ())]

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolFailure:
        return ToolFailure(f"Only the model's provider can run {self.name}.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ProviderTool) and other.wanted == self.wanted

    def __hash__(self) -> int:
        return hash(self.wanted)


class WebSearch(ProviderTool):
    """The provider's own web search, on all domains or only on these and their subdomains."""

    def __init__(self, *, allowed_domains: Sequence[str] = ()) -> None:
        super().__init__(ProviderToolSpec("web_search", tuple(allowed_domains)))


class WebFetch(ProviderTool):
    """Has the provider read web pages, on all domains or only on these and their subdomains."""

    def __init__(self, *, allowed_domains: Sequence[str] = ()) -> None:
        super().__init__(ProviderToolSpec("web_fetch", tuple(allowed_domains)))


class CodeExecution(ProviderTool):
    """Has the provider run the model's code, in a sandbox of the provider's own."""

    def __init__(self) -> None:
        super().__init__(ProviderToolSpec("code_execution"))
