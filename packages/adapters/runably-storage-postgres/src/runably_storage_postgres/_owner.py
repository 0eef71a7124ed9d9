"""The connection by which the server knows that the holder of some leases is alive.

A process that dies loses it at once. Behind a pooler there is none, so a lease has to run out.
"""

import asyncio
import secrets
from contextlib import closing, suppress

from runably_storage_postgres._connection import Connection
from runably_storage_postgres._pool import backoff
from runably_storage_postgres._server import Server

RETURN_SECONDS = 1.0
"""How long an owner has to connect again before its leases are taken."""


class Owner:
    def __init__(self, server: Server) -> None:
        self.id = secrets.randbits(63)
        self._server = server
        self._task: asyncio.Task[None] | None = None
        self._known = asyncio.Event()

    async def appear(self) -> None:
        """Call this with each lease. A lease is good without it, so this never waits long."""
        if not self._task:
            self._task = asyncio.create_task(self._stay())
            with suppress(TimeoutError):
                async with asyncio.timeout(RETURN_SECONDS):
                    await self._known.wait()

    async def leave(self) -> None:
        """Go without seeming to have died, since leases outlast a close."""
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _stay(self) -> None:
        delays = backoff(RETURN_SECONDS / 4)
        while True:
            with suppress(Exception):
                async with asyncio.timeout(self._server.timeout / 2):
                    connection = await self._server.connect()
                with closing(connection):
                    if connection.pooled:
                        return self._known.set()
                    await self._vouch(connection)
            await asyncio.sleep(next(delays))

    async def _vouch(self, connection: Connection) -> None:
        """Until the connection is lost, which the next statement shows if nothing else does."""
        patience, lost = self._server.timeout / 2, asyncio.Event()
        connection.driver.add_termination_listener(lambda *_: lost.set())
        try:
            while True:
                async with asyncio.timeout(patience):
                    await connection.rows("SELECT vouch($1)", self.id)
                self._known.set()
                with suppress(TimeoutError):
                    async with asyncio.timeout(patience):
                        await lost.wait()
        except asyncio.CancelledError:
            with suppress(Exception):
                async with asyncio.timeout(RETURN_SECONDS):
                    await connection.rows("DELETE FROM owners WHERE id = $1", self.id)
            raise
