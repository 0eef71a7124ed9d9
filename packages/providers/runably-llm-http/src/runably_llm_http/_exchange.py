"""One request and its response, whichever library carries them. Its exceptions stop there."""

import ssl
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Protocol

from runably_llm_http._dialect import WireRequest
from runably_llm_http._errors import ProviderError
from runably_llm_http._lazy import Lazy
from runably_models import ErrorKind

if TYPE_CHECKING:
    import httpx

CONTENT_HEADERS = {
    "accept": "text/event-stream",
    "accept-encoding": "identity",  # A compressor would hold deltas back.
    "content-type": "application/json",
}


class Exchange(Protocol):
    status: int
    headers: Mapping[str, str]
    proxy: str | None
    """The host and port of the proxy that it is known to go through."""

    @property
    def is_read(self) -> bool:
        """Whether the body is known to have been read to its end."""
        ...

    async def read(self) -> bytes | None:
        """The next piece of the body, or None at its end. Raises `ProviderError`."""
        ...

    async def close(self) -> None: ...


Sender = Callable[[WireRequest], Awaitable[Exchange]]
"""Sends a request and awaits the headers. Raises `ProviderError`."""


def _load_pool() -> Sender:
    from runably_llm_http._pool import send

    return send


_pool = Lazy(_load_pool)  # aiohttp takes a long while to import.


async def sender(client: "httpx.AsyncClient | None") -> Sender:
    """The host's client if there is one, or else the shared pool."""
    if client is None:
        return await _pool.get()
    from runably_llm_http._hosts_client import HostsClient

    return HostsClient(client).send


def connection_failure(
    problem: str, fault: BaseException | None = None, *, retry: bool = True
) -> ProviderError:
    message = f"The connection failed: {problem}."
    while fault and not isinstance(fault, ssl.SSLCertVerificationError):
        fault = fault.__cause__ or fault.__context__
    if fault:
        message += " To trust a private authority, name its certificate in SSL_CERT_FILE."
    return ProviderError(ErrorKind.NETWORK, message, retry=retry and not fault)
