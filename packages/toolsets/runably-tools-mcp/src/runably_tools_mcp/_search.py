"""Loading tools on demand, when there are too many to show them all."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from runably_models import JsonObject, Message, ToolOutcome, ToolSpec, ToolSuccess
from runably_tool import Tool, ToolContext, run_in_thread
from runably_tools_mcp._tool import McpTool

SEARCH = "mcp_search"
_MAX_LOADED = 64
_LOADS, _MENTIONS = 5, 25
_LOADED = "Loaded, and ready to call from your next turn: "
_NAME = re.compile(r"mcp__[A-Za-z0-9_-]+")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\x00-\x7f]")
_NAME_WEIGHT = 3


class SearchTool(Tool):
    name = SEARCH

    def __init__(self, tools: Sequence[McpTool]) -> None:
        self._tools = tools
        counts = Counter(tool.resource.server for tool in tools)
        servers = ", ".join(f"{server} ({count})" for server, count in counts.items())
        query = {"type": "string", "description": "A few keywords, or tools' exact names."}
        self.spec = ToolSpec(
            SEARCH,
            "Find tools of the MCP servers, and load the best matches so that you can call them. "
            f"Most are not shown until you do. The servers, with their counts of tools: {servers}.",
            {
                "type": "object",
                "properties": {"query": query | {"maxLength": 2000}},
                "required": ["query"],
                "additionalProperties": False,
            },
        )

    def is_read_only(self, arguments: JsonObject) -> bool:
        return True

    async def invoke(self, arguments: JsonObject, ctx: ToolContext[Any]) -> ToolOutcome:
        return ToolSuccess(await run_in_thread(partial(self._search, arguments["query"])))

    def _search(self, query: str) -> str:
        named = set(_NAME.findall(query))
        if exact := [tool.name for tool in self._tools if tool.name in named]:
            return _report(exact, _MENTIONS)
        if ranked := self._ranked(_words(query)):
            return _report(ranked, _LOADS)
        return "No tool matches. Try other words, or a server's name to see what it has."

    def _ranked(self, words: set[str]) -> list[str]:
        """A word counts for more the rarer it is, and in a name for more than in a description."""
        scores: dict[str, float] = {}
        for word in sorted(words):
            holders = self._index.get(word, {})
            for name, weight in holders.items():
                rarity = math.log(1 + len(self._tools) / len(holders))
                scores[name] = scores.get(name, 0) + weight * rarity
        return sorted(scores, key=lambda name: (-scores[name], len(name), name))

    @cached_property
    def _index(self) -> dict[str, dict[str, int]]:
        index: dict[str, dict[str, int]] = {}
        for tool in self._tools:
            parameters = " ".join(tool.spec.parameters.get("properties", ()))
            weights = dict.fromkeys(_words(f"{tool.spec.description} {parameters}"), 1)
            in_name = _words(f"{tool.resource.server} {tool.resource.tool}")
            for word, weight in (weights | dict.fromkeys(in_name, _NAME_WEIGHT)).items():
                index.setdefault(word, {})[tool.name] = weight
        return index


class Loaded:
    """The tools that a conversation has loaded or called. Its messages are the only record."""

    def __init__(self) -> None:
        self._last_use: dict[str, int] = {}
        self._read = 0

    def names(self, messages: Sequence[Message]) -> list[str]:
        """In the order of loading, so that a new tool leaves those before it in place."""
        while self._read < len(messages) - 1:
            _note(self._last_use, messages[self._read], self._read)
            self._read += 1
        last_use = dict(self._last_use)
        for last in messages[-1:]:  # Its calls may yet get their results.
            _note(last_use, last, self._read)
        return list(last_use)


def _note(last_use: dict[str, int], message: Message, position: int) -> None:
    for call in message.calls:
        text = call.name
        if call.name == SEARCH and call.result and call.result.text.startswith(_LOADED):
            text = call.result.text.partition("\n")[0]
        last_use.update(dict.fromkeys(_NAME.findall(text), position))
    for name in sorted(last_use, key=last_use.__getitem__)[:-_MAX_LOADED] if message.calls else ():
        del last_use[name]


def _report(names: list[str], loads: int) -> str:
    lines = [_LOADED + ", ".join(names[:loads])]
    if others := names[loads : loads + _MENTIONS]:
        lines.append(f"Not loaded (search for a name to load it): {', '.join(others)}")
    if (unseen := len(names) - loads - _MENTIONS) > 0:
        lines.append(f"{unseen} more match. Add words to narrow the search.")
    return "\n".join(lines)


def _words(text: str) -> set[str]:
    return {_singular(word.lower()) for word in _WORD.findall(text)}


def _singular(word: str) -> str:
    """Rough, but the same for "query" and "queries", "branch" and "branches"."""
    return word.removesuffix("s").removesuffix("e").removesuffix("y").removesuffix("i") or word
