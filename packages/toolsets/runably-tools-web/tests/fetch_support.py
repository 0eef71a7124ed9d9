"""A web that exists only in memory, and a server of our own on loopback."""

import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import msgspec

from runably_models import ToolFailure, ToolSuccess
from runably_tool import ToolContext
from runably_tools_web import FetchTool

PUBLIC = "93.184.216.34"
URL = "https://example.com/docs/page"


def reply(body=b"", media_type="text/plain", status=200, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    stream = httpx.ByteStream(body.encode() if isinstance(body, str) else body)
    return httpx.Response(status, headers={"Content-Type": media_type, **headers}, stream=stream)


def redirect(location, **headers):
    return reply(status=302, Location=location, **headers)


class Web(httpx.AsyncBaseTransport):
    """Gives its replies in turn, and so for the answers to lookups. The last of each repeats."""

    def __init__(self, *replies, lookups=([PUBLIC],), **options):
        self._replies, self._lookups = list(replies or [reply("Hello.")]), list(lookups)
        self.requests, self.names = [], []
        self.tool = FetchTool(resolver=self._resolve, transport=self, **options)

    async def _resolve(self, name):
        self.names.append(name)
        return _next(self._lookups) or _raise(socket.gaierror("unknown name"))

    async def handle_async_request(self, request):
        self.requests.append(request)
        answer = _next(self._replies)
        return _raise(answer) if isinstance(answer, Exception) else answer

    async def ok(self, url=URL, **context):
        return await ok(self.tool, url, **context)

    async def failure(self, url=URL):
        return await failure(self.tool, url)


def _next(items):
    return items.pop(0) if len(items) > 1 else items[0]


def _raise(error):
    raise error


async def _call(expected, tool, url, **context):
    outcome = await tool.invoke({"url": url}, ToolContext(context=None, **context))
    msgspec.json.encode(outcome)  # Raises for a lone surrogate.
    assert isinstance(outcome, expected), outcome
    return outcome


async def ok(tool, url, **context):
    return await _call(ToolSuccess, tool, url, **context)


async def failure(tool, url):
    return (await _call(ToolFailure, tool, url)).text


@contextmanager
def serving(respond, tls=None):
    """`respond(handler)` writes a raw response. Gives the port, and the requests so far."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, dict(self.headers)))
            respond(self)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server.server_port, seen
        finally:
            server.shutdown()
            thread.join()
