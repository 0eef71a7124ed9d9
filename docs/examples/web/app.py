"""A support chat whose runs outlive the tab, and whose approvals outlive the server.

It keeps no state of its own: each request brings the ids that it needs.
"""

import argparse
import asyncio
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import uvicorn
from sse_starlette import EventSourceResponse
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runably_sdk import (
    Answer,
    ConflictError,
    InvalidInputError,
    Match,
    MockLlmClient,
    NotFoundError,
    RunablyError,
    RunablySDK,
    SqliteStorage,
    ToolContext,
    Turn,
    tool,
)


@tool(approval=True)
async def refund(order: str, cents: int, ctx: ToolContext[None]) -> str:
    """Refund an order."""
    print(f"Paying back {cents} cents on {order}, key {ctx.idempotency_key}", flush=True)
    return f"Refunded {cents} cents."


class Said(msgspec.Struct):
    text: Annotated[str, msgspec.Meta(pattern=r"\S")]
    conversation: str | None = None


class Decided(msgspec.Struct):
    conversation: str
    wait: str
    allow: bool


def create_app(sdk: RunablySDK) -> Starlette:
    async def say(request: Request) -> Response:
        said = msgspec.json.decode(await request.body(), type=Said)
        if said.conversation is None:
            session = await sdk.create_session()
        else:
            session = (await sdk.get_conversation(said.conversation)).session
        # The SDK owns the run, so it goes on whatever becomes of this request.
        started = await sdk.start(session, said.text, conversation=said.conversation)
        return JSONResponse({"conversation": started.conversation}, 202)

    async def decide(request: Request) -> Response:
        decided = msgspec.json.decode(await request.body(), type=Decided)
        answer = Answer.allow(decided.wait) if decided.allow else Answer.deny(decided.wait)
        started = await sdk.start_resume(decided.conversation, [answer])
        return JSONResponse({"conversation": started.conversation}, 202)

    async def watch(request: Request) -> Response:
        conversation = await sdk.get_conversation(request.path_params["conversation"])

        async def events():
            # First a snapshot of what is stored, then each event, with no gap and no repeat.
            async with aclosing(sdk.watch(conversation.id)) as items:
                async for item in items:
                    yield {"data": msgspec.json.encode(item).decode()}

        return EventSourceResponse(events())

    @asynccontextmanager
    async def lifespan(_: Starlette):
        async with sdk:
            yield

    return Starlette(
        routes=[
            Route("/messages", say, methods=["POST"]),
            Route("/answers", decide, methods=["POST"]),
            Route("/events/{conversation}", watch),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"]),
            Middleware(same_origin_only),
        ],
        exception_handlers={
            msgspec.MsgspecError: partial(refuse, 400),
            RecursionError: partial(refuse, 400),
            InvalidInputError: partial(refuse, 400),
            NotFoundError: partial(refuse, 404),
            ConflictError: partial(refuse, 409),
            RunablyError: partial(refuse, 500),
        },
        lifespan=lifespan,
        max_body_size=100_000,
    )


async def refuse(status: int, _: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), status)


def same_origin_only(app: ASGIApp) -> ASGIApp:
    """Any site that the user visits can reach loopback. None may call this app, or frame it."""
    policy = (b"content-security-policy", b"default-src 'self'; frame-ancestors 'none'")

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], policy]
            await send(message)

        if scope["type"] == "http":
            headers = Headers(scope=scope)
            own = f"{scope['scheme']}://{headers['host']}"
            if headers.get("origin", own) != own:
                return await PlainTextResponse("Wrong origin.", 403)(scope, receive, send)
        return await app(scope, receive, send_with_policy)

    return guarded


def scripted_model() -> MockLlmClient:
    def slowly(text: str) -> Turn:
        turn = Turn()
        for word in text.split():
            turn = turn.text(f"{word} ").wait(partial(asyncio.sleep, 0.1))
        return turn

    offer = slowly("I am sorry to hear that. I can refund order A-17, once a person approves.")
    model = MockLlmClient(default=offer.tool_call("refund", {"order": "A-17", "cents": 900}))
    model.when(Match.has_tool_result(containing="Refunded")).reply(slowly("It is on its way."))
    model.when(Match.has_tool_result()).reply(slowly("The refund was not approved."))
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", metavar="PROVIDER/MODEL", help="default: a scripted one")
    parser.add_argument("--port", type=int, default=8000)
    arguments = parser.parse_args()

    builder = RunablySDK.builder().with_toolsets([refund]).with_storage(SqliteStorage("chat.db"))
    if arguments.model:
        builder.with_provider(arguments.model.partition("/")[0])
    sdk = builder.with_model(arguments.model or scripted_model()).build()
    uvicorn.run(create_app(sdk), host="127.0.0.1", port=arguments.port)


if __name__ == "__main__":
    main()
