"""One server, through any number of connections. It lives in the worker's thread."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from runably_models import JsonObject
from runably_tools_mcp._caller import Caller
from runably_tools_mcp._config import McpHttpServer
from runably_tools_mcp._errors import McpError, TooSlowError, UnavailableError, UnsentError
from runably_tools_mcp._listing import Listing, RemoteTool
from runably_tools_mcp._settings import Settings
from runably_tools_mcp._variables import Variables

if TYPE_CHECKING:
    from mcp.client.oauth import UserAuth

    from runably_tools_mcp._connection import Connection

_RELIST_AFTER = 60.0
"""Seconds. Not every server tells when its tools change."""
_RELIST_PATIENCE = 5.0


class Server:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.name = settings.name
        self.listing: Listing | None = None
        """It outlasts a connection, so that the tools on offer do not come and go."""
        self.failure: McpError | None = None
        self.withdrawn = False
        self._connection: Connection | None = None
        self._connections: set[Connection] = set()
        self._doubted = False
        self._listed_at = 0.0
        self._sync: asyncio.Task[None] | None = None
        self._idle: asyncio.TimerHandle | None = None

    @property
    def problems(self) -> list[str]:
        if self.failure:
            return [f"The MCP server {self.name!r} is not available. {self.failure}"]
        left_out = self.listing.problems if self.listing else ()
        return [f"The MCP server {self.name!r} has a fault. {problem}" for problem in left_out]

    def prepare(self, *, new_run: bool) -> Callable[[], Awaitable[object]] | None:
        """Begin to bring the listing up to date. If a turn should wait for that, returns how."""
        if self.withdrawn:
            return None
        self._put_off_idling()
        if self.listing is None or self.failure:
            if self.failure and not new_run:
                return None
            sync = self._syncing()
            # A server that hangs holds up one run. After that it is tried while runs go on.
            return None if isinstance(self.failure, TooSlowError) else lambda: asyncio.wait([sync])
        if not (connection := self._open_connection()) or self._is_syncing():
            return None
        aged = time.monotonic() - self._listed_at > _RELIST_AFTER and not connection.is_busy
        if not (self._doubted or (new_run and aged)):
            return None
        sync = self._syncing()
        return lambda: asyncio.wait([sync], timeout=_RELIST_PATIENCE)

    async def check(self) -> None:
        self._put_off_idling()
        await asyncio.wait([self._syncing()])

    async def request(self, tool: RemoteTool, arguments: JsonObject, caller: Caller) -> JsonObject:
        with suppress(UnsentError):  # Most often, a server that has restarted and lost our session.
            return await self._request(tool, arguments, caller)
        return await self._request(tool, arguments, caller)

    def auth(self) -> "UserAuth":
        from runably_tools_mcp._http import HttpLink

        config = self.settings.config
        if isinstance(config, McpHttpServer) and (
            auth := HttpLink(config, self.settings.tokens, Variables(self.settings.root)).auth
        ):
            return auth
        raise McpError(f"The MCP server {self.name!r} does not use OAuth.")

    def withdraw(self) -> None:
        """Stop for good, once the calls in flight are over."""
        self.withdrawn = True
        self._disconnect()

    @property
    def is_gone(self) -> bool:
        return self.withdrawn and not self._connections

    async def close(self) -> None:
        """Stop now. The next need starts anew."""
        self._disconnect()
        for connection in self._connections:
            connection.close()
        tasks = [connection.owner for connection in self._connections]
        await asyncio.gather(*tasks, *filter(None, [self._sync]), return_exceptions=True)
        self.listing = self.failure = self._sync = None

    async def _request(self, tool: RemoteTool, arguments: JsonObject, caller: Caller) -> JsonObject:
        if not self.withdrawn and (
            self._doubted or self._is_syncing() or not self._open_connection()
        ):
            await self.check()
        if not (connection := self._open_connection()):
            reason = "The workspace's .mcp.json has changed, or is no longer trusted."
            raise UnavailableError(reason if self.withdrawn else str(self.failure))
        try:
            return await connection.request(tool, arguments, caller)
        except McpError:
            self._doubt()  # It may be hung, so it must list its tools before it gets another call.
            raise
        finally:
            self._put_off_idling()

    def _open_connection(self) -> "Connection | None":
        return self._connection if self._connection and self._connection.is_open else None

    def _is_syncing(self) -> bool:
        return bool(self._sync and not self._sync.done())

    def _syncing(self) -> asyncio.Task[None]:
        """One task for all who wait, which no one of them can cancel."""
        if not self._sync or self._sync.done():
            self._sync = asyncio.create_task(self._synchronise())
        return self._sync

    async def _synchronise(self) -> None:
        self._doubted = False
        try:
            listing = await self._relist() or await self._connect(probe=True)
        except Exception as error:
            self.failure = error if isinstance(error, McpError) else McpError(repr(error))
            return
        self.failure, self._listed_at = None, time.monotonic()
        if listing != self.listing:
            self.listing = listing

    async def _relist(self) -> Listing | None:
        if connection := self._open_connection():
            with suppress(McpError):
                return await connection.listing()
            connection.retire()
        return None

    async def _connect(self, *, probe: bool) -> Listing:
        from runably_tools_mcp._connection import Connection

        # A server may hold a lock or a port, so the old process goes before the new one comes.
        await asyncio.gather(*(asyncio.shield(c.owner) for c in self._connections if not c.is_busy))
        self._connection = connection = Connection(self.settings, self._doubt, probe=probe)
        self._connections.add(connection)
        connection.owner.add_done_callback(lambda _: self._connections.discard(connection))
        try:
            return await connection.listing()
        except McpError:
            connection.close()
            if not (probe and connection.quit_in_handshake):
                raise
        # Some older servers exit on the request that asks which protocol they speak.
        return await self._connect(probe=False)

    def _doubt(self) -> None:
        self._doubted = True

    def _disconnect(self) -> None:
        for pending in filter(None, [self._sync, self._idle]):
            pending.cancel()
        if self._connection:
            self._connection.retire()
        self._connection = None

    def _put_off_idling(self) -> None:
        if self._idle:
            self._idle.cancel()
        if seconds := self.settings.idle_timeout:
            self._idle = asyncio.get_running_loop().call_later(seconds, self._rest)

    def _rest(self) -> None:
        if connection := self._open_connection():
            if connection.is_busy or self._is_syncing():
                self._put_off_idling()
            else:
                connection.close()
