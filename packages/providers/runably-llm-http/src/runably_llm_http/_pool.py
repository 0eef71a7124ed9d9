"""Requests through aiohttp's connection pool: one per event loop, shared by every client."""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any, cast

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from runably_llm_http._dialect import WireRequest
from runably_llm_http._errors import ProviderError
from runably_llm_http._exchange import CONTENT_HEADERS, Exchange, connection_failure
from runably_llm_http._lazy import Lazy
from runably_models import proxy_for

_CONNECT_TIMEOUT = 30
_IDLE_TIMEOUT = 60  # Long enough for most tools, and shorter than NAT gateways' own limits.
_HEAD_BYTES, _PIECE_BYTES = 64 * 1024, 1024 * 1024
_LOW_WATER = 64 * 1024  # Below it, aiohttp resumes its parser for each chunk that is taken.
_FAULTS = (aiohttp.ClientError, HttpProcessingError, OSError)
_DROPPED = (
    aiohttp.ClientOSError,
    aiohttp.ClientConnectionResetError,
    aiohttp.ServerDisconnectedError,
)
_HEADERS = {**CONTENT_HEADERS, "user-agent": "runably"}
_MALFORMED = "the base URL or the proxy variable is malformed"

_dialled = ContextVar[list[object]]("dialled")
_pools: dict[asyncio.AbstractEventLoop, tuple["Pool", AsyncGenerator["Pool", None]]] = {}


async def send(wire: WireRequest) -> Exchange:
    return await (await _shared_pool()).send(wire)


async def _shared_pool() -> "Pool":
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


class Pool:
    """It follows no redirect, keeps no cookie, and reads the proxy variables once."""

    def __init__(self) -> None:
        self._reusing = _session(
            aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_TIMEOUT, socket_factory=_dial)
        )
        self._fresh = _session(aiohttp.TCPConnector(limit=0, force_close=True))
        self._environ = dict(os.environ)
        self._route = lru_cache(maxsize=256)(self._find_route)
        self._tls = _tls_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))

    async def send(self, wire: WireRequest) -> Exchange:
        url, proxy = self._route(wire.url)
        via = proxy.host_port_subcomponent if proxy else None
        dialled = list[object]()
        _dialled.set(dialled)
        try:
            try:
                response = await self._post(self._reusing, url, proxy, wire)
            except _DROPPED as fault:
                if dialled or isinstance(fault, aiohttp.ClientConnectorError):
                    raise
                # The server had let go of an idle connection, and perhaps of the others too.
                response = await self._post(self._fresh, url, proxy, wire)
        except _FAULTS as fault:
            failure = _failure(fault)
            failure.proxy = via
            raise failure from None
        return _Response(response, via)

    async def aclose(self) -> None:
        await self._reusing.close()
        await self._fresh.close()

    async def _post(
        self, session: aiohttp.ClientSession, url: URL, proxy: URL | None, wire: WireRequest
    ) -> aiohttp.ClientResponse:
        body = wire.body
        secure = url.scheme == "https" or (proxy and proxy.scheme == "https")
        return await session.request(
            wire.method,
            url,
            headers={**_HEADERS, **wire.headers, "content-length": str(len(body))},
            data=body if len(body) <= _HEAD_BYTES else _pieces(memoryview(body)),
            allow_redirects=False,
            proxy=proxy,
            ssl=await self._tls.get() if secure else True,
        )

    def _find_route(self, address: str) -> tuple[URL, URL | None]:
        try:
            # An address that is already escaped must stay as it is, since it may have been signed.
            url = URL(address, encoded=address.isascii())
            proxy = URL(named) if (named := proxy_for(address, self._environ)) else None
        except ValueError:
            raise connection_failure(_MALFORMED, retry=False) from None
        if proxy is not None and not proxy.host:
            raise connection_failure(_MALFORMED, retry=False)
        if proxy and proxy.scheme not in ("http", "https"):
            problem = "the proxy variable names no HTTP proxy. For SOCKS, supply an httpx client"
            raise connection_failure(problem, retry=False)
        return url, proxy


class _Response:
    def __init__(self, response: aiohttp.ClientResponse, proxy: str | None) -> None:
        self.status = response.status
        self.headers: Mapping[str, str] = response.headers
        self.proxy = proxy
        self._response = response

    @property
    def is_read(self) -> bool:
        return self._response.content.at_eof()

    async def read(self) -> bytes | None:
        content = self._response.content
        try:
            return await content.readany() or None
        except _FAULTS as fault:
            # aiohttp reports a broken connection ahead of the bytes that came before the break.
            content.set_exception(cast("Any", None))
            data = content.read_nowait()
            content.set_exception(fault)
            if not data:
                raise _failure(fault) from None
            return data

    async def close(self) -> None:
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
        read_bufsize=_LOW_WATER,
    )


def _dial(address: tuple[int, int, int, str, Any]) -> socket.socket:
    """Tells a request that its connection is new, far more cheaply than aiohttp's tracing."""
    _dialled.get().append(address)
    return socket.socket(*address[:3])


@cache
def _tls_context(file: str | None, folder: str | None) -> Lazy[ssl.SSLContext]:
    def make() -> ssl.SSLContext:
        import certifi

        try:
            if folder and not file:
                return ssl.create_default_context(capath=folder)
            return ssl.create_default_context(cafile=file or certifi.where())
        except OSError as error:
            problem = f"no certificates could be loaded ({error}). Check SSL_CERT_FILE"
            raise connection_failure(f"{problem} and SSL_CERT_DIR", retry=False) from None

    return Lazy(make)


def _failure(fault: Exception) -> ProviderError:
    """aiohttp's own text for some of these quotes the proxy's URL, password and all."""
    match fault:
        case aiohttp.ClientHttpProxyError():
            return connection_failure(f"the proxy answered HTTP {fault.status}")
        case aiohttp.InvalidURL():
            return connection_failure(_MALFORMED, retry=False)
        case aiohttp.ClientResponseError() | HttpProcessingError():
            return connection_failure("the answer is not valid HTTP")
        case aiohttp.ClientPayloadError() | aiohttp.ServerDisconnectedError():
            return connection_failure("it was closed before the reply ended")
        case _:
            return connection_failure(str(fault) or type(fault).__name__, fault)
