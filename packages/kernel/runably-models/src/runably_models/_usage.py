"""Token counts, and what they add up to."""

from msgspec import Struct


class Usage(Struct, frozen=True):
    """Input includes cache reads and writes, and output includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
        )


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

    def plus(self, usage: Usage, cost: float | None) -> "Spent":
        return self + Spent(0, usage.input_tokens + usage.output_tokens, cost or 0)
