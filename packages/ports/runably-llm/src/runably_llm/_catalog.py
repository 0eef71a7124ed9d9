"""What is known about models. A run works without any of it."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Protocol

from msgspec import Struct

from runably_models import ModelRef, Usage


class Ability(StrEnum):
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

    def of(self, usage: Usage) -> float:
        """What one reply cost. Each token is counted once."""
        for threshold, price in reversed(self.tiers):
            if usage.input_tokens > threshold:
                return price.of(usage)
        cached = usage.cache_read_tokens + usage.cache_write_tokens
        lines = (
            (usage.input_tokens - cached, self.input, self.input),
            (usage.cache_read_tokens, self.cache_read, self.input),
            (usage.cache_write_tokens, self.cache_write, self.input),
            (usage.output_tokens - usage.reasoning_tokens, self.output, self.output),
            (usage.reasoning_tokens, self.reasoning, self.output),
        )
        return sum(max(n, 0) * (plain if own is None else own) for n, own, plain in lines) / 1e6


class ModelInfo(Struct, frozen=True, omit_defaults=True):
    """None means unknown, never zero."""

    model: ModelRef
    name: str = ""
    context_limit: int | None = None
    """The most tokens that a prompt may have."""
    output_limit: int | None = None
    abilities: frozenset[Ability] | None = None
    price: Price | None = None


class ModelCatalog(Protocol):
    async def lookup(self, model: ModelRef) -> ModelInfo | None:
        """What is known now. It is on the path of a run, so it never waits for a network."""
        ...

    async def list_models(self, provider: str | None = None) -> Sequence[ModelInfo]: ...

    async def refresh(self) -> None:
        """Learn what there is to know, now. Raises a `RunablyError` if that fails."""
        ...


class NoCatalog:
    async def lookup(self, model: ModelRef) -> ModelInfo | None:
        return None

    async def list_models(self, provider: str | None = None) -> Sequence[ModelInfo]:
        return ()

    async def refresh(self) -> None:
        pass
