"""From a model's name to its client."""

from typing import Protocol

from runably_llm._client import LlmClient
from runably_models import ConfigurationError, ModelRef


class LlmResolver(Protocol):
    """Turns a model's name into a client."""

    async def resolve(self, model: ModelRef, credential: str | None = None) -> LlmClient:
        """The client for a model. Raises `ConfigurationError` if there can be none.

        `credential` names the session's own, which must then be the one that is used.
        """
        ...


class NullResolver:
    """Knows no model."""

    async def resolve(self, model: ModelRef, credential: str | None = None) -> LlmClient:
        raise ConfigurationError(
            f"No provider is set up for {model}. "
            f"Add `.with_provider({model.provider!r})` to the builder, or pass a client as `model`."
        )
