"""Just enough HTTP/1.1. `GET /stats` returns the counters; `DELETE /stats` also resets them."""

import asyncio
import itertools
import json
import re
import ssl
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial

_LENGTH = re.compile(rb"(?i)\r\ncontent-length:\s*(\d+)")

stats = Counter[str]()


@dataclass(frozen=True)
class Post:
    path: bytes
    body: bytes
    new_connection: bool
    writer: asyncio.StreamWriter


Handler = Callable[[Post], Awaitable[None]]
"""Writes the response. A `ValueError` becomes a 400."""


def dumps(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def json_response(value: object, status: bytes = b"200 OK") -> bytes:
    body = dumps(value)
    head = b"HTTP/1.1 %b\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % (status, len(body)) + body


async def stream(writer: asyncio.StreamWriter, events: Iterable[bytes | float]) -> None:
    """Send each SSE event as its own HTTP chunk. A number is a pause, in seconds."""
    out = [b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n"]
    out.append(b"transfer-encoding: chunked\r\n\r\n")
    for event in events:
        if isinstance(event, bytes):
            out.append(b"%x\r\n%b\r\n" % (len(event), event))
        elif event:
            writer.write(b"".join(out))
            out.clear()
            await writer.drain()
            await asyncio.sleep(event)
    writer.write(b"".join([*out, b"0\r\n\r\n"]))


async def listen(handler: Handler, tls: ssl.SSLContext | None = None) -> int:
    """Serve on a free port, which it returns."""
    connection = partial(_connection, handler)
    server = await asyncio.start_server(
        connection, "127.0.0.1", 0, ssl=tls, backlog=4096, limit=1 << 20
    )
    return server.sockets[0].getsockname()[1]


def serve(handler: Handler) -> None:
    """Print the port, and serve until killed."""

    async def forever() -> None:
        print(await listen(handler), flush=True)
        await asyncio.Event().wait()

    asyncio.run(forever())


async def _connection(
    handler: Handler, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    try:
        for served in itertools.count():
            head = await reader.readuntil(b"\r\n\r\n")
            length = _LENGTH.search(head)
            body = await reader.readexactly(int(length[1])) if length else b""
            match head.split(b" ", 2)[:2]:
                case [b"POST", path]:
                    try:
                        await handler(Post(path, body, served == 0, writer))
                    except ValueError as error:
                        problem = {"error": {"message": str(error)}}
                        writer.write(json_response(problem, b"400 Bad Request"))
                case [b"GET" | b"DELETE" as method, b"/stats"]:
                    writer.write(json_response(stats))
                    if method == b"DELETE":
                        stats.clear()
                case _:
                    writer.write(json_response({}, b"404 Not Found"))
            await writer.drain()
    except (asyncio.IncompleteReadError, ConnectionError):
        pass
    finally:
        writer.close()
