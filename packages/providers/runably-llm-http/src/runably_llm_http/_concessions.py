"""What a request gives up so that its provider takes it, and how long that is remembered."""

import weakref
from collections.abc import Hashable, Mapping
from enum import Enum, auto
from functools import lru_cache

from msgspec import Struct

from runably_llm import Endpoint, LlmRequest
from runably_models import MessageId


class Concessions(Struct, frozen=True, kw_only=True):
    refused: frozenset[str] = frozenset()
    """For `LlmRequest.refused`."""
    settings: Mapping[tuple[str, object], object] = {}
    """From a setting's name and the value that was asked for, to the value to send."""
    output_schema: bool = False
    tool_schemas: frozenset[str] = frozenset()
    """The tools whose schemas go in their descriptions."""
    tools: frozenset[str] = frozenset()
    """Servers' tools that are refused even so, and are left out."""
    media: frozenset[tuple[MessageId, int]] = frozenset()
    """Images and PDFs, each by its place among its message's attachments."""
    reasoning: frozenset[MessageId] = frozenset()

    def __or__(self, other: "Concessions") -> "Concessions":
        if self is NONE or other is NONE:
            return other if self is NONE else self
        return Concessions(
            refused=self.refused | other.refused,
            settings={**self.settings, **other.settings},
            output_schema=self.output_schema or other.output_schema,
            tool_schemas=self.tool_schemas | other.tool_schemas,
            tools=self.tools | other.tools,
            media=self.media | other.media,
            reasoning=self.reasoning | other.reasoning,
        )


NONE = Concessions()


class Scope(Enum):
    """What a concession holds for, with one model. None outlasts the process."""

    ENDPOINT = auto()
    CONVERSATION = auto()
    RUN = auto()


class Memory:
    def __init__(self) -> None:
        self.known = NONE


def memories(endpoint: Endpoint, route: object, request: LlmRequest) -> dict[Scope, Memory]:
    """`route` is the host's own HTTP client, if any, which may lead anywhere."""
    model = endpoint.provider, endpoint.base_url, endpoint.model
    # What is refused can depend on the account, so one tenant's lessons do not bind another.
    key = model, hash(endpoint.api_key), route and weakref.ref(route)
    # Its first message stands for a conversation until a compaction, which is a fresh start.
    first = request.messages[0].id if request.messages else ""
    return {
        Scope.ENDPOINT: _memory(key),
        Scope.CONVERSATION: _memory((key, first)),
        Scope.RUN: request.cache.state((Memory, model), Memory),
    }


@lru_cache(maxsize=4096)
def _memory(key: Hashable) -> Memory:
    return Memory()
