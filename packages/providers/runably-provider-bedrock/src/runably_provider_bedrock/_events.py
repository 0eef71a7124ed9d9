"""The shape of a streamed event. Any field may be missing or null, and unknown ones are skipped."""

from msgspec import Struct

from runably_llm_http import noted
from runably_models import Charges, Usage


class _Shape(Struct, frozen=True, gc=False, rename="camel"):
    pass


class ToolUse(_Shape, frozen=True):
    tool_use_id: str | None = None
    name: str | None = None
    type: str | None = None
    input: str | None = None


class Reasoning(_Shape, frozen=True):
    text: str | None = None
    signature: str | None = None
    redacted_content: str | None = None


class Addition(_Shape, frozen=True):
    text: str | None = None
    reasoning_content: Reasoning | None = None
    tool_use: ToolUse | None = None


class Block(_Shape, frozen=True):
    content_block_index: int | None = None
    start: Addition | None = None
    delta: Addition | None = None


class Stop(_Shape, frozen=True):
    stop_reason: str | None = None


class CacheWrite(_Shape, frozen=True):
    ttl: str | None = None
    input_tokens: int | None = None


class Tokens(_Shape, frozen=True):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None
    cache_details: list[CacheWrite] | None = None


class Tier(_Shape, frozen=True):
    type: str | None = None
    latency: str | None = None


class Metadata(_Shape, frozen=True):
    usage: Tokens | None = None
    service_tier: Tier | None = None
    performance_config: Tier | None = None

    def tokens(self) -> Usage | None:
        if not (used := self.usage):
            return None
        read, written = used.cache_read_input_tokens or 0, used.cache_write_input_tokens or 0
        prompt = (used.input_tokens or 0) + read + written
        return Usage(prompt, used.output_tokens or 0, read, written)

    def charges(self, *, other_fees: bool, ttl: str | None) -> Charges | None:
        """`ttl` is the cache's lifetime that was asked for, in case the usage does not tell it."""
        used = self.usage or Tokens()
        writes = used.cache_details or [CacheWrite(ttl, used.cache_write_input_tokens)]
        for_an_hour = sum(write.input_tokens or 0 for write in writes if write.ttl == "1h")
        charges = Charges(cache_write_1h_tokens=for_an_hour, other_fees=other_fees)
        tier, speed = self.service_tier or Tier(), self.performance_config or Tier()
        return noted(charges, tier.type, speed.latency)


class Event(_Shape, frozen=True):
    content_block_delta: Block | None = None
    content_block_start: Block | None = None
    content_block_stop: Block | None = None
    message_start: Stop | None = None
    message_stop: Stop | None = None
    metadata: Metadata | None = None
