"""The shape of a streamed chunk. Any field may be missing or null, and unknown ones are skipped."""

from typing import Any

from runably_models import JsonObject, Usage
from runably_provider_openai._shapes import Bill, Shape, TokenDetails, whole_output


class Function(Shape, frozen=True):
    name: str | None = None
    arguments: str | JsonObject | None = None


class Fragment(Shape, frozen=True):
    index: int | None = None
    id: str | int | None = None
    function: Function | None = None
    extra_content: JsonObject | None = None


class ContentPart(Shape, frozen=True):
    type: str | None = None
    text: str | None = None
    thinking: "str | list[ContentPart] | None" = None
    signature: str | None = None


class Delta(Shape, frozen=True):
    content: str | list[ContentPart] | None = None
    refusal: str | None = None
    tool_calls: list[Fragment] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_text: str | None = None
    reasoning_details: list[JsonObject] | None = None
    reasoning_opaque: str | None = None
    annotations: Any = None


class Choice(Shape, frozen=True):
    index: int | None = None
    delta: Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class Tokens(Bill, frozen=True):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: TokenDetails | None = None
    completion_tokens_details: TokenDetails | None = None
    prompt_cache_hit_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None

    def usage(self) -> Usage:
        prompt, completion = self.prompt_tokens or 0, self.completion_tokens or 0
        cache = self.prompt_tokens_details or TokenDetails()
        output = self.completion_tokens_details or TokenDetails()
        read = cache.cached_tokens or self.prompt_cache_hit_tokens or self.cached_tokens or 0
        reasoning = output.reasoning_tokens or self.reasoning_tokens or 0
        completion = whole_output(prompt, completion, reasoning, self.total_tokens)
        return Usage(prompt, completion, read, cache.cache_write_tokens or 0, reasoning)


class Groq(Shape, frozen=True):
    usage: Tokens | None = None
    error: Any = None


class Chunk(Shape, frozen=True):
    id: str | int | None = None
    choices: list[Choice] | None = None
    usage: Tokens | None = None
    service_tier: str | None = None
    x_groq: Groq | None = None
    error: Any = None
    message: Any = None
    """With no `choices` beside it, an error's."""
