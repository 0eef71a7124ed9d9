"""The routes."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack
from inspect import isawaitable, iscoroutinefunction
from typing import Any, TypeAlias

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from runably_http import _ag_ui_request, _ai_sdk_request, _ai_sdk_stream
from runably_http._branches import Branch
from runably_http._chats import Chat, Host, only
from runably_http._feed import Ended
from runably_http._guard import LOOPBACK, Guard
from runably_http._limits import Limits, Slots, body_of
from runably_http._posts import AnswerError
from runably_http._sse import EventStreamResponse, Reply, Writer
from runably_http._view import Visible
from runably_http._worker import Worker
from runably_sdk import (
    AgentDefinition,
    Component,
    ConfigurationError,
    ConflictError,
    InvalidInputError,
    NotFoundError,
    RemoteRuns,
    RunablyError,
    RunablySDK,
    Session,
    Wait,
    get_logger,
)

_log = get_logger(Component.SESSION)
_JSON = "application/json"

_Caller: TypeAlias = Session | str | None
_Handler: TypeAlias = Callable[[Request, Session], Awaitable[Response | tuple[Reply, Writer]]]


def create_app(
    sdk: RunablySDK,
    *,
    authenticate: Callable[[Request], _Caller | Awaitable[_Caller]],
    agent: str | AgentDefinition | None = None,
    fleet: RemoteRuns | None = None,
    may_answer: Callable[[Session, Wait], bool | Awaitable[bool]] | None = None,
    visible: Visible | None = None,
    hosts: Iterable[str] = LOOPBACK,
    origins: Iterable[str] = (),
    limits: Limits | None = None,
    grace: float = 20.0,
    resume_only: Session | str | None = None,
) -> Starlette:
    """An ASGI app for `useChat` and AG-UI clients. It never closes `sdk`.

    Args:
        authenticate: Gives the caller's session, or its id. None is a 401.
        agent: The agent that a new chat begins with.
        fleet: A `Fleet` to hand the runs to, in place of driving them here.
        may_answer: Whether a session may answer a wait in its chat. By default it may answer all.
        visible: What a browser may see.
        hosts: The names that the app is reached by, or "*" for any.
        origins: Other sites whose pages may call it, such as "https://app.example.com".
        limits: For each session.
        grace: The seconds that a turn has to end in, once the server is told to stop.
        resume_only: The one session whose due runs it carries on, if other programs share the
            store. By default it carries on those of all.
    """
    if not callable(authenticate):
        raise InvalidInputError("`authenticate` is a function from a request to its session.")
    hosts, origins = _listed(hosts), [origin.lower().rstrip("/") for origin in _listed(origins)]
    if "*" in origins:
        raise InvalidInputError("Name each of the `origins`, or any page could act as its visitor.")
    limits, runs = limits or Limits(), fleet or sdk
    worker, streams = Worker(sdk, runs, grace, resume_only), Slots(limits.streams, "requests open")

    async def allows(session: Session, wait: Wait) -> bool:
        return not may_answer or bool(await _called(may_answer, session, wait))

    host = Host(
        sdk=sdk,
        runs=runs,
        agent=agent,
        may_answer=allows,
        visible=visible or Visible(),
        run_slots=Slots(limits.runs, "runs going"),
        worker=worker,
    )

    def route(method: str, path: str, handle: _Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            worker.admit()
            if not (caller := await _called(authenticate, request)):
                raise HTTPException(401, "Sign in first.", {"www-authenticate": "Bearer"})
            session = caller if isinstance(caller, Session) else await _session(sdk, caller)
            with ExitStack() as held:
                if handle is not stop:  # That is how a session at its limit makes room.
                    held.enter_context(streams.one(session.id))
                if isinstance(answer := await handle(request, session), Response):
                    return answer
                return EventStreamResponse(*answer, worker, held.pop_all())

        return Route(path, endpoint, methods=[method])

    async def body(request: Request) -> bytes:
        if request.headers.get("content-type", "").split(";")[0].strip().lower() != _JSON:
            raise HTTPException(415, f"The content type must be {_JSON}.")
        return await body_of(request, limits.body_bytes)

    async def find(session: Session, chat: str, *, with_history: bool = False) -> Chat:
        branch = await Branch.find(sdk, session, chat)
        return Chat(host, session, branch, with_history=with_history)

    async def named(request: Request, session: Session) -> Chat:
        return await find(session, request.path_params["chat"])

    async def chat(request: Request, session: Session) -> tuple[Reply, Writer]:
        post, writer = _ai_sdk_request.read(await body(request))
        return await (await find(session, post.chat)).post(post), writer

    async def ag_ui(request: Request, session: Session) -> tuple[Reply, Writer]:
        post, writer = _ag_ui_request.read(await body(request))
        try:
            return await (await find(session, post.chat, with_history=True)).post(post), writer
        except AnswerError as error:
            return only(Ended(None, error.detail)), writer

    async def messages(request: Request, session: Session) -> Response:
        return _json(_ai_sdk_stream.messages_of(await (await named(request, session)).items()))

    async def stream(request: Request, session: Session) -> Response | tuple[Reply, Writer]:
        reply = await (await named(request, session)).reattach()
        return (reply, _ai_sdk_stream.Writer()) if reply else Response(status_code=204)

    async def watch(request: Request, session: Session) -> tuple[Reply, Writer]:
        return await (await named(request, session)).watch(), _ai_sdk_stream.WatchWriter()

    async def stop(request: Request, session: Session) -> Response:
        if "content-type" in request.headers:  # A form always has one.
            await body(request)
        return _json({"stopped": await (await named(request, session)).stop()})

    def refuse(request: Request, error: Exception) -> Response:
        match error:
            case NotFoundError():
                return PlainTextResponse("There is no such chat.", 404)
            case ConflictError():
                return PlainTextResponse("This chat is busy. Wait for its reply, or stop it.", 409)
            case InvalidInputError() | ClientDisconnect():
                return PlainTextResponse(str(error), 400)
            case _:
                _log.error("A request to %s failed", request.url.path, exc_info=error)
                text = str(error) if host.visible.errors else "The server could not take this."
                return PlainTextResponse(text, 500)

    cors = Middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=("GET", "POST"),
        allow_headers=("*",),
        allow_credentials=True,
    )
    return Starlette(
        routes=[
            route("POST", "/api/chat", chat),
            route("GET", "/api/chat/{chat:path}/stream", stream),
            route("GET", "/api/chat/{chat:path}/watch", watch),
            route("POST", "/api/chat/{chat:path}/stop", stop),
            route("GET", "/api/chat/{chat:path}", messages),
            route("POST", "/ag-ui", ag_ui),
        ],
        middleware=[Middleware(Guard, hosts, origins), *([cors] if origins else [])],
        exception_handlers={RunablyError: refuse, ClientDisconnect: refuse},
        lifespan=worker.lifespan,
    )


async def _session(sdk: RunablySDK, session: str) -> Session:
    try:
        return await sdk.get_session(session)
    except NotFoundError:
        raise ConfigurationError(
            f"`authenticate` gave {session!r}, and there is no such session. "
            "Have it return `await sdk.create_session(id=..., exist_ok=True)`."
        ) from None


def _json(value: object) -> Response:
    headers = {"cache-control": "no-store"}
    return Response(msgspec.json.encode(value), headers=headers, media_type=_JSON)


def _listed(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


async def _called(function: Callable[..., Any], *arguments: object) -> Any:
    """A plain function may block, so it gets a thread."""
    direct = iscoroutinefunction(function)
    value = function(*arguments) if direct else await run_in_threadpool(function, *arguments)
    return await value if isawaitable(value) else value
