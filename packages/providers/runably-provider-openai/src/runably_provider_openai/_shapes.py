"""What the streams of both dialects have in common."""

from typing import Any

from msgspec import Struct


class Shape(Struct, frozen=True, gc=False):
    pass


class TokenDetails(Shape, frozen=True):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class CostDetails(Shape, frozen=True):
    upstream_inference_cost: float | None = None


class Bill(Shape, frozen=True):
    """What a router adds to its report of usage."""

    cost: Any = None
    is_byok: bool | None = None
    cost_details: CostDetails | None = None

    def charged(self) -> float | None:
        """With the user's own key at the upstream provider, that one sends a bill too."""
        upstream = (
            (self.cost_details or CostDetails()).upstream_inference_cost if self.is_byok else 0
        )
        if upstream is None or not isinstance(self.cost, int | float) or self.cost < 0:
            return None
        return self.cost + upstream


def whole_output(prompt: int, output: int, reasoning: int, total: int | None) -> int:
    """The output tokens with reasoning included. The total shows when xAI has counted it apart."""
    return output + reasoning if total == prompt + output + reasoning else output
