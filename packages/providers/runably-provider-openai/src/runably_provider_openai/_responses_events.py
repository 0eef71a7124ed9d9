"""The shape of a streamed event. Any field may be missing or null, and unknown ones are skipped."""

from typing import Any

from msgspec import UNSET, UnsetType

from runably_llm_http import noted
from runably_models import Charges, JsonObject, Usage
from runably_provider_openai._shapes import Bill, Shape, TokenDetails, whole_output

_TOOLS_WITH_FEES = frozenset(
    {"code_interpreter_call", "file_search_call", "image_generation_call", "x_search_call"}
)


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


class Tokens(Bill, frozen=True):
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
    service_tier: str | None = None
    error: Any = None

    def charges(self) -> Charges | None:
        kinds = [str(item.get("type")) for item in self.output or ()]
        charges = Charges(
            total=self.usage and self.usage.charged(),
            searches=kinds.count("web_search_call"),
            other_fees=not _TOOLS_WITH_FEES.isdisjoint(kinds),
        )
        return noted(charges, self.service_tier)


class Event(Shape, frozen=True):
    type: str | None = None
    output_index: int | None = None
    item_id: str | None = None
    delta: Any = None
    arguments: Any = None
    item: JsonObject | None = None
    annotation: Any = None
    response: Response | None = None
    error: Any = None
