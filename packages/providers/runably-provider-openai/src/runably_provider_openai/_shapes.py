"""What the streams of both dialects have in common."""

from msgspec import Struct


class Shape(Struct, frozen=True, gc=False):
    pass


class TokenDetails(Shape, frozen=True):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


def whole_output(prompt: int, output: int, reasoning: int, total: int | None) -> int:
    """The output tokens with reasoning included. The total shows when xAI has counted it apart."""
    return output + reasoning if total == prompt + output + reasoning else output
