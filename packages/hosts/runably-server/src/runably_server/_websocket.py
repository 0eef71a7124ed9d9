"""The protocol on a WebSocket, as an ASGI app: one message to a frame."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, MutableMapping
from contextlib import suppress
from hmac import compare_digest
from typing import Any, TypeAlias
from urllib.parse import parse_qs

from runably_sdk import ConfigurationError, SDKBuilder
from runably_server._outbox import Outbox
from runably_server._server import converse

_Message: TypeAlias = MutableMapping[str, Any]
_Receive: TypeAlias = Callable[[], Awaitable[_Message]]
_Send: TypeAlias = Callable[[_Message], Awaitable[None]]

_SUBPROTOCOL = "runably"


class WebSocketServer:
    """An ASGI app for a WebSocket route. Each client gets a runtime of its own, as on stdio.

    Whoever holds the token can use every session and run any tool, so it is for the operator.
    """

    def __init__(self, new_builder: Callable[[], Awaitable[SDKBuilder]], *, token: str) -> None:
        if not token:
            raise ConfigurationError("The token is empty. Give a long random one.")
        self._new_builder = new_builder
        self._token = token.encode()

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        await receive()  # The request to connect.
        if not self._holds_token(scope):
            await send({"type": "websocket.close"})
            return
        builder = await self._new_builder()
        offered = _SUBPROTOCOL in scope.get("subprotocols", ())
        await send({"type": "websocket.accept", "subprotocol": _SUBPROTOCOL if offered else None})

        async def write(lines: list[bytes]) -> None:
            # What a server raises for a client that has gone varies. The reader hears of it too.
            with suppress(OSError, RuntimeError):
                for line in lines:
                    await send({"type": "websocket.send", "text": line[:-1].decode()})

        detach = parse_qs(scope["query_string"]).get(b"detach") == [b"true"]
        await converse(builder, _frames(receive), Outbox(write), detach=detach)

    def _holds_token(self, scope: Mapping[str, Any]) -> bool:
        """A browser can set no header, so it names the token as a subprotocol."""
        scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        named = f"bearer.{self._token.hex()}".encode()
        return (scheme.lower() == b"bearer" and compare_digest(given, self._token)) or any(
            compare_digest(each.encode(), named) for each in scope.get("subprotocols", ())
        )


async def _frames(receive: _Receive) -> AsyncIterator[bytearray]:
    while (message := await receive())["type"] == "websocket.receive":
        yield bytearray(message.get("bytes") or (message.get("text") or "").encode())
        await asyncio.sleep(0)  # A client that never pauses must not starve the runs.
