"""A script is a list of rules: the first that matches and has uses left gives the reply."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from msgspec import Struct

from runably_llm import LlmRequest
from runably_models import InvalidInputError, ReasoningDelta, TextDelta, ToolCallStart
from runably_provider_mock._match import Match
from runably_provider_mock._steps import Call
from runably_provider_mock._turn import Turn

Reply: TypeAlias = Turn | str | Callable[[LlmRequest], Turn | str]
"""A string is a turn of text. A function makes the turn when the request comes."""

_CONTENT = (str, TextDelta, ReasoningDelta, ToolCallStart, Call)


class Rule(Struct):
    match: Match
    reply: Reply
    uses_left: int | None = None

    def __post_init__(self) -> None:
        if not callable(self.reply):
            self.reply = as_turn(self.reply)
        if self.uses_left is not None and self.uses_left < 1:
            raise InvalidInputError(f"`times` is {self.uses_left}. It must be at least 1.")

    def take(self, request: LlmRequest) -> Turn | None:
        if self.uses_left == 0 or not self.match(request):
            return None
        if self.uses_left is not None:
            self.uses_left -= 1
        return as_turn(self.reply(request) if callable(self.reply) else self.reply)


def as_turn(reply: object) -> Turn:
    if isinstance(reply, str):
        return Turn().text(reply)
    if isinstance(reply, Turn):
        return reply
    raise InvalidInputError(
        f"A reply is a `Turn` or a string, not a {type(reply).__name__}. "
        "Pass several turns as separate arguments, and typed output as `Turn().json(value)`."
    )


def in_order(replies: Iterable[Reply]) -> list[Rule]:
    return [Rule(Match.any(), reply, uses_left=1) for reply in replies]


def by_turn_index(replies: Iterable[Reply]) -> list[Rule]:
    """Rules that depend on the history alone, so that a new process picks up where it should.

    A turn with no content, such as a failure at open, adds no reply to the history. It shares its
    index with the next turn, and so is used only once.
    """
    rules: list[Rule] = []
    index = 0
    for reply in replies:
        has_content = callable(reply) or any(isinstance(s, _CONTENT) for s in as_turn(reply).steps)
        rules.append(Rule(Match.turn_index(index), reply, None if has_content else 1))
        index += has_content
    return rules
