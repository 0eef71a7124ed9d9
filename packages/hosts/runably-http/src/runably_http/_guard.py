"""Keeps other sites' pages from driving the app with a visitor's cookies or network."""

import re
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


class Guard:
    def __init__(self, app: ASGIApp, hosts: Collection[str], origins: Collection[str]) -> None:
        self._app = app
        self._hosts = {_without_port(host) for host in hosts}
        self._origins = origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and (refusal := self._refusal(Headers(scope=scope))):
            app = refusal if scope["type"] == "http" else WebSocketClose(1008)
        await app(scope, receive, send)

    def _refusal(self, headers: Headers) -> PlainTextResponse | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._hosts & {"*", _without_port(host)}:
            return PlainTextResponse("This Host is not among the app's `hosts`.", 400)
        if origin not in (None, f"http://{host}", f"https://{host}", *self._origins):
            return PlainTextResponse("This Origin is not among the app's `origins`.", 403)
        return None


def _without_port(host: str) -> str:
    return re.sub(r":\d+$", "", host.lower())
