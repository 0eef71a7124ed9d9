"""Puts routing, the dialects, the catalog and stored credentials together."""

import asyncio
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from runably_llm import CloudCredentials, Endpoint, KeyFunction, LlmClient, ModelCatalog, Provider
from runably_models import Clock, ConfigurationError
from runably_routing import ProviderOptions, ProviderResolver

if TYPE_CHECKING:
    import httpx

    from runably_oauth import Credentials, CredentialStore

SILENCE_TIMEOUT = 300.0

# Named, not imported, so that a run loads only the dialect that it speaks.
_CLIENTS = {
    "anthropic-messages": ("runably_provider_anthropic", "AnthropicClient"),
    "bedrock-converse": ("runably_provider_bedrock", "ConverseClient"),
    "cohere-v2": ("runably_provider_cohere", "CohereClient"),
    "gemini": ("runably_provider_google", "GeminiClient"),
    "openai-chat": ("runably_provider_openai", "ChatCompletionsClient"),
    "openai-responses": ("runably_provider_openai", "ResponsesClient"),
}
_CLOUDS = {
    "aws": ("runably_credentials_aws", "AwsCredentials"),
    "azure": ("runably_credentials_azure", "AzureCredentials"),
    "gcp": ("runably_credentials_gcp", "GoogleCredentials"),
}


@dataclass(eq=False, repr=False)  # It holds a key.
class ProviderChoice:
    provider: str | Provider
    api_key: str | KeyFunction | None = None
    base_url: str | None = None
    credentials: CloudCredentials | None = None
    options: ProviderOptions = field(default_factory=ProviderOptions)


class ProviderWiring(Struct, kw_only=True):
    choices: tuple[ProviderChoice, ...] = ()
    every_known: bool = False
    http_client: "httpx.AsyncClient | None" = None
    silence_timeout: float = SILENCE_TIMEOUT
    credentials: "CredentialStore | None" = None

    def resolver(self, catalog: ModelCatalog, home: Path, clock: Clock) -> ProviderResolver:
        access = _Access(copy(self), home, clock)
        resolver = ProviderResolver(
            dict.fromkeys(_CLIENTS, access.connect),
            catalog=catalog,
            credentials=access,
            load_scenario=_load_scenario,
            cloud_credentials=access.cloud_credentials,
        )
        if self.every_known:
            resolver.add_every_known()
        for choice in self.choices:
            resolver.add(
                choice.provider,
                api_key=choice.api_key,
                base_url=choice.base_url,
                credentials=choice.credentials,
                **choice.options,
            )
        return resolver


class _Access:
    """Makes clients. A dialect, and the code for stored credentials, load on first use."""

    def __init__(self, wiring: ProviderWiring, home: Path, clock: Clock) -> None:
        self.wiring = wiring
        self.home = home
        self.clock = clock
        self.clouds: dict[str | None, CloudCredentials] = {}

    def connect(self, endpoint: Endpoint) -> LlmClient:
        module, name = _CLIENTS[endpoint.provider.dialect]
        return getattr(import_module(module), name)(
            endpoint,
            http_client=self.wiring.http_client,
            silence_timeout=self.wiring.silence_timeout,
            clock=self.clock,
        )

    async def client(self, row: Provider, model: str, **options: Any) -> LlmClient | None:
        return await self._credentials.client(row, model, **options)

    async def key(self, row: Provider, *, name: str | None) -> str | None:
        return await self._credentials.key(row, name=name)

    async def cloud_credentials(self, row: Provider) -> CloudCredentials:
        """One for each cloud, since it keeps its token."""
        if row.cloud not in self.clouds:
            self.clouds.setdefault(row.cloud, await asyncio.to_thread(_usual_credentials, row))
        return self.clouds[row.cloud]

    @cached_property
    def _credentials(self) -> "Credentials":
        from runably_oauth import Credentials, FileCredentialStore

        store = self.wiring.credentials or FileCredentialStore(self.home / "credentials")
        return Credentials(store, http_client=self.wiring.http_client, clock=self.clock)


def _usual_credentials(row: Provider) -> CloudCredentials:
    module, name = _CLOUDS[str(row.cloud)]
    if not find_spec(module):
        variables = " or ".join((*row.key_variables, *row.token_variables, "`api_key`"))
        raise ConfigurationError(
            f"{row.id} has no key in {variables}. To use the cloud's usual credentials, "
            f"install runably-sdk[{row.cloud}], or for the command runably-cli[{row.cloud}]."
        )
    return getattr(import_module(module), name)()


def _load_scenario(path: str) -> LlmClient:
    from runably_provider_mock import scenario_client

    return scenario_client(path)
