"""A model that follows a script and remembers what it was asked."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Self

from msgspec.structs import replace

from runably_llm import LlmRequest
from runably_models import InvalidInputError, StreamEvent
from runably_provider_mock._errors import UnscriptedCallError, VerificationError
from runably_provider_mock._invariants import breaches, unsendable
from runably_provider_mock._match import Condition, Match
from runably_provider_mock._requests import describe, last_prompt, replies
from runably_provider_mock._rules import Reply, Rule, by_turn_index, in_order
from runably_provider_mock._scenario import parse_scenario
from runably_provider_mock._steps import play
from runably_provider_mock._turn import Turn


class MockLlmClient:
    """An `LlmClient` that is a stub and a spy.

    The first rule that matches and has uses left gives the reply, and otherwise `default` does.
    With neither, the call raises `UnscriptedCallError`, and both `verify` methods then fail.
    """

    def __init__(self, *, default: Reply | None = None) -> None:
        self.received: list[LlmRequest] = []
        """Every request, with its history as it was then."""
        self.unscripted: list[LlmRequest] = []
        """Those that had no reply. A test that expects one clears this."""
        self.open_streams = 0
        """How many replies have begun, and have neither ended nor been closed."""
        self._rules: list[Rule] = []
        self._default = [] if default is None else [Rule(Match.any(), default)]

    @classmethod
    def from_turns(
        cls, *turns: Reply, default: Reply | None = None, by_history: bool = False
    ) -> Self:
        """Give each turn once, in order.

        With `by_history`, the number of replies in a request picks its turn instead, so the script
        serves any number of conversations, and one that another process began.
        """
        client = cls(default=default)
        client._rules = by_turn_index(turns) if by_history else in_order(turns)
        return client

    @classmethod
    def from_scenario_json(cls, text: str | bytes) -> Self:
        """Follow a scenario. Raises `InvalidInputError`, which says where a mistake is."""
        scenario = parse_scenario(text)
        client = cls(default=scenario.default_turn())
        client._rules = scenario.script()
        return client

    def when(self, condition: Condition) -> "When":
        """Begin a rule, as in `when(Match.has_tool_result()).reply("Done.")`."""
        return When(self, Match.custom(condition), self._rules.append)

    async def stream(self, request: LlmRequest) -> AsyncGenerator[StreamEvent, None]:
        request = replace(request, messages=list(request.messages))
        self.received.append(request)
        turn = self._turn_for(request)
        self.open_streams += 1
        try:
            async with aclosing(play(turn.steps, len(replies(request)))) as events:
                async for event in events:
                    yield event
        finally:
            self.open_streams -= 1

    @property
    def call_count(self) -> int:
        return len(self.received)

    @property
    def last_prompt(self) -> str | None:
        """The last user message of the latest request, or None before the first."""
        return last_prompt(self.received[-1]) if self.received else None

    def times_matching(self, condition: Condition) -> int:
        return sum(map(Match.custom(condition), self.received))

    def verify(
        self,
        condition: Condition,
        *,
        exactly: int | None = None,
        at_least: int | None = None,
        never: bool = False,
    ) -> None:
        """Raise `VerificationError` unless so many requests matched: by default, at least one."""
        if (exactly is not None) + (at_least is not None) + never > 1:
            raise InvalidInputError("Pass only one of `exactly`, `at_least` and `never`.")
        self._verify_scripted()
        exactly = 0 if never else exactly
        at_least = 1 if at_least is None else at_least
        count = self.times_matching(condition)
        if count < at_least if exactly is None else count != exactly:
            wanted = f"at least {at_least}" if exactly is None else f"exactly {exactly}"
            raise VerificationError(
                f"Expected {wanted} of {self.call_count} requests to match "
                f"<{Match.custom(condition)}>, but {count} did."
                + "".join(f"\n- {describe(request)}" for request in self.received)
            )

    def verify_protocol_invariants(self) -> None:
        """Raise `VerificationError` if a provider could have refused any request's history."""
        for number, request in enumerate(self.received, 1):
            if problems := [*breaches(request.messages), *unsendable(request.messages)]:
                title = f"The history in request {number} of {self.call_count} is not valid:"
                raise VerificationError("\n- ".join([title, *problems]))
        self._verify_scripted()

    def _verify_scripted(self) -> None:
        if self.unscripted:
            title = "The model was called with no reply scripted:"
            raise VerificationError("\n- ".join([title, *map(describe, self.unscripted)]))

    def _turn_for(self, request: LlmRequest) -> Turn:
        for rule in self._rules + self._default:
            if turn := rule.take(request):
                return turn
        self.unscripted.append(request)
        unused = dict.fromkeys(f"<{rule.match}>" for rule in self._rules if rule.uses_left != 0)
        why = f"It matches none of {', '.join(unused)}" if unused else "No turn is left"
        raise UnscriptedCallError(
            f"The mock model has no reply for call {self.call_count} ({describe(request)}). "
            f"{why}. Script another turn, a rule or a default reply."
        )


class When:
    """The first half of a rule."""

    def __init__(self, client: MockLlmClient, match: Match, add: Callable[[Rule], None]) -> None:
        self._client = client
        self._match = match
        self._add = add

    def reply(self, reply: Reply, *, times: int | None = None) -> MockLlmClient:
        """Add the rule, for so many uses or for any number. Returns the client, for the next."""
        self._add(Rule(self._match, reply, times))
        return self._client
