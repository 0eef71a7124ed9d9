"""From "provider/model" to a client, by way of the provider's row."""

import asyncio
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

from runably_llm import Endpoint, LlmClient, ModelCatalog, ModelInfo, Provider
from runably_models import ConfigurationError, ModelRef
from runably_routing._table import PROVIDERS, SCENARIO_DIALECT, key_in


@dataclass(frozen=True)
class _Added:
    row: Provider | None
    base_url: str | None
    api_key: str | None = field(repr=False)


_EVERY_PROVIDER = {name: _Added(row, None, None) for name, row in PROVIDERS.items()}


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


class ProviderResolver:
    """Resolves the models of the providers that were added. `dialects` makes their clients.

    The key is the session's credential, or else `api_key`, the environment's or the stored one.
    """

    def __init__(
        self,
        dialects: Mapping[str, Callable[[Endpoint], LlmClient]],
        *,
        catalog: ModelCatalog,
        credentials: StoredCredentials,
        load_scenario: Callable[[str], LlmClient],
    ) -> None:
        self._dialects = dialects
        self._catalog = catalog
        self._credentials = credentials
        self._load_scenario = load_scenario
        self._added: dict[str, _Added] = {}

    def add(
        self, provider: str | Provider, *, api_key: str | None = None, base_url: str | None = None
    ) -> None:
        """Enable a known provider, or a row of your own. Nothing is checked until `resolve`."""
        if isinstance(provider, Provider):
            self._added[provider.id.lower()] = _Added(provider, base_url, api_key)
        else:
            name = provider.strip().lower()
            self._added[name] = _Added(PROVIDERS.get(name), base_url, api_key)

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
        base_url = model.base_url or added.base_url or row.base_url
        if not base_url:
            raise ConfigurationError(
                f"{row.id} has no address of its own. Give one as `base_url` (--base-url on the "
                "command line), as in 'http://localhost:8080/v1'."
            )
        # A blank key from the host is no key: it must not fall back to the process's own.
        key = key_in(os.environ, row) if added.api_key is None else added.api_key
        connect = partial(self._connect, await self._catalog.lookup(model))
        if credential is not None or key is None:
            stored = await self._credentials.client(
                row, model.name, name=credential, base_url=base_url, connect=connect
            )
            if stored:
                return stored
        endpoint = Endpoint(row, model.name, base_url, key)
        at_home = endpoint.base_url.rstrip("/") == (row.base_url or "").rstrip("/")
        if row.key_required and at_home and not endpoint.api_key:
            raise _no_key(row, given=added.api_key is not None)
        return connect(endpoint)

    def _connect(self, info: ModelInfo | None, endpoint: Endpoint) -> LlmClient:
        return self._dialects[endpoint.provider.dialect](replace(endpoint, info=info))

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
