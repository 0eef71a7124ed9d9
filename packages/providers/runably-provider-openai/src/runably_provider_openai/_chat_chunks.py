"""The shape of a streamed chunk. Any field may be missing or null, and unknown ones are skipped."""

from typing import Any

from msgspec import Struct

from runably_models import JsonObject, Usage


class _Shape(Struct, frozen=True, gc=False):
    pass


class Function(_Shape, frozen=True):
    name: str | None = None
    arguments: str | JsonObject | None = None


class Fragment(_Shape, frozen=True):
    index: int | None = None
    id: str | int | None = None
    function: Function | None = None


class ContentPart(_Shape, frozen=True):
    type: str | None = None
    text: str | None = None
    thinking: "str | list[ContentPart] | None" = None


class Delta(_Shape, frozen=True):
    content: str | list[ContentPart] | None = None
    refusal: str | None = None
    tool_calls: list[Fragment] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_text: str | None = None
    reasoning_details: list[JsonObject] | None = None
    reasoning_opaque: str | None = None


class Choice(_Shape, frozen=True):
    delta: Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class TokenDetails(_Shape, frozen=True):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class Tokens(_Shape, frozen=True):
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
        if self.total_tokens == prompt + completion + reasoning:  # xAI counts reasoning apart.
            completion += reasoning
        return Usage(prompt, completion, read, cache.cache_write_tokens or 0, reasoning)


class Groq(_Shape, frozen=True):
    usage: Tokens | None = None
    error: Any = None


class Chunk(_Shape, frozen=True):
    id: str | int | None = None
    choices: list[Choice] | None = None
    usage: Tokens | None = None
    x_groq: Groq | None = None
    error: Any = None
    message: Any = None
    """With no `choices` beside it, an error's."""
