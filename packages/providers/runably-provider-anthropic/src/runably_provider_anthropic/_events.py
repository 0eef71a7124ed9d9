"""The shape of a streamed event. Any field may be missing or null, and unknown ones are skipped."""

from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from runably_llm_http import noted
from runably_models import Charges, JsonObject, Usage


class _Shape(Struct, frozen=True, gc=False):
    pass


class OutputDetails(_Shape, frozen=True):
    thinking_tokens: int | None = None


class CacheWrites(_Shape, frozen=True):
    ephemeral_1h_input_tokens: int | None = None


class ServerToolUse(_Shape, frozen=True):
    web_search_requests: int | None = None
    web_fetch_requests: int | None = None


class Tokens(_Shape, frozen=True):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens_details: OutputDetails | None = None
    cache_creation: CacheWrites | None = None
    server_tool_use: ServerToolUse | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: list[JsonObject] | None = None

    def updated(self, later: "Tokens") -> "Tokens":
        """Counts are totals so far, and a later report may leave some out."""
        pairs = zip(astuple(self), astuple(later), strict=True)
        return Tokens(*(old if new is None else new for old, new in pairs))

    def usage(self) -> Usage:
        read, written = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        prompt = (self.input_tokens or 0) + read + written
        thinking = (self.output_tokens_details or OutputDetails()).thinking_tokens or 0
        return Usage(prompt, self.output_tokens or 0, read, written, thinking)

    def charges(self, *, container: bool, hour: bool) -> Charges | None:
        """A container is free beside the web tools. The counts leave out an advisor's work.

        A gateway may not split the writes by lifetime, so `hour` is whether that was asked for.
        """
        asked = CacheWrites(self.cache_creation_input_tokens if hour else 0)
        tools = self.server_tool_use or ServerToolUse()
        searches, writes = tools.web_search_requests or 0, self.cache_creation or asked
        charges = Charges(
            cache_write_1h_tokens=writes.ephemeral_1h_input_tokens or 0,
            searches=searches,
            other_fees=(container and not (searches or tools.web_fetch_requests))
            or any(step.get("type") != "message" for step in self.iterations or ()),
        )
        return noted(charges, self.service_tier, self.speed, self.inference_geo)


class Container(_Shape, frozen=True):
    id: str | None = None


class StopDetails(_Shape, frozen=True):
    explanation: str | None = None


class Status(_Shape, frozen=True):
    """What either end of a message may say about the whole of it."""

    stop_reason: str | None = None
    stop_details: StopDetails | None = None
    container: Container | None = None


class Start(Status, frozen=True):
    id: str | None = None
    model: str | None = None
    content: list[JsonObject] | None = None
    usage: Tokens | None = None


class Delta(Status, frozen=True):
    type: str | None = None
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    partial_json: str | None = None
    content: Any = None
    encrypted_content: Any = None
    citation: Any = None


class Kind(_Shape, frozen=True):
    type: str | None = None


class Event(Kind, frozen=True):
    index: int | None = None
    delta: Delta | None = None
    content_block: JsonObject | None = None
    message: Start | None = None
    usage: Tokens | None = None
    error: Any = None
