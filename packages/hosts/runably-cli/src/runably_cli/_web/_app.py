"""The page's files, and the few lists that it needs beyond the protocol."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from runably_cli._http import holds
from runably_sdk import NotFoundError, RunablyError, RunablySDK

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    # With trusted types and no policy for them, the browser refuses to parse any string as HTML.
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}
_NO_TOKEN = "Open the address that `runably web` printed. It has a new token each time it starts."

_Query = Mapping[str, str]


def create_page(sdk: RunablySDK, token: str, setup: Mapping[str, str | None]) -> Starlette:
    """It blocks. `setup` is what a new conversation starts with."""

    async def settings(_: _Query) -> object:
        return setup

    async def conversations(_: _Query) -> object:
        return [
            {"id": c.id, "title": c.title, "status": c.status, "updated_at": c.updated_at}
            for c in await sdk.list_conversations(order="recent")
        ]

    async def requests(query: _Query) -> object:
        sent = await sdk.requests(query.get("conversation", ""))
        return [
            {"index": index, "turn": each.turn, "reply": each.reply, "breaks": each.breaks}
            for index, each in enumerate(sent)
        ]

    async def request(query: _Query) -> object:
        index = 0
        async for body in sdk.request_bodies(query.get("conversation", "")):
            if str(index) == query.get("index"):
                return msgspec.Raw(body)
            index += 1
        raise NotFoundError("request", query.get("index", ""))

    async def guarded(read: Callable[[_Query], Awaitable[object]], asked: Request) -> Response:
        if not holds(asked, token):
            return PlainTextResponse(_NO_TOKEN, 401, _HEADERS)
        try:
            found = await read(asked.query_params)
        except RunablyError as error:
            return PlainTextResponse(str(error), 400, _HEADERS)
        return Response(msgspec.json.encode(found), 200, _HEADERS, "application/json")

    lists = settings, conversations, requests, request
    routes = [Route(f"/api/{read.__name__}", partial(guarded, read)) for read in lists]
    for file in Path(__file__).with_name("static").iterdir():
        page = Response(file.read_bytes(), 200, _HEADERS, _TYPES.get(file.suffix))
        routes.append(Route(f"/{file.name.removesuffix('index.html')}", page))
    return Starlette(routes=routes)
