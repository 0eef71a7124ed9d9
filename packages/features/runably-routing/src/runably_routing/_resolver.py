"""From "provider/model" to a client, by way of the provider's row."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Protocol, TypedDict, Unpack

from msgspec import structs

from runably_llm import (
    CloudCredentials,
    Endpoint,
    KeyFunction,
    LlmClient,
    ModelCatalog,
    Price,
    Provider,
    Quirk,
)
from runably_models import ConfigurationError, JsonObject, ModelRef
from runably_routing._clouds import model_of, placed
from runably_routing._environment import base_url_in, first_set
from runably_routing._facts import RowCatalog
from runably_routing._table import PROVIDERS, SCENARIO_DIALECT


@dataclass(eq=False, repr=False)  # It holds a key.
class _Added:
    row: Provider | None
    base_url: str | None = None
    api_key: str | KeyFunction | None = None
    credentials: CloudCredentials | None = None


class ProviderOptions(TypedDict, total=False):
    """The fields of a `Provider` that can be set as it is enabled."""

    headers: Mapping[str, str]
    max_output_tokens: int | None
    temperature: float | None
    extra: JsonObject
    silence_timeout: float | None
    deployments: Mapping[str, str]
    prices: Mapping[str, Price]
    region: str | None
    project: str | None


_EVERY_PROVIDER = {name: _Added(row) for name, row in PROVIDERS.items()}


class StoredCredentials(Protocol):
    async def client(
        self,
        row: Provider,
        model: str,
        *,
        name: str | None,
        base_url: str | None,
        connect: Callable[[Endpoint], LlmClient],
    ) -> LlmClient | None:
        """A client on the named credential, or on the provider's default one if there is one."""
        ...

    async def key(self, row: Provider, *, name: str | None) -> str | None:
        """The same credential, for a provider that has no sign-in."""
        ...


