"""A scripted HTTP server on loopback, and the smallest dialect that can talk to it."""

import asyncio
import json
import os
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from unittest.mock import patch

from runably_llm import Endpoint, LlmRequest, Provider
from runably_llm_http import EventDecoder, HttpLlmClient, WireRequest, classify
from runably_models import Completed, Created, TextDelta

KEY = "sk-very/secret+0123456789"
ACME = Provider("acme", key_variables=("ACME_API_KEY",))
OPEN = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"
HELLO = [TextDelta("hello"), Completed()]


class WordDialect:
    """Each event is a JSON string: a word of text, or one of a few commands."""

    def __init__(self, endpoint, body=b"{}"):
        self.endpoint = endpoint
        self.body = body

    def encode(self, request):
        headers = {"authorization": f"Bearer {self.endpoint.api_key}"}
        return WireRequest(self.endpoint.url("/words"), headers, self.body)

    def decoder(self, request):
        return WordDecoder()


class WordDecoder:
    finished = False

    def feed(self, data):
        match EventDecoder(str | dict).decode(data):
            case dict():
                raise classify(data)
            case "CREATED":
                return [Created()]
            case "PING":
                return []
            case "FINISH":
                self.finished = True
                return []
            case "COMPLETED":
                return [Completed()]
            case word:
                return [TextDelta(word)]

    def end(self):
        return [Completed()] if self.finished else []


class InstantClock:
    """Every wait is over at once."""

    def __init__(self):
        self.waits = []

    def now(self):
        return 1_000_000_000.0  # Sun, 09 Sep 2001 01:46:40 GMT

    def call_later(self, delay, callback):
        self.waits.append(delay)
        return asyncio.get_running_loop().call_soon(callback)


def client_for(url, *, key=KEY, body=b"{}", headers=None, **options):
    endpoint = Endpoint(ACME, "small", url, key, headers=headers or {})
    options.setdefault("clock", InstantClock())
    return HttpLlmClient(endpoint, WordDialect(endpoint, body), **options)


def stream(client, max_retries=0):
    return client.stream(LlmRequest(messages=[], max_retries=max_retries))


async def turn(client, max_retries=0):
    return [event async for event in stream(client, max_retries)]


def sse(*values):
    return b"".join(b"data: %b\n\n" % json.dumps(value).encode() for value in values)


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def words(*values):
    return chunk(sse(*values))


def response(status, body=b"", **headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} X\r\n{lines}content-length: {len(body)}\r\n\r\n".encode() + body


GOOD = OPEN + words("hello", "COMPLETED") + END


async def drop(reader, writer):
    writer.close()


async def hold(reader, writer):
    """Say nothing more until the client goes away."""
    await reader.read()


def pass_time(seconds):
    """Move the running loop's own clock on."""
    loop = asyncio.get_running_loop()
    time = loop.time
    loop.time = lambda: time() + seconds


@dataclass
class Seen:
    line: str
    headers: dict
    body: bytes


class Server:
    """Answers each request with the next script: bytes, or a list of bytes and coroutines."""

    def __init__(self, scripts):
        self.scripts = list(scripts)
        self.requests = []
        self.writers = []
        self.tasks = []
        self.asked = asyncio.Event()
        self.disconnected = asyncio.Event()

    async def handle(self, reader, writer):
        self.writers.append(writer)
        self.tasks.append(asyncio.current_task())
        with suppress(asyncio.IncompleteReadError, OSError):
            while not writer.is_closing():
                line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {k.lower(): v for k, v in (each.split(": ", 1) for each in lines)}
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                self.requests.append(Seen(line, headers, body))
                self.asked.set()
                script = self.scripts.pop(0)
                for step in script if isinstance(script, list) else [script]:
                    if isinstance(step, bytes):
                        writer.write(step)
                    else:
                        await step(reader, writer)
        writer.close()
        self.disconnected.set()


@asynccontextmanager
async def serve(*scripts, tls=None):
    """Within the block, the machine's own proxy variables are unset."""
    server = Server(scripts)
    listener = await asyncio.start_server(server.handle, "127.0.0.1", 0, ssl=tls, backlog=512)
    server.address = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    server.url = f"{'https' if tls else 'http'}://{server.address}/v1"
    direct = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
    try:
        with patch.dict(os.environ, direct, clear=True):
            yield server
    finally:
        listener.close()
        for writer in server.writers:
            writer.transport.abort()
        await asyncio.gather(*server.tasks)
