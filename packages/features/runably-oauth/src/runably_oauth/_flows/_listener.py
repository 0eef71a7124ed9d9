"""The loopback server to which the browser brings the authorization code."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from hmac import compare_digest
from http import HTTPStatus
from typing import cast
from urllib.parse import parse_qsl

from runably_oauth._errors import SignInError
from runably_oauth._flows._oauth import unguessable
from runably_oauth._flows._vendors import quotable

_MAX_REQUEST_BYTES = 64 * 1024


class Listener:
    """Waits for the one request to `path` whose parameter `proof_name` is `proof`.

    Any page in the browser can call a loopback port, so every other request is turned away, and
    the wait goes on.
    """

    def __init__(self, path: str, proof_name: str) -> None:
        self.port = 0
        self.proof = unguessable()
        self.connections: set[asyncio.Transport] = set()
        self._path = path
        self._proof_name = proof_name
        self._callbacks: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    def url(self, host: str = "127.0.0.1") -> str:
        return f"http://{host}:{self.port}{self._path}"

    async def callback(self) -> dict[str, str]:
        """Its parameters, which include a `code`."""
        query = await self._callbacks.get()
        if "error" in query or "code" not in query:
            code = query.get("error", "")
            said = quotable(f"{code} {query.get('error_description', '')}")
            raise SignInError(f"The sign-in was not granted: {said} Start it again.", code=code)
        return query

    def answer(self, request: str) -> tuple[HTTPStatus, str]:
        target = re.match(rf"GET {re.escape(self._path)}\?(\S*) ", request)
        if not target:
            return HTTPStatus.NOT_FOUND, "There is nothing here."
        query = dict(parse_qsl(target[1]))
        if not compare_digest(query.get(self._proof_name, "").encode(), self.proof.encode()):
            return HTTPStatus.BAD_REQUEST, "This is not the sign-in that is under way."
        self._callbacks.put_nowait(query)
        return HTTPStatus.OK, "You can close this tab, and go back to where you began."


class _Connection(asyncio.Protocol):
    """No task serves it, so one that the browser opens ahead and never uses holds nothing up."""

    _transport: asyncio.Transport

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._request = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._listener.connections.add(self._transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._listener.connections.discard(self._transport)

    def data_received(self, data: bytes) -> None:
        self._request += data
        if len(self._request) > _MAX_REQUEST_BYTES:
            self._transport.abort()
        elif b"\r\n\r\n" in self._request:
            status, page = self._listener.answer(self._request.decode("latin-1"))
            self._transport.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\n"
                f"content-type: text/plain\r\ncontent-length: {len(page)}\r\n"
                f"cache-control: no-store\r\nconnection: close\r\n\r\n{page}".encode()
            )
            self._transport.close()


@asynccontextmanager
async def listen(
    path: str, *, port: int = 0, proof_name: str = "state"
) -> AsyncGenerator[Listener]:
    """Bound on entry, so that the browser cannot take the code to another program."""
    listener = Listener(path, proof_name)
    try:
        server = await asyncio.get_running_loop().create_server(
            lambda: _Connection(listener), "127.0.0.1", port
        )
    except OSError:
        raise SignInError(
            f"Cannot listen on 127.0.0.1:{port} for the browser. Another sign-in, of Runably or "
            "another program, may be using it. End that, and try again."
        ) from None
    listener.port = server.sockets[0].getsockname()[1]
    try:
        yield listener
    finally:
        server.close()
        for connection in [*listener.connections]:
            connection.close()
