"""The shape of a streamed event. Any field may be missing or null, and unknown ones are skipped."""

from typing import Any

from msgspec import UNSET, UnsetType

from runably_models import JsonObject, Usage
from runably_provider_openai._shapes import Shape, TokenDetails, whole_output


class Content(Shape, frozen=True):
    text: str | None = None
    refusal: str | None = None


class Item(Shape, frozen=True):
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


class Tokens(Shape, frozen=True):
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    input_tokens_details: TokenDetails | None = None
    output_tokens_details: TokenDetails | None = None

    def usage(self) -> Usage:
        prompt, output = self.input_tokens or 0, self.output_tokens or 0
        cache = self.input_tokens_details or TokenDetails()
        reasoning = (self.output_tokens_details or TokenDetails()).reasoning_tokens or 0
        output = whole_output(prompt, output, reasoning, self.total_tokens)
        read, written = cache.cached_tokens or 0, cache.cache_write_tokens or 0
        return Usage(prompt, output, read, written, reasoning)


class Incomplete(Shape, frozen=True):
    reason: str | None = None


class Response(Shape, frozen=True):
    id: str | None = None
    status: str | None = None
    incomplete_details: Incomplete | UnsetType | None = UNSET
    output: list[JsonObject] | None = None
    usage: Tokens | None = None
    error: Any = None


class Event(Shape, frozen=True):
    type: str | None = None
    output_index: int | None = None
    item_id: str | None = None
    delta: Any = None
    arguments: Any = None
    item: JsonObject | None = None
    response: Response | None = None
    error: Any = None
