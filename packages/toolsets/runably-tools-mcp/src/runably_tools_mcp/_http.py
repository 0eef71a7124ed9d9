"""A server at a streamable HTTP address."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, cast

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from runably_tools_mcp._call import current_call
from runably_tools_mcp._config import McpHttpServer
from runably_tools_mcp._errors import McpError
from runably_tools_mcp._link import MAX_MESSAGE_BYTES, TOO_LARGE
from runably_tools_mcp._oauth import user_auth
from runably_tools_mcp._proxies import Transport, proxy_note
from runably_tools_mcp._tokens import Tokens
from runably_tools_mcp._variables import Variables


class HttpLink:
    def __init__(self, config: McpHttpServer, tokens: Tokens, variables: Variables) -> None:
        self._url = _checked_url(variables.expand(config.url).strip())
        self._headers = httpx2.Headers({"Accept-Encoding": "identity"})
        for name, value in variables.expand_secrets(config.headers).items():
            line = f"{name}: {value.strip()}"
            if not (line.isascii() and line.isprintable()):
                raise McpError(f"Its header {name!r} holds a line break or is not ASCII.")
            self._headers[name] = value.strip()
        self.auth = (
            None
            if "Authorization" in self._headers or httpx2.URL(self._url).userinfo
            else user_auth(self._url, config.oauth, tokens, variables)
        )
        self._sse = config.sse
        self._cause: str | None = None

    def cause(self) -> str | None:
        return self._cause

    def last_output(self) -> str:
        return ""

    @asynccontextmanager
    async def open(self) -> AsyncGenerator[Any]:
        client = httpx2.AsyncClient(
            headers=self._headers,
            auth=self.auth,
            timeout=None,  # Each request has its own deadline.
            transport=Transport(),
            event_hooks={"response": [self._inspect]},
        )
        try:
            async with self._streams(client) as streams:
                yield streams
        finally:
            with anyio.CancelScope(shield=True):
                await client.aclose()

    def _streams(self, client: httpx2.AsyncClient) -> AbstractAsyncContextManager[Any]:
        if self._sse:
            return sse_client(
                self._url,
                httpx_client_factory=lambda headers=None, timeout=None, auth=None: client,
                max_sse_event_size=MAX_MESSAGE_BYTES,
            )
        return streamable_http_client(
            self._url,
            http_client=client,
            max_sse_event_size=MAX_MESSAGE_BYTES,
            keep_open_on_network_error=True,
        )

    async def _inspect(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            if response.is_success and (call := current_call.get()):
                call.accepted = True
            refused = response.status_code in (401, 403, 404, 405, 407) or response.is_server_error
            advice = "Check its `url`, its `headers` and that it is up."
            status = f"It answered with HTTP status {response.status_code}. {advice}"
            self._cause = status + proxy_note(self._url) if refused else None
        if not response.headers.get("Content-Type", "").lower().startswith("text/event-stream"):
            response.stream = _Bounded(response)


class _Bounded(httpx2.AsyncByteStream):
    """A body that is read whole. The `mcp` package bounds only a stream's events."""

    def __init__(self, response: httpx2.Response) -> None:
        self._stream = cast("httpx2.AsyncByteStream", response.stream)
        self._encoding = response.headers.get("Content-Encoding", "identity")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if self._encoding.lower() != "identity":  # It could unpack to any size.
            raise httpx2.StreamError("It compressed its answer, though it was asked not to.")
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_MESSAGE_BYTES:
                raise httpx2.StreamError(TOO_LARGE)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def _checked_url(text: str) -> str:
    try:
        url = httpx2.URL(text)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise McpError("Its `url` must be an address that begins with http:// or https://.")
    return text
