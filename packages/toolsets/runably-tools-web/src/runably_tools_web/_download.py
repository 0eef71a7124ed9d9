"""Requests, each to an address that the guard has admitted.

They go straight to a transport, since an httpx client would add cookies and the proxy variables.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, asynccontextmanager, nullcontext, suppress
from functools import cache
from typing import cast

import httpx
from msgspec import Struct

from runably_tools_web._errors import FetchError
from runably_tools_web._guard import Guard
from runably_tools_web._page import Page, check_media_type, too_large
from runably_tools_web._settings import Settings
from runably_tools_web._urls import host_of, is_same_site, parse_url

_MAX_REDIRECTS = 10
_CONNECT_SECONDS = 10
_HEADERS = {
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "Accept-Encoding": "gzip",
    # A pool goes by address, so it would offer one name's TLS connection to another.
    "Connection": "close",
    "User-Agent": "Runably",
}


class Elsewhere(Struct, frozen=True):
    """A redirect that needs an approval of its own."""

    url: str


class Downloader:
    def __init__(self, guard: Guard, settings: Settings) -> None:
        self._guard = guard
        self._settings = settings
        self._tls = cache(httpx.create_ssl_context)

    async def download(self, url: httpx.URL) -> Page | Elsewhere:
        try:
            for _ in range(_MAX_REDIRECTS + 1):
                async with self._get(url) as response:
                    if not response.has_redirect_location:
                        return await self._page(url, response)
                target = _redirect_target(url, response)
                if not is_same_site(url, target):
                    return Elsewhere(str(target))
                url = target
        except (httpx.TransportError, OSError) as error:
            reason = str(error) or type(error).__name__
            raise FetchError(f"The request failed ({reason:.300}). Check the URL.") from error
        raise FetchError(f"It redirects more than {_MAX_REDIRECTS} times. Try another URL.")

    @asynccontextmanager
    async def _get(self, url: httpx.URL) -> AsyncGenerator[httpx.Response]:
        requests = await self._requests(url)
        given = self._settings.transport
        async with (
            nullcontext(given) if given else await asyncio.to_thread(self._new_transport) as via,
            aclosing(await _first_to_connect(via, requests)) as response,
        ):
            yield response

    def _new_transport(self) -> httpx.AsyncBaseTransport:
        """The first call blocks, to load the certificates."""
        return httpx.AsyncHTTPTransport(verify=self._tls(), proxy=self._settings.proxy)

    async def _requests(self, url: httpx.URL) -> list[httpx.Request]:
        """One for each address. The transport never sees the name, so it cannot look it up anew."""
        host = host_of(url)
        addresses = await self._guard.addresses(host)
        if self._settings.proxy:  # It needs the name, and may be the only one that can resolve it.
            return [httpx.Request("GET", url, headers=_HEADERS)]
        if not addresses:
            raise FetchError(f"No address was found for {host}. Check the URL.")
        return [
            httpx.Request(
                "GET",
                url.copy_with(host=str(address)),
                headers={"Host": url.netloc.decode(), **_HEADERS},
                extensions={
                    "sni_hostname": host.removesuffix("."),
                    "timeout": {"connect": _CONNECT_SECONDS},
                },
            )
            for address in addresses
        ]

    async def _page(self, url: httpx.URL, response: httpx.Response) -> Page:
        if not response.is_success:
            status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
            raise FetchError(f"The server answered HTTP {status.strip()}.")
        media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        check_media_type(media_type)
        body = bytearray()
        # The raw stream, since httpx would decompress it without a limit.
        async for chunk in cast("httpx.AsyncByteStream", response.stream):
            body += chunk
            if len(body) > self._settings.max_bytes:
                raise too_large(self._settings.max_bytes)
        compression = response.headers.get("Content-Encoding", "").lower()
        return Page(str(url), media_type, response.charset_encoding, compression, bytes(body))


async def _first_to_connect(
    transport: httpx.AsyncBaseTransport, requests: list[httpx.Request]
) -> httpx.Response:
    for request in requests[:-1]:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return await transport.handle_async_request(request)
    return await transport.handle_async_request(requests[-1])


def _redirect_target(url: httpx.URL, response: httpx.Response) -> httpx.URL:
    try:
        return parse_url(response.headers["Location"], url)
    except FetchError as error:
        raise FetchError(f"It redirects to a URL that cannot be followed. {error}") from error
