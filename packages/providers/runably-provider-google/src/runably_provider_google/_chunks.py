"""The shape of a streamed chunk. Any field may be missing or null, and unknown ones are skipped."""

from typing import Any

from msgspec import Struct

from runably_models import JsonObject, Usage


class _Shape(Struct, frozen=True, gc=False, rename="camel"):
    pass


class Call(_Shape, frozen=True):
    id: str | None = None
    name: str | None = None
    args: Any = None
    will_continue: bool | None = None


class Content(_Shape, frozen=True):
    parts: list[JsonObject] | None = None
    """Left as they are, since one of an unknown kind may have to go back whole."""


class Grounding(_Shape, frozen=True):
    web_search_queries: list[str] | None = None
    grounding_chunks: Any = None


class Candidate(_Shape, frozen=True):
    index: int | None = None
    content: Content | None = None
    finish_reason: str | None = None
    finish_message: str | None = None
    continuation_token: str | None = None
    grounding_metadata: Grounding | None = None
    url_context_metadata: Any = None


class Feedback(_Shape, frozen=True):
    block_reason: str | None = None
    block_reason_message: str | None = None


class Tokens(_Shape, frozen=True):
    prompt_token_count: int | None = None
    tool_use_prompt_token_count: int | None = None
    cached_content_token_count: int | None = None
    candidates_token_count: int | None = None
    thoughts_token_count: int | None = None
    service_tier: str | None = None
    traffic_type: str | None = None

    def usage(self) -> Usage:
        thoughts = self.thoughts_token_count or 0
        return Usage(
            input_tokens=(self.prompt_token_count or 0) + (self.tool_use_prompt_token_count or 0),
            output_tokens=(self.candidates_token_count or 0) + thoughts,
            cache_read_tokens=self.cached_content_token_count or 0,
            reasoning_tokens=thoughts,
        )


class Chunk(_Shape, frozen=True):
    response_id: str | None = None
    candidates: list[Candidate] | None = None
    prompt_feedback: Feedback | None = None
    usage_metadata: Tokens | None = None
    error: Any = None
    response: "Chunk | None" = None
    """Code Assist wraps each chunk in another."""
