"""One turn of a model, as a stream of events."""

from collections.abc import AsyncGenerator, Sequence
from typing import Protocol

from msgspec import Struct, field

from runably_llm._encoding import EncodingCache
from runably_models import (
    JsonObject,
    Message,
    MessageId,
    ModelSettings,
    ProviderToolSpec,
    StreamEvent,
    SystemPrompt,
    ToolSpec,
)


class LlmRequest(Struct, frozen=True, kw_only=True):
    """Everything a model needs for one turn.

    The history is always sendable: every call has its result and a unique id, and there is no
    error part and no empty message.
    """

    messages: Sequence[Message]
    prompts: frozenset[MessageId] = frozenset()
    """The messages to be answered. If a part of one cannot be sent, a client gives an `Error`."""
    system: SystemPrompt = SystemPrompt()
    tools: Sequence[ToolSpec] = ()
    provider_tools: Sequence[ProviderToolSpec] = ()
    """Those for the provider to run. A client whose provider lacks one gives an `Error`."""
    settings: ModelSettings = ModelSettings()
    output_schema: JsonObject | None = None
    """The shape of the final answer, with an object at its root. A client enforces it where its
    provider can. The system prompt asks for it too, and the loop checks it."""
    max_retries: int = 0
    """How often the client may send the same request again, before any content has come."""
    refused: frozenset[str] = frozenset()
    """What the provider has refused, such as a field by its name. A client fills it in itself."""
    cache: EncodingCache = field(default_factory=EncodingCache)
    """The same object for every turn of a run."""

    @property
    def setup(self) -> object:
        """Equal for two requests that differ only in the messages after the first."""
        tools = (*self.tools,), (*self.provider_tools,)
        opening = self.messages[:1]
        return self.system, tools, self.settings, self.output_schema, self.refused, opening


class LlmClient(Protocol):
    """A model. It streams one reply for each request."""

    def stream(self, request: LlmRequest) -> AsyncGenerator[StreamEvent, None]:
        """Stream one reply, ending with `Completed` or `Error`. Closing it cancels the request.

        A provider's failure is an `Error` event, not an exception. The client retries only before
        the first content; after it, retrying is the loop's job.
        """
        ...
