"""aiohttp's connection pool as an httpx transport: one per event loop, shared by every client."""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from contextvars import ContextVar
from functools import cache
from typing import Any, cast
from urllib import request as urllib

import aiohttp
import httpx
from aiohttp.http import HttpProcessingError

from runably_llm_http._lazy import Lazy

_CONNECT_TIMEOUT = 30
_IDLE_TIMEOUT = 60  # Long enough for most tools, and shorter than NAT gateways' own limits.
_HEAD_BYTES, _PIECE_BYTES = 64 * 1024, 1024 * 1024
_FAULTS = (aiohttp.ClientError, HttpProcessingError, OSError)
_DROPPED = (
    aiohttp.ClientOSError,
    aiohttp.ClientConnectionResetError,
    aiohttp.ServerDisconnectedError,
)

_dialled = ContextVar[list[object]]("dialled")
_pools: dict[asyncio.AbstractEventLoop, tuple["Pool", AsyncGenerator["Pool", None]]] = {}


async def shared_pool() -> "Pool":
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        keeper = _keep(loop)
        _pools[loop] = (await anext(keeper), keeper)
        for other in [*_pools]:  # A loop that was closed by hand never finalised its keeper.
            if other.is_closed() and (abandoned := _pools.pop(other, None)):
                await abandoned[1].aclose()
    return _pools[loop][0]


async def _keep(loop: asyncio.AbstractEventLoop) -> AsyncGenerator["Pool", None]:
    """A loop closes its suspended generators as it shuts down, so nobody need close the pool."""
    pool = Pool()
    try:
        yield pool
    finally:
        _pools.pop(loop, None)
        await pool.aclose()


class Pool(httpx.AsyncBaseTransport):
    """It follows no redirect, keeps no cookie, and reads the proxy variables once."""

    def __init__(self) -> None:
        self._reusing = _session(
            aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_TIMEOUT, socket_factory=_dial)
        )
        self._fresh = _session(aiohttp.TCPConnector(limit=0, force_close=True))
        self._proxies = urllib.getproxies_environment()
        self._tls = _tls_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        body, dialled = b"".join(cast("httpx.ByteStream", request.stream)), list[object]()
        _dialled.set(dialled)
        try:
            try:
                response = await self._send(self._reusing, request, body)
            except _DROPPED as fault:
                if dialled or isinstance(fault, aiohttp.ClientConnectorError):
                    raise
                # The server had let go of an idle connection, and perhaps of the others too.
                response = await self._send(self._fresh, request, body)
        except _FAULTS as fault:
            raise _translated(fault) from fault
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        await self._reusing.close()
        await self._fresh.close()

    async def _send(
        self, session: aiohttp.ClientSession, request: httpx.Request, body: bytes
    ) -> aiohttp.ClientResponse:
        url = str(request.url)
        proxy = self._proxy_for(request.url) if self._proxies else None
        secure = url.startswith("https:") or (proxy or "").startswith("https:")
        headers = [(name.decode(), value.decode()) for name, value in request.headers.raw]
        return await session.request(
            request.method,
            url,
            headers=[*headers, ("content-length", str(len(body)))],
            data=body if len(body) <= _HEAD_BYTES else _pieces(memoryview(body)),
            allow_redirects=False,
            proxy=proxy,
            ssl=await self._tls.get() if secure else True,
        )

    def _proxy_for(self, url: httpx.URL) -> str | None:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not proxy:
            return None
        port = url.port or (443 if url.scheme == "https" else 80)
        if cast("Any", urllib).proxy_bypass_environment(f"{url.host}:{port}", self._proxies):
            return None
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        if not proxy.startswith(("http://", "https://")):
            raise httpx.UnsupportedProtocol(
                "the proxy variable names no HTTP proxy. For SOCKS, supply an httpx client"
            )
        return proxy


class _Body(httpx.AsyncByteStream):
    """Not a generator, so one that is abandoned leaves the loop nothing to finalise."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        content = self._response.content
        try:
            data = await content.readany()
        except _FAULTS as fault:
            # aiohttp reports a broken connection ahead of the bytes that came before the break.
            content.set_exception(cast("Any", None))
            data = content.read_nowait()
            content.set_exception(fault)
            if not data:
                raise _translated(fault) from fault
        if not data:
            raise StopAsyncIteration
        return data

    async def aclose(self) -> None:
        # A finished body has given its connection back. Any other must stop at once.
        if (connection := self._response.connection) and connection.transport:
            connection.transport.abort()
        self._response.close()


async def _pieces(body: memoryview) -> AsyncIterator[memoryview]:
    """aiohttp copies the first to join it to the headers. Between the others the loop can run."""
    yield body[:_HEAD_BYTES]
    for start in range(_HEAD_BYTES, len(body), _PIECE_BYTES):
        yield body[start : start + _PIECE_BYTES]


def _session(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_TIMEOUT),
    )


def _dial(address: aiohttp.AddrInfoType) -> socket.socket:
    """Tells a request that its connection is new, far more cheaply than aiohttp's tracing."""
    _dialled.get().append(address)
    return socket.socket(*address[:3])


@cache
def _tls_context(*ca_variables: str | None) -> Lazy[ssl.SSLContext]:
    """One context for as long as the CA variables, which httpx reads, stay the same."""

    def make() -> ssl.SSLContext:
        try:
            return httpx.create_ssl_context()
        except OSError as error:
            raise httpx.UnsupportedProtocol(
                f"no certificates could be loaded ({error}). Check SSL_CERT_FILE and SSL_CERT_DIR"
            ) from error

    return Lazy(make)


def _translated(fault: Exception) -> httpx.TransportError:
    """aiohttp's own text for some of these quotes the proxy's URL, password and all."""
    match fault:
        case aiohttp.ClientHttpProxyError():
            return httpx.ProxyError(f"the proxy answered HTTP {fault.status}")
        case aiohttp.InvalidURL():
            return httpx.UnsupportedProtocol("the base URL or the proxy variable is malformed")
        case aiohttp.ClientResponseError() | HttpProcessingError():
            return httpx.RemoteProtocolError("the answer is not valid HTTP")
        case aiohttp.ClientPayloadError() | aiohttp.ServerDisconnectedError():
            return httpx.ReadError("it was closed before the reply ended")
        case _:
            return httpx.NetworkError(str(fault))
