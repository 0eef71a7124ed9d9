"""Stores, and a loopback proxy that loses, delays and cuts short what passes through it."""

import asyncio
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from urllib.parse import urlsplit

import asyncpg
import pytest

import runably_models as m
from runably_storage_postgres import PostgresStorage

SYNC = b"S\0\0\0\4"
HOUR = 3600


def marks(*names):
    return [m.RunOpened(str(name)) for name in names]


def wait(name):
    return m.Wait(name, "chat", name, "tool", {}, m.Question("?"))


async def leased(store, ttl=HOUR):
    await store.create_session(m.Session("session"))
    await store.create_conversation(m.Conversation("chat", "session"))
    return await store.acquire_lease("chat", ttl)


@asynccontextmanager
async def connected(url):
    connection = await asyncpg.connect(url)
    try:
        yield connection
    finally:
        await connection.close()


async def sql(url, query):
    async with connected(url) as connection:
        return await connection.fetchval(query)


async def until(url, query):
    async with connected(url) as connection, asyncio.timeout(60):
        while not await connection.fetchval(query):  # noqa: ASYNC110
            await asyncio.sleep(0.01)


class Link:
    """One connection through the proxy."""

    def __init__(self, client, server):
        self.client, self.server = client, server
        self.requests = []
        self.muted = False
        self.replied = asyncio.Event()

    async def deliver(self, request):
        """Have the server answer a request, to nobody."""
        self.muted = True
        self.replied.clear()
        self.server.write(request)
        await self.replied.wait()


class Proxy:
    def __init__(self, url):
        self._target = urlsplit(url)
        self._trap = None
        self._tasks = []
        self.links = []
        self.silent = False

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        port = self._server.sockets[0].getsockname()[1]
        self.url = self._target._replace(netloc=f"postgres@127.0.0.1:{port}").geturl()
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()
        await asyncio.gather(*self._tasks)

    def cut(self):
        for link in self.links:
            link.client.transport.abort()
            link.server.transport.abort()

    def catch(self, text=b"chat"):
        """Keep back the next request that has `text` in it. Gives its link and its bytes."""
        self._trap = text, asyncio.get_running_loop().create_future()
        return self._trap[1]

    async def _serve(self, from_client, client):
        self._tasks.append(asyncio.current_task())
        from_server, server = await asyncio.open_connection("127.0.0.1", self._target.port)
        self.links.append(link := Link(client, server))
        if not self._server.is_serving():
            self.cut()
        await asyncio.gather(self._up(from_client, link), self._down(from_server, link))

    async def _up(self, reader, link):
        async for data in chunks(reader):
            link.requests.append(data)
            if self._trap and self._trap[0] in data:
                (_, caught), self._trap = self._trap, None
                caught.set_result((link, data))
                return
            if not (self.silent or link.muted):
                link.server.write(data)
        link.server.close()

    async def _down(self, reader, link):
        async for data in chunks(reader):
            link.replied.set()
            if not (self.silent or link.muted):
                link.client.write(data)
        link.client.close()


async def chunks(reader):
    with suppress(ConnectionError):
        while data := await reader.read(1 << 20):
            yield data


@pytest.fixture
async def proxy(postgres_url):
    async with Proxy(postgres_url) as proxy:
        yield proxy


@pytest.fixture
async def stores(postgres_url):
    """Makes stores on the test's database, and closes them afterwards."""
    async with AsyncExitStack() as stack:

        def make(url=postgres_url, **options):
            stack.push_async_exit(aclosing(store := PostgresStorage(url, **options)))
            return store

        yield make
