"""Puts routing, the dialects, the catalog and stored credentials together."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from msgspec import Struct

from runably_llm import Endpoint, LlmClient, ModelCatalog, Provider
from runably_models import Clock
from runably_oauth import Credentials, CredentialStore
from runably_routing import ProviderResolver

if TYPE_CHECKING:
    import httpx

SILENCE_TIMEOUT = 300.0

# Named, not imported, so that a run loads only the dialect that it speaks.
_CLIENTS = {
    "anthropic-messages": ("runably_provider_anthropic", "AnthropicClient"),
    "cohere-v2": ("runably_provider_cohere", "CohereClient"),
    "gemini": ("runably_provider_google", "GeminiClient"),
    "openai-chat": ("runably_provider_openai", "ChatCompletionsClient"),
    "openai-responses": ("runably_provider_openai", "ResponsesClient"),
}


@dataclass(frozen=True)
class ProviderChoice:
    provider: str | Provider
    api_key: str | None = field(default=None, repr=False)
    base_url: str | None = None


class ProviderWiring(Struct, kw_only=True):
    choices: tuple[ProviderChoice, ...] = ()
    http_client: "httpx.AsyncClient | None" = None
    silence_timeout: float = SILENCE_TIMEOUT

    def resolver(
        self, catalog: ModelCatalog, store: CredentialStore, clock: Clock
    ) -> ProviderResolver:
        options = {
            "http_client": self.http_client,
            "silence_timeout": self.silence_timeout,
            "clock": clock,
        }
        resolver = ProviderResolver(
            {dialect: partial(_connect, *where, options) for dialect, where in _CLIENTS.items()},
            catalog=catalog,
            credentials=Credentials(store, http_client=self.http_client, clock=clock),
            load_scenario=_load_scenario,
        )
        for choice in self.choices:
            resolver.add(choice.provider, api_key=choice.api_key, base_url=choice.base_url)
        return resolver


def _connect(
    module: str, name: str, options: Mapping[str, object], endpoint: Endpoint
) -> LlmClient:
    return getattr(import_module(module), name)(endpoint, **options)


def _load_scenario(path: str) -> LlmClient:
    from runably_provider_mock import scenario_client

    return scenario_client(path)
