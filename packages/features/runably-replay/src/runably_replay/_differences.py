"""What a replay finds."""

from collections.abc import Iterator, Sequence
from difflib import unified_diff
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from runably_llm import LlmRequest
from runably_models import ConversationId, Usage

Kind: TypeAlias = Literal[
    "instructions", "tools", "output", "settings", "guardrail", "verdict", "calls"
]
_MOST_LINES = 40


class Difference(Struct, frozen=True):
    """Something that would not go today as it went then."""

    turn: int
    """Counts the conversation's requests for a reply, from 1."""
    kind: Kind
    detail: str

    def __str__(self) -> str:
        return f"turn {self.turn}, {self.kind}: {self.detail}"


class Replay(Struct, frozen=True):
    """How a conversation went when it was replayed. Costs are in US dollars, or None if unknown."""

    conversation: ConversationId
    turns: int = 0
    """How many were replayed."""
    difference: Difference | None = None
    """The first in a request or a verdict."""
    calls: tuple[Difference, ...] = ()
    """Each turn at which the model given as `against` makes other calls than the stored ones."""
    usage: Usage = Usage()
    cost: float | None = None
    """Both are of that model."""
    stored_usage: Usage = Usage()
    stored_cost: float | None = None
    """Both are of the stored replies to the turns that it was asked."""

    @property
    def same(self) -> bool:
        return not (self.difference or self.calls)

    def check(self) -> None:
        """Raise `AssertionError` with what is different, if anything is."""
        if not self.same:
            found = filter(None, (self.difference, *self.calls))
            raise AssertionError("\n".join(f"{self.conversation}: {each}" for each in found))


def between(then: LlmRequest, now: LlmRequest) -> Iterator[tuple[Kind, str]]:
    """The messages come from the journal, so they are the same."""
    if then.output_schema != now.output_schema:
        yield "output", _diff(_lines(then.output_schema), _lines(now.output_schema))
    if then.system.text != now.system.text:
        yield "instructions", _diff(then.system.text.split("\n"), now.system.text.split("\n"))
    tools = [[*each.tools, *each.provider_tools] for each in (then, now)]
    if tools[0] != tools[1] and _lines(tools[0]) != _lines(
        tools[1]
    ):  # A tuple is stored as a list.
        names = [[tool.name for tool in each] for each in tools]
        if names[0] != names[1]:
            yield "tools", _diff(*names)
        for old, new in zip(*tools, strict=False):
            if _lines(old) != _lines(new):
                yield "tools", f"{old.name} is different.\n{_diff(_lines(old), _lines(new))}"
    if then.settings != now.settings and _lines(then.settings) != _lines(now.settings):
        yield "settings", _diff(_lines(then.settings), _lines(now.settings))


def _lines(value: object) -> list[str]:
    return msgspec.json.format(msgspec.json.encode(value), indent=1).decode().split("\n")


def _diff(then: Sequence[str], now: Sequence[str]) -> str:
    lines = [line for line in [*unified_diff(then, now, n=1)][2:] if not line.startswith("@@")]
    more = [f"({len(lines) - _MOST_LINES} more lines)"] if len(lines) > _MOST_LINES else []
    return "\n".join(["- then, + now", *lines[:_MOST_LINES], *more])
