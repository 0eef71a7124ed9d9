"""One client, from its first line to its last."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import UNSET

from runably_sdk import RunablyError, SDKBuilder
from runably_server._callbacks import Method
from runably_server._client import Client
from runably_server._errors import ProtocolError, RpcErrorKind, rpc_error
from runably_server._events import MAX_EVENT_BACKLOG, EventRouter, current_request
from runably_server._handshake import INITIALIZE, accept
from runably_server._messages import (
    MAX_MESSAGE_BYTES,
    BadRequest,
    BadResponse,
    Request,
    Response,
    convert,
    encode,
    parse,
)
from runably_server._methods import METHODS, OPEN_ENDED, Methods
from runably_server._outbox import Outbox
from runably_server._params import CancelParams, ProgressParams, RequestId
from runably_server._pipes import private_stdio, read_lines, write_lines
from runably_server._remote import Reporters

MAX_REQUESTS = 10_000

_MAX_BACKLOG = 2 * MAX_EVENT_BACKLOG
_LAST_WORDS = 2.0
_LAST_DEEDS = 10.0
_CANCELLED = "The request was cancelled. If it drove a run, `resume` carries that on."

_log = logging.getLogger("runably.server")

CANCEL = Method(
    "cancel",
    CancelParams,
    type(None),
    'Interrupt a request of the client\'s. It fails with "cancelled" once it has stopped.',
)
PROGRESS = Method("progress", ProgressParams, type(None), "Say how a `call_tool` is going.")
SERVER_METHODS = (INITIALIZE, CANCEL, PROGRESS, *METHODS.values())


async def serve(builder: SDKBuilder) -> None:
    """Serve the builder's runtime on standard input and output, until the client goes.

    That, or cancelling this, interrupts every run and closes the runtime. From the call on, the
    rest of the process finds standard input empty, and what it prints goes to standard error.
    """
    with private_stdio() as (incoming, outgoing):
        lines = read_lines(incoming, MAX_MESSAGE_BYTES)
        await converse(builder, lines, Outbox(partial(write_lines, outgoing)))


async def converse(
    builder: SDKBuilder, lines: AsyncIterator[bytearray], outbox: Outbox, *, detach: bool = False
) -> None:
    """With `detach`, the runs of a client that has gone are seen through to their next exit."""
    connection = _Connection(builder, outbox)
    reading = asyncio.create_task(connection.read(lines))
    writing = asyncio.create_task(outbox.write_until_broken())
    async with AsyncExitStack() as cleanup:
        cleanup.push_async_callback(_stop, writing)
        cleanup.push_async_callback(_flush, outbox, writing)
        cleanup.push_async_callback(connection.close)
        cleanup.push_async_callback(_stop, reading)
        await asyncio.wait([reading, writing], return_when=asyncio.FIRST_COMPLETED)
        if detach:
            await connection.finish_runs()


async def _flush(outbox: Outbox, writing: asyncio.Task[None]) -> None:
    if not writing.done():
        with suppress(TimeoutError):
            await asyncio.wait_for(outbox.drain_to(0), _LAST_WORDS)


async def _stop(task: asyncio.Task[None]) -> None:
    """If the task had failed, raise that."""
    task.cancel()
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()


class _Connection:
    def __init__(self, builder: SDKBuilder, outbox: Outbox) -> None:
        self._builder = builder
        self._outbox = outbox
        self._client = Client(outbox)
        self._events = EventRouter(self._client)
        self._reporters: Reporters = {}
        self._requests: dict[RequestId, asyncio.Task[object]] = {}
        self._runtime = AsyncExitStack()
        self._methods: Methods | None = None

    async def read(self, lines: AsyncIterator[bytearray]) -> None:
        async for line in lines:
            if not line or line.isspace():
                continue
            match message := parse(line):
                case Request():
                    self._take(message)
                case BadRequest(request, error):
                    self._refuse(request, error)
                case Response() | BadResponse():
                    self._client.settle(message)
            await self._outbox.drain_to(_MAX_BACKLOG)

    async def finish_runs(self) -> None:
        """Unless one needs the client, which could never respond."""
        if runs := [task for task in self._requests.values() if task.get_name() != "watch"]:
            finished = asyncio.gather(*runs, return_exceptions=True)
            await self._client.until_needed(finished)

    async def close(self) -> None:
        """A brief request is seen through, since one that is cut may have had its effect."""
        async with self._runtime:
            brief = [task for task in self._requests.values() if task.get_name() not in OPEN_ENDED]
            for task in {*self._requests.values()}.difference(brief):
                task.cancel()
            self._client.give_up()
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(*brief, return_exceptions=True), _LAST_DEEDS)
            await asyncio.gather(*self._requests.values(), return_exceptions=True)

    def _take(self, request: Request) -> None:
        try:
            if request.id is UNSET:
                self._heed(request.method, request.params)
            else:
                self._begin(request.id, request.method, request.params)
        except msgspec.ValidationError as error:
            problem = f"The params of `{request.method}` are wrong: {error}."
            self._refuse(_id_of(request), ProtocolError(RpcErrorKind.INVALID_PARAMS, problem))
        except Exception as error:
            self._refuse(_id_of(request), error)

    def _heed(self, name: str, given: object) -> None:
        if name == CANCEL.name:
            request = convert(given, CancelParams).request
            if (task := self._requests.get(request)) and not self._events.has_ended(request):
                task.cancel()
        elif name == PROGRESS.name:
            params = convert(given, ProgressParams)
            if report := self._reporters.get(params.part):
                report(params.text, params.data)
        else:
            problem = f"There is no notification {name!r}. A request needs an `id`."
            raise ProtocolError(RpcErrorKind.INVALID_REQUEST, problem)

    def _begin(self, request: RequestId, name: str, given: object) -> None:
        if name == INITIALIZE.name:
            self._initialize(request, given)
            return
        if not (method := METHODS.get(name)):
            problem = f"There is no method {name!r}. The methods are: {', '.join(METHODS)}."
            raise ProtocolError(RpcErrorKind.METHOD_NOT_FOUND, problem)
        if not self._methods:
            raise ProtocolError(RpcErrorKind.NOT_INITIALIZED, "Send `initialize` first.")
        if request in self._requests:
            problem = f"The id {request!r} is that of a request in progress. Use a new one."
            raise ProtocolError(RpcErrorKind.INVALID_REQUEST, problem)
        if len(self._requests) >= MAX_REQUESTS:
            problem = f"{MAX_REQUESTS} requests are in progress. Wait for one to end."
            raise ProtocolError(RpcErrorKind.OVERLOADED, problem)
        work = partial(getattr(self._methods, name), convert(given, method.params))
        self._requests[request] = task = asyncio.create_task(self._serve(request, work), name=name)
        task.add_done_callback(partial(self._end, request))

    def _initialize(self, request: RequestId, given: object) -> None:
        """At once, so that a client need not wait for the response before it sends more."""
        if self._methods:
            raise ProtocolError(RpcErrorKind.INVALID_REQUEST, "`initialize` was sent already.")
        result = accept(given, self._builder, self._client, self._reporters)
        sdk = self._builder.build()
        self._runtime.push_async_callback(sdk.close)
        self._methods = Methods(sdk, self._client, self._reporters, self._events)
        self._outbox.add(encode(id=request, result=result))

    async def _serve(self, request: RequestId, work: Callable[[], Awaitable[Any]]) -> None:
        current_request.set(request)
        self._outbox.add(encode(id=request, result=await work()))

    def _end(self, request: RequestId, task: asyncio.Task[object]) -> None:
        """In a callback, since a task that is cancelled before it starts runs no code."""
        del self._requests[request]
        if task.cancelled():
            self._refuse(request, ProtocolError(RpcErrorKind.CANCELLED, _CANCELLED))
        elif error := task.exception():
            self._refuse(request, error)

    def _refuse(self, request: RequestId | None, error: BaseException) -> None:
        if not isinstance(error, RunablyError):
            _log.error("Request %r failed", request, exc_info=error)
        self._outbox.add(encode(id=request, error=rpc_error(error)))


def _id_of(request: Request) -> RequestId | None:
    return None if request.id is UNSET else request.id
