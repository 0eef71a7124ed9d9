"""A script is a list of rules: the first that matches and has uses left gives the reply."""

import math
from collections.abc import Callable, Iterable
from typing import TypeAlias

from msgspec import Struct

from runably_llm import LlmRequest
from runably_models import Error, FinishReason, InvalidInputError, TextDelta, ToolCallStart
from runably_provider_mock._match import Match
from runably_provider_mock._requests import replies as replies_in
from runably_provider_mock._steps import Call, EndAbruptly, Hang
from runably_provider_mock._turn import Turn

Reply: TypeAlias = Turn | str | Callable[[LlmRequest], Turn | str]
"""A string is a turn of text. A function makes the turn when the request comes."""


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

    A turn that breaks off before any call, or says nothing, adds no lasting reply to the history.
    It shares its index with the next turn, and so is used only once.
    """
    rules: list[Rule] = []
    index = broken = 0
    for reply in replies:
        steps = ("Made on demand.",) if callable(reply) else as_turn(reply).steps
        texts = (step.text if isinstance(step, TextDelta) else step for step in steps)
        speaks = any(isinstance(text, str) and text.strip() for text in texts)
        breaks = any(isinstance(step, Error | EndAbruptly | Hang) for step in steps)
        if (speaks and not breaks) or any(isinstance(s, ToolCallStart | Call) for s in steps):
            rules.append(Rule(_after(index), reply))
            index, broken = index + 1, 0
        else:
            rules.append(Rule(_after(index, broken), reply, 1))
            broken += speaks
    return rules


def _after(index: int, most_broken: float = math.inf) -> Match:
    """So many lasting replies, and since then at most so many whose text a new prompt has kept."""

    def condition(request: LlmRequest) -> bool:
        whole = broken = 0
        for reply in replies_in(request):
            lasts = reply.finish is not FinishReason.BROKEN_OFF or reply.calls
            whole, broken = (whole + 1, 0) if lasts else (whole, broken + 1)
        return whole == index and broken <= most_broken

    return Match(f"turn index {index}", condition)
