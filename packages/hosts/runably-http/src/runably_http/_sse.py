"""A response of server-sent events, which lasts until its updates or its reader end."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import ExitStack, aclosing
from typing import Protocol

import msgspec
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from runably_http._feed import Ended, Update
from runably_http._worker import Worker
from runably_sdk import Component, JsonObject, get_logger

_log = get_logger(Component.SESSION)
_KEEP_ALIVE = 15.0
_CUT = Ended(None, "The stream was cut short, but the reply goes on. Reconnect to get it.")
_HEADERS = {"cache-control": "no-cache, no-transform", "x-accel-buffering": "no"}


class Writer(Protocol):
    """One protocol's mapping, for one response."""

    @property
    def headers(self) -> Iterable[tuple[str, str]]: ...

    @property
    def trailer(self) -> bytes: ...

    def begin(self, prompt: str | None) -> Iterator[JsonObject]: ...

    def write(self, update: Update) -> Iterator[JsonObject]: ...


class Reply(msgspec.Struct, frozen=True):
    prompt: str | None
    """The id of the stored message that it answers."""
    updates: AsyncGenerator[list[Update], None]


class EventStreamResponse(Response):
    """`held` is let go when the response ends."""

    media_type = "text/event-stream"

    def __init__(self, reply: Reply, writer: Writer, worker: Worker, held: ExitStack) -> None:
        self.status_code = 200
        self.init_headers(_HEADERS | dict(writer.headers))
        self._reply = reply
        self._writer = writer
        self._worker = worker
        self._held = held

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(body: bytes, *, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": body, "more_body": more})

        async def pump() -> None:
            await write(_frames(self._writer.begin(self._reply.prompt)))
            async with aclosing(self._reply.updates) as batches:
                async for updates in batches:
                    if body := b"".join(_frames(self._writer.write(each)) for each in updates):
                        await write(body)

        async def until_gone() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        with self._held:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            cut = asyncio.Future[None]()
            writing, gone = asyncio.create_task(pump()), asyncio.create_task(until_gone())
            self._worker.streams[cut] = writing
            try:
                ends = [writing, gone, cut]
                while not any(end.done() for end in ends):
                    done, _ = await asyncio.wait(
                        ends, timeout=_KEEP_ALIVE, return_when=asyncio.FIRST_COMPLETED
                    )
                    if not done:
                        await write(b":\n\n")
                left = gone.done()
            finally:
                del self._worker.streams[cut]
                writing.cancel()
                gone.cancel()
                fault, _ = await asyncio.gather(writing, gone, return_exceptions=True)
            if not left:
                if isinstance(fault, Exception):
                    _log.warning("A stream broke off", exc_info=fault)
                last = _frames(self._writer.write(_CUT)) if fault else b""
                await write(last + self._writer.trailer, more=False)


def _frames(events: Iterable[JsonObject]) -> bytes:
    return b"".join(b"data: " + msgspec.json.encode(event) + b"\n\n" for event in events)
