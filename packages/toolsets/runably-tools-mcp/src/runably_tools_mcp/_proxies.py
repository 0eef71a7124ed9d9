"""The host's proxy and certificates, for HTTP servers and for programs."""

import os

import httpx2

from runably_models import proxy_for

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)


def network_variables() -> dict[str, str]:
    """What `npx` or `uvx` needs to download a server. A proxy's password is a secret like any."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in _CERTIFICATES or (name.lower() in _PROXIES and "@" not in value)
    }


class Transport(httpx2.AsyncBaseTransport):
    """It reads the proxy variables as models' requests do, which is not how httpx2 would."""

    def __init__(self) -> None:
        self._routes: dict[str | None, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        proxy = proxy_for(str(request.url), os.environ)
        try:
            return await self._route(proxy).handle_async_request(request)
        except (httpx2.ConnectError, httpx2.ProxyError) as error:
            if not proxy:
                raise
            raise httpx2.ConnectError(f"{error} ({_through(proxy)})", request=request) from None

    async def aclose(self) -> None:
        for route in self._routes.values():
            await route.aclose()

    def _route(self, proxy: str | None) -> httpx2.AsyncHTTPTransport:
        if proxy not in self._routes:
            limits = httpx2.Limits(max_connections=None)
            try:
                self._routes[proxy] = httpx2.AsyncHTTPTransport(proxy=proxy, limits=limits)
            except (ValueError, ImportError, httpx2.InvalidURL):
                raise httpx2.ProxyError("The proxy must be an http or https address") from None
        return self._routes[proxy]


def proxy_note(url: str) -> str:
    proxy = proxy_for(url, os.environ)
    return f" The request went {_through(proxy)}." if proxy else ""


def _through(proxy: str) -> str:
    address = proxy.partition("://")[2].rpartition("@")[2]
    return f"through the proxy {address}, which NO_PROXY can skip"
