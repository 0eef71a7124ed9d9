"""The shape of a streamed event. Any field may be missing or null, and unknown ones are skipped."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType

from runably_models import JsonObject, Usage


class _Shape(Struct, frozen=True, gc=False):
    pass


class Content(_Shape, frozen=True):
    text: str | None = None
    refusal: str | None = None


class Item(_Shape, frozen=True):
    """A message, a function call or reasoning. Other items give these names other meanings."""

    id: str | None = None
    status: str | None = None
    content: list[Content] | None = None
    phase: str | None = None
    summary: list[Content] | None = None
    encrypted_content: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None


class TokenDetails(_Shape, frozen=True):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class Tokens(_Shape, frozen=True):
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    input_tokens_details: TokenDetails | None = None
    output_tokens_details: TokenDetails | None = None

    def usage(self) -> Usage:
        prompt, output = self.input_tokens or 0, self.output_tokens or 0
        cache = self.input_tokens_details or TokenDetails()
        reasoning = (self.output_tokens_details or TokenDetails()).reasoning_tokens or 0
        if self.total_tokens == prompt + output + reasoning:  # Reasoning was counted apart.
            output += reasoning
        read, written = cache.cached_tokens or 0, cache.cache_write_tokens or 0
        return Usage(prompt, output, read, written, reasoning)


class Incomplete(_Shape, frozen=True):
    reason: str | None = None


class Response(_Shape, frozen=True):
    id: str | None = None
    status: str | None = None
    incomplete_details: Incomplete | UnsetType | None = UNSET
    output: list[JsonObject] | None = None
    usage: Tokens | None = None
    error: Any = None


class Event(_Shape, frozen=True):
    type: str | None = None
    output_index: int | None = None
    item_id: str | None = None
    delta: Any = None
    arguments: Any = None
    item: JsonObject | None = None
    response: Response | None = None
    error: Any = None
