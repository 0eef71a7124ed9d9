"""The HTTP host on uvicorn, for whoever holds one token."""

import asyncio
import os
import secrets
import socket
from argparse import Namespace
from collections.abc import Awaitable, Callable, Generator
from contextlib import contextmanager
from ipaddress import ip_address

import uvicorn
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from runably_cli._settings import load_settings
from runably_cli._streams import Streams
from runably_http import Limits, Visible, create_app
from runably_sdk import ConfigurationError, SDKBuilder, Session
from runably_server import MAX_MESSAGE_BYTES, WebSocketServer

TOKEN_VARIABLE = "RUNABLY_TOKEN"
_TO_CLOSE = 25


async def serve_http(
    new_builder: Callable[[], Awaitable[SDKBuilder]], arguments: Namespace, streams: Streams
) -> None:
    given = os.environ.pop(TOKEN_VARIABLE, "").strip()  # So that no child process inherits it.
    settings, token = load_settings(), given or secrets.token_urlsafe(32)
    with listen(*arguments.http) as listener:
        async with (await new_builder()).build() as sdk:
            workspace = await sdk.open_workspace(arguments.folder or ".")
            session = await sdk.create_session(
                workspace.root, id=f"http-{workspace.id}", exist_ok=True
            )
            session = await sdk.update_session(session, mode=settings.mode)

            async def authenticate(request: HTTPConnection) -> Session | None:
                return session if holds(request, token) else None

            app = create_app(
                sdk,
                authenticate=authenticate,
                agent=settings.agent,
                visible=Visible(errors=True),  # The token's holder is the user of this machine.
                hosts=_hosts(arguments.http[0], listener),
                origins=arguments.origin,
                limits=Limits(streams=1024, runs=256),
                resume_only=session,  # The store also has the user's runs in other folders.
            )
            streams.err.write(f"Serving {workspace.root} at {url_of(listener)}\n")
            if not given:
                streams.err.write(f"Token: {token}\n")
            await run_until_stopped(
                with_rpc(app, WebSocketServer(new_builder, token=token)), listener
            )


def with_rpc(app: ASGIApp, rpc: ASGIApp) -> ASGIApp:
    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        is_rpc = scope["type"] == "websocket" and scope["path"] == "/rpc"
        await (rpc if is_rpc else app)(scope, receive, send)

    return route


def holds(request: HTTPConnection, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), token.encode())


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigurationError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None


def url_of(listener: socket.socket) -> str:
    return f"http://{_name_of(listener)}:{listener.getsockname()[1]}"


def _name_of(listener: socket.socket) -> str:
    address: str = listener.getsockname()[0]
    return f"[{address}]" if ":" in address else address


def _hosts(given: str, listener: socket.socket) -> list[str]:
    """On every interface it can go by any name, and the token alone guards it."""
    everywhere = ip_address(listener.getsockname()[0]).is_unspecified
    return ["*"] if everywhere else [given, _name_of(listener), "localhost"]


async def run_until_stopped(app: ASGIApp, listener: socket.socket, grace: int = _TO_CLOSE) -> None:
    config = uvicorn.Config(
        app,
        log_config=None,
        timeout_graceful_shutdown=grace,
        ws="websockets-sansio",
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    except asyncio.CancelledError:  # To be stopped is how a server ends.
        server.should_exit = True
        await serving


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Generator[None]:
        """The command has its own handlers, which cancel its task."""
        yield
