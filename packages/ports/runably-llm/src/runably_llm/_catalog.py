"""What is known about models. A run works without any of it."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from runably_models import ModelRef, Usage


class Ability(StrEnum):
    """Something that a model may or may not be able to do."""

    IMAGES = "images"
    PDFS = "pdfs"
    REASONING = "reasoning"
    STRUCTURED_OUTPUT = "structured_output"
    TEMPERATURE = "temperature"
    TOOLS = "tools"


class Price(Struct, frozen=True, omit_defaults=True):
    """US dollars for a million tokens. A rate that is None is that of plain input or output."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    reasoning: float | None = None
    tiers: "tuple[tuple[int, Price], ...]" = ()
    """The price for a prompt of more than so many tokens, in rising order."""
    cache_write_1h: float | None = None
    """For a cache that is kept for an hour. None is twice the input rate."""
    search: float | None = None
    """US dollars for one web search that the provider runs. None means unknown."""
    service_tiers: "tuple[tuple[str, Price], ...]" = ()
    """The price in each tier but the standard one, such as "priority"."""

    def of(self, usage: Usage, cache_write_1h_tokens: int = 0) -> float:
        """What one reply's tokens cost. Each is counted once."""
        for threshold, price in reversed(self.tiers):
            if usage.input_tokens > threshold:
                return price.of(usage, cache_write_1h_tokens)
        cached = usage.cache_read_tokens + usage.cache_write_tokens
        lines = (
            (usage.input_tokens - cached, self.input, self.input),
            (usage.cache_read_tokens, self.cache_read, self.input),
            (usage.cache_write_tokens - cache_write_1h_tokens, self.cache_write, self.input),
            (cache_write_1h_tokens, self.cache_write_1h, 2 * self.input),
            (usage.output_tokens - usage.reasoning_tokens, self.output, self.output),
            (usage.reasoning_tokens, self.reasoning, self.output),
        )
        return sum(max(n, 0) * (plain if own is None else own) for n, own, plain in lines) / 1e6

    def times(self, factor: float) -> "Price":
        """With every rate for tokens multiplied, as by a discount or a surcharge."""
        names = ("input", "output", "cache_read", "cache_write", "cache_write_1h", "reasoning")
        return replace(
            self,
            tiers=tuple((size, price.times(factor)) for size, price in self.tiers),
            service_tiers=tuple((name, price.times(factor)) for name, price in self.service_tiers),
            **{name: rate * factor for name in names if (rate := getattr(self, name))},
        )


class ModelInfo(Struct, frozen=True, omit_defaults=True):
    """None means unknown, never zero."""

    model: ModelRef
    name: str = ""
    context_limit: int | None = None
    """The most tokens that a prompt may have."""
    output_limit: int | None = None
    abilities: frozenset[Ability] | None = None
    price: Price | None = None
    efforts: tuple[str, ...] | None = None
    """The reasoning efforts that it takes, in the provider's words. Empty if it takes none."""
    reasoning_budget: tuple[int | None, int | None] | None = None
    """The least and the most tokens of reasoning, if it is known to take a budget."""
    reasoning_toggle: bool | None = None
    """Whether its reasoning has a switch."""
    released: str | None = None
    """As in "2026-04-23"."""
    deprecated: bool = False


class ModelCatalog(Protocol):
    """Facts about models, such as their limits, abilities and prices."""

    async def lookup(self, model: ModelRef) -> ModelInfo | None:
        """What is known now. It is on the path of a run, so it never waits for a network."""
        ...

    async def list_models(self, provider: str | None = None) -> Sequence[ModelInfo]: ...

    async def refresh(self) -> None:
        """Learn what there is to know, now. Raises a `RunablyError` if that fails."""
        ...


class NoCatalog:
    """A catalog that knows no model."""

    async def lookup(self, model: ModelRef) -> ModelInfo | None:
        return None

    async def list_models(self, provider: str | None = None) -> Sequence[ModelInfo]:
        return ()

    async def refresh(self) -> None:
        pass
