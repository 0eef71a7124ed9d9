"""Finding tools, when there are too many to show them all."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import msgspec

from runably_models import JsonObject, ToolOutcome, ToolSpec, ToolSuccess, lazy_regex, storable
from runably_tool import TOOL_NAME, Tool, ToolContext, run_in_thread

_SHOWN, _MENTIONS = 5, 25
_MOST_CHARACTERS = 20_000
"""Of definitions in one result, though the first is shown whatever its size."""
_WORD = lazy_regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\x00-\x7f]")
_NAME_WEIGHT = 3


class ToolSearch(Tool):
    """Its result holds the definitions, so finding a tool changes nothing that is cached."""

    on_demand = False

    def __init__(
        self,
        name: str,
        about: str,
        tools: Iterable[Tool],
        title: Callable[[Any], str] = lambda tool: tool.name,
    ) -> None:
        self.name = name
        self._tools = {tool.name: tool for tool in tools}
        self._title = title
        query = {"type": "string", "description": "A few keywords, or tools' exact names."}
        self.spec = ToolSpec(
            name,
            f"Find tools that are not shown to you, to use them through call_tool. {about}",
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
        words = [*dict.fromkeys(TOOL_NAME.findall(query))]
        exact = [word for word in words if word in self._tools]
        if exact and len(exact) == len(words):
            return self._report(exact, _MENTIONS)
        if found := [*dict.fromkeys([*exact, *self._ranked(_words(query))])]:
            return self._report(found, _SHOWN)
        return "No tool matches. Try other words."

    def _report(self, names: list[str], most: int) -> str:
        lines: list[str] = []
        for name in names[:most]:
            line = msgspec.json.encode(storable(self._tools[name].spec)).decode()
            if lines and len(line) + sum(map(len, lines)) > _MOST_CHARACTERS:
                break
            lines.append(line)
        others = names[len(lines) :]
        if others:
            lines.append(f"Search for a name to see any of: {', '.join(others[:_MENTIONS])}")
        if (unseen := len(others) - _MENTIONS) > 0:
            lines.append(f"{unseen} more match. Add words to narrow the search.")
        return "\n".join(["Use these through call_tool:", *lines])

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
        for tool in self._tools.values():
            parameters = " ".join(tool.spec.parameters.get("properties", ()))
            weights = dict.fromkeys(_words(f"{tool.spec.description} {parameters}"), 1)
            in_name = _words(self._title(tool))
            for word, weight in (weights | dict.fromkeys(in_name, _NAME_WEIGHT)).items():
                index.setdefault(word, {})[tool.name] = weight
        return index


def _words(text: str) -> set[str]:
    return {_singular(word.lower()) for word in _WORD.findall(text)}


def _singular(word: str) -> str:
    """Rough, but the same for "query" and "queries", "branch" and "branches"."""
    return word.removesuffix("s").removesuffix("e").removesuffix("y").removesuffix("i") or word
