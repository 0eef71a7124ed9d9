"""Conditions on a request, for rules and for the spy."""

from collections.abc import Callable
from typing import TypeAlias

from runably_llm import LlmRequest
from runably_models import InvalidInputError
from runably_provider_mock._requests import last_prompt, replies

Condition: TypeAlias = Callable[[LlmRequest], bool]


class Match:
    """A condition that can describe itself. Combine them with `&`, `|` and `~`."""

    def __init__(self, description: str, condition: Condition) -> None:
        self._description = description
        self._condition = condition

    @staticmethod
    def any() -> "Match":
        return Match("any request", lambda request: True)

    @staticmethod
    def last_user_contains(text: str) -> "Match":
        """The runtime's own steering messages count as the user's."""
        return Match(f"last user message contains {text!r}", lambda r: text in last_prompt(r))

    @staticmethod
    def system_contains(text: str) -> "Match":
        return Match(f"system prompt contains {text!r}", lambda r: text in r.system.text)

    @staticmethod
    def turn_index(index: int) -> "Match":
        """The history holds this many replies, so a conversation starts at 0."""
        return Match(f"turn index {index}", lambda request: len(replies(request)) == index)

    @staticmethod
    def has_tool_result(tool: str | None = None, *, containing: str = "") -> "Match":
        """The latest reply has a call with a result: of this tool, with this text, if given."""

        def condition(request: LlmRequest) -> bool:
            return any(
                call.result is not None
                and tool in (None, call.name)
                and containing in call.result.text
                for reply in replies(request)[-1:]
                for call in reply.calls
            )

        details = (f" of {tool!r}" if tool else "") + (containing and f" containing {containing!r}")
        return Match(f"has a tool result{details}", condition)

    @staticmethod
    def custom(condition: Condition, description: str = "") -> "Match":
        """Wherever a `Match` is taken, a plain function of the request will do as well."""
        if not callable(condition):
            raise InvalidInputError(
                f"{condition!r} is not a condition. Pass a `Match`, such as "
                "`Match.last_user_contains(text)`, or a function of the request."
            )
        return Match(description or getattr(condition, "__name__", str(condition)), condition)

    def __call__(self, request: LlmRequest) -> bool:
        return bool(self._condition(request))

    def __and__(self, other: "Match") -> "Match":
        return Match(f"({self} and {other})", lambda request: self(request) and other(request))

    def __or__(self, other: "Match") -> "Match":
        return Match(f"({self} or {other})", lambda request: self(request) or other(request))

    def __invert__(self) -> "Match":
        return Match(f"not {self}", lambda request: not self(request))

    def __repr__(self) -> str:
        return self._description