class ProviderResolver:
    """Resolves the models of the providers that were added. `dialects` makes their clients.

    The key is the session's credential, or else `api_key`, the environment's or the stored one.
    With none, `cloud_credentials` gives those that a row's cloud finds in its usual places.
    """

    def __init__(
        self,
        dialects: Mapping[str, Callable[[Endpoint], LlmClient]],
        *,
        catalog: ModelCatalog,
        credentials: StoredCredentials,
        load_scenario: Callable[[str], LlmClient],
        cloud_credentials: Callable[[Provider], Awaitable[CloudCredentials]],
    ) -> None:
        self._dialects = dialects
        self.catalog: ModelCatalog = RowCatalog(catalog, self._locate)
        """The one given, with the rows' own deployments and prices."""
        self._cloud_credentials = cloud_credentials
        self._credentials = credentials
        self._load_scenario = load_scenario
        self._added: dict[str, _Added] = {}

    def add(
        self,
        provider: str | Provider,
        *,
        api_key: str | KeyFunction | None = None,
        base_url: str | None = None,
        credentials: CloudCredentials | None = None,
        **options: Unpack[ProviderOptions],
    ) -> None:
        """Enable a known provider, or a row of your own. Nothing is checked until `resolve`."""
        if isinstance(provider, Provider):
            name, row = provider.id.lower(), provider
        else:
            name = provider.strip().lower()
            row = PROVIDERS.get(name)
        self._added[name] = _Added(
            row and structs.replace(row, **options), base_url, api_key, credentials
        )

    def add_every_known(self) -> None:
        self._added = _EVERY_PROVIDER | self._added

    async def resolve(self, model: ModelRef, credential: str | None = None) -> LlmClient:
        added = self._added.get(model.provider.lower())
        if added is None or (row := added.row) is None:
            raise self._not_added(model.provider.lower())
        if row.dialect == SCENARIO_DIALECT:
            return await asyncio.to_thread(self._load_scenario, model.name)
        if row.dialect not in self._dialects:
            raise ConfigurationError(
                f"{row.id} speaks the dialect {row.dialect!r}, for which there is no client. "
                f"The dialects are: {', '.join(sorted(self._dialects))}."
            )
        return await self._client(row, added, model, credential)

    async def keyless(self, model: ModelRef) -> LlmClient | None:
        """A client that is good only for writing requests, if the model speaks a dialect."""
        added = self._added.get(model.provider.lower())
        if not (added and (row := added.row) and row.dialect in self._dialects):
            return None
        known = model.base_url or self._locate(row.id)[1] or row.base_url
        model = structs.replace(model, base_url=known or "http://unknown.invalid")
        row = structs.replace(row, project=row.project or "unknown")  # No body holds either.
        return await self._client(row, replace(added, api_key="none"), model, None)

    async def _client(
        self, row: Provider, added: _Added, model: ModelRef, credential: str | None
    ) -> LlmClient:
        base_url = model.base_url or self._locate(row.id)[1] or row.base_url
        if not base_url and row.cloud not in ("aws", "gcp"):
            raise _no_address(row)
        info = await self.catalog.lookup(model)
        name = model_of(row, model.name)

        def connect(endpoint: Endpoint) -> LlmClient:
            deployment = None if name == model.name else model.name
            endpoint = replace(endpoint, model=name, deployment=deployment, info=info)
            return self._dialects[endpoint.provider.dialect](endpoint)

        # A blank key from the host is no key: it must not fall back to the process's own.
        key, identity = added.api_key, added.credentials
        if credential is not None:
            key, identity = None, None
        elif key is None and identity is None:
            key = first_set(os.environ, (*row.token_variables, *row.key_variables))
            if first_set(os.environ, row.token_variables):
                row = _taking_bearers(row)
        if key is None and identity is None:
            if row.cloud:
                key = await self._credentials.key(row, name=credential)
                identity = None if key else await self._cloud_credentials(row)
            elif stored := await self._credentials.client(
                row, model.name, name=credential, base_url=base_url, connect=connect
            ):
                return stored
        row, base_url = await placed(row, model.name, base_url, os.environ, identity)
        if callable(key):
            row = _taking_bearers(row) if row.cloud else row
            return connect(Endpoint(row, name, base_url or "", key_function=key))
        endpoint = Endpoint(row, name, base_url or "", key, credentials=identity)
        at_home = endpoint.base_url.rstrip("/") == (row.base_url or "").rstrip("/")
        if row.key_required and at_home and not (endpoint.api_key or identity):
            raise _no_key(row, given=added.api_key is not None)
        return connect(endpoint)

    def _locate(self, provider: str) -> tuple[Provider | None, str | None]:
        added = self._added.get(provider.lower())
        if added is None or added.row is None:
            return None, None
        return added.row, added.base_url or base_url_in(os.environ, added.row)

    def _not_added(self, name: str) -> ConfigurationError:
        from difflib import get_close_matches

        if name in PROVIDERS:
            return ConfigurationError(
                f"The provider {name!r} is not set up. "
                f"Add `.with_provider({name!r})` to the builder."
            )
        known = sorted({*PROVIDERS, *(key for key, added in self._added.items() if added.row)})
        guess = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, known, 1))
        return ConfigurationError(
            f"There is no provider {name!r}.{guess} The providers are: {', '.join(known)}. "
            "For another service, use 'openai-compatible' with its base URL."
        )


def _no_key(row: Provider, *, given: bool) -> ConfigurationError:
    variables = " or ".join(row.key_variables)
    if given:
        remedy = "The `api_key` that was passed is blank"
    else:
        remedy = f"Set {variables}, pass `api_key`" if variables else "Pass `api_key`"
        remedy += f" or run `runably login {row.id}`"
    return ConfigurationError(f"{row.id} needs a key. {remedy}.")


def _no_address(row: Provider) -> ConfigurationError:
    if row.base_url_variables:
        remedy = (
            f"Set {row.base_url_variables[0]}, or give `base_url` (--base-url on the command line)"
        )
    else:
        remedy = (
            "Give one as `base_url` (--base-url on the command line), "
            "as in 'http://localhost:8080/v1'"
        )
    return ConfigurationError(f"{row.id} has no address of its own. {remedy}.")


def _taking_bearers(row: Provider) -> Provider:
    return structs.replace(row, quirks=row.quirks | {Quirk.BEARER_KEY})
