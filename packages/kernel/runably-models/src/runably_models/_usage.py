"""Token counts, and what they add up to."""

from operator import add, sub

from msgspec import Struct
from msgspec.structs import astuple


class Usage(Struct, frozen=True):
    """Input includes cache reads and writes, and output includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(*map(sub, astuple(self), astuple(other)))


class Tally(Struct, frozen=True, omit_defaults=True):
    """What some replies used. What is not known is counted, so that tallies can be subtracted."""

    usage: Usage = Usage()
    known_cost: float = 0.0
    unpriced: int = 0
    """How many replies have a cost that is not known."""
    unmetered: int = 0
    """How many were finished without a word on their usage."""

    @classmethod
    def of(cls, usage: Usage | None, cost: float | None, *, unmetered: bool = False) -> "Tally":
        return cls(usage or Usage(), cost or 0.0, int(cost is None), int(unmetered))

    @property
    def cost(self) -> float | None:
        return None if self.unpriced else self.known_cost

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(add, astuple(self), astuple(other)))

    def __sub__(self, other: "Tally") -> "Tally":
        return Tally(*map(sub, astuple(self), astuple(other)))


class Charges(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What a reply's cost depends on, beside its tokens."""

    total: float | None = None
    """The US dollars that the provider says it charged."""
    cache_write_1h_tokens: int = 0
    """Those of the cache writes that are kept for an hour."""
    searches: int = 0
    service_tier: str | None = None
    """The provider's word for it, such as "priority". None is the standard one."""
    other_fees: bool = False
    """Whether the provider did work that no `Price` covers, such as running code."""


class Spent(Struct, frozen=True, omit_defaults=True):
    """What one `send` has used so far, across its pauses."""

    turns: int = 0
    tokens: int = 0
    cost: float = 0.0
    """The part of the cost that is known."""
    unmetered: bool = False
    """Whether a reply was finished without a word on its usage."""

    def __add__(self, other: "Spent") -> "Spent":
        """Turns are each conversation's own, so they do not add up."""
        unmetered = self.unmetered or other.unmetered
        return Spent(self.turns, self.tokens + other.tokens, self.cost + other.cost, unmetered)

    def plus(self, used: Tally) -> "Spent":
        tokens = used.usage.input_tokens + used.usage.output_tokens
        unmetered = self.unmetered or used.unmetered > 0
        return Spent(self.turns, self.tokens + tokens, self.cost + used.known_cost, unmetered)
