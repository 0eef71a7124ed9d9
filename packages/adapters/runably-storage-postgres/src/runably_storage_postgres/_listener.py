"""The one connection on which a store hears of changes, for all of its watchers."""

import asyncio
from contextlib import suppress

from runably_storage import Watchers
from runably_storage_postgres._pool import backoff
from runably_storage_postgres._server import Connection, Server

_LONGEST_DELAY = 5.0


class Listener:
    """A notice only says where to look, so whenever one may have been missed, everyone looks."""

    def __init__(self, server: Server, watchers: Watchers[str]) -> None:
        self._server = server
        self._watchers = watchers
        self._task: asyncio.Task[None] | None = None
        self._delays = backoff(_LONGEST_DELAY)

    async def start(self) -> None:
        """It goes on until its event loop ends."""
        self._task = self._task or asyncio.create_task(self._keep_listening())

    async def _keep_listening(self) -> None:
        while True:
            # If the server stays away, the watchers' own reads say why. If only this connection
            # is refused, they are in effect polling.
            with suppress(Exception):
                async with asyncio.timeout(self._server.timeout / 2):
                    connection = await self._server.connect()
                try:
                    await self._listen(connection)
                finally:
                    connection.terminate()
            await asyncio.sleep(next(self._delays))
            self._watchers.wake_all()

    async def _listen(self, connection: Connection) -> None:
        patience = self._server.timeout / 2
        lost = asyncio.Event()

        def on_notice(_connection: object, _process: int, _channel: str, topic: str) -> None:
            self._watchers.wake(topic)

        def on_loss(_connection: object) -> None:
            lost.set()

        connection.add_termination_listener(on_loss)
        async with asyncio.timeout(patience):
            await connection.add_listener(self._server.schema, on_notice)
        self._delays = backoff(_LONGEST_DELAY)
        self._watchers.wake_all()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await lost.wait()
            async with asyncio.timeout(patience):
                await connection.execute("SELECT")  # Fails if it was lost, even without a word.
