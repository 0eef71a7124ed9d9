"""From a provider's row to a client that uses what is stored for it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from runably_llm import Endpoint, LlmClient, Provider
from runably_models import Clock, ConfigurationError
from runably_oauth._client import RefreshingLlmClient
from runably_oauth._credential import ApiKey, Credential, SignIn
from runably_oauth._endpoints import OAuthEndpoints
from runably_oauth._refresher import OAuthRefresher
from runably_oauth._store import CredentialStore
from runably_oauth._subscriptions import is_usual_address, subscription_endpoint

if TYPE_CHECKING:
    import httpx


class Credentials:
    """Making one does no I/O, and `client` only reads the store: a refresh waits for a request."""

    def __init__(
        self,
        store: CredentialStore,
        *,
        endpoints: OAuthEndpoints | None = None,
        http_client: "httpx.AsyncClient | None" = None,
        clock: Clock | None = None,
    ) -> None:
        self._store = store
        self._endpoints = endpoints or OAuthEndpoints()
        self._refresher = OAuthRefresher(
            store, endpoints=endpoints, http_client=http_client, clock=clock
        )

    async def client(
        self,
        row: Provider,
        model: str,
        *,
        name: str | None,
        base_url: str | None,
        connect: Callable[[Endpoint], LlmClient],
    ) -> LlmClient | None:
        """A client on the credential called `name`, or else on the provider's default one.

        None means that no default one can be used. A named one that cannot is never passed over:
        that raises `ConfigurationError`. `connect` must go by `endpoint.provider.dialect`, which
        for a sign-in need not be the row's.
        """
        provider, address = row.id.lower(), base_url or row.base_url
        match credential := await self._find(provider, name):
            case None:
                return None
            case ApiKey(key=key):
                return connect(Endpoint(row, model, address or "", key.reveal()))
            case SignIn() if address and not is_usual_address(provider, address):
                if name is None:
                    return None
                raise ConfigurationError(
                    f"The sign-in {name!r} is sent only to {provider}'s own hosts. "
                    "Leave the base URL out, or use an API key with it."
                )
            case SignIn():
                return RefreshingLlmClient(
                    credential,
                    self._refresher,
                    lambda now: connect(subscription_endpoint(now, row, model, self._endpoints)),
                )

    async def key(self, row: Provider, *, name: str | None) -> str | None:
        """The same credential, for a provider that has no sign-in."""
        credential = await self._find(row.id.lower(), name)
        return credential.key.reveal() if isinstance(credential, ApiKey) else None

    async def _find(self, provider: str, name: str | None) -> Credential | None:
        credential = await self._store.get(provider if name is None else name)
        if credential is None and name is not None:
            raise ConfigurationError(
                f"There is no stored credential {name!r}. "
                "Store a key or a sign-in under that name, or name another."
            )
        if credential and credential.provider != provider:
            raise ConfigurationError(
                f"The credential {credential.name!r} is for {credential.provider}, not {provider}. "
                f"Use a model of {credential.provider}, or another credential."
            )
        return credential
