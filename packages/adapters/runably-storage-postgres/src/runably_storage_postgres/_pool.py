"""Connections, and calls that outlast the loss of one.

The driver's own pool would not do. A write is known by its writer, which has to last through a
reconnection, and a connection that has gone silent must be dropped, never asked to close.
"""

import asyncio
import random
import secrets
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from runably_storage_postgres._connection import Connection
from runably_storage_postgres._schema import MIGRATIONS, is_current, migrate
from runably_storage_postgres._server import Server, may_pass

T = TypeVar("T")


class Receipt(NamedTuple):
    """Names a write. The database applies it once, and never after a later one of its writer."""

    writer: int
    serial: int


class Call:
    """One of the schema's functions with its arguments, which may be calls too."""

    def __init__(self, function: str, *arguments: object) -> None:
        self._function = function
        self._arguments = arguments

    def sql(self, parameters: list[object]) -> str:
        """Adds its arguments to `parameters`, which come after the two of a receipt."""
        places: list[str] = []
        for argument in self._arguments:
            if isinstance(argument, Call):
                places.append(argument.sql(parameters))
            else:
                parameters.append(argument)
                places.append(f"${len(parameters) + 2}")
        return f"{self._function}({', '.join(places)})"


class _Line:
    """A place in the pool, which carries one call at a time."""

    def __init__(self) -> None:
        self.connection: Connection | None = None
        self.last_write = Receipt(secrets.randbits(63), 0)

    def disconnect(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None


class LooseEnds:
    """What failed calls left undone. It is seen to before the next call, even after a close."""

    def __init__(self) -> None:
        # Writes that may yet be on their way, each with the conversation that it would lease.
        self.writes: dict[Receipt, bytes | None] = {}
        self.leases: set[tuple[bytes, int]] = set()

    async def tie(self, connection: Connection) -> None:
        # From here on, a write that was given up on either has happened or never will.
        for receipt, leasing in list(self.writes.items()):
            token = await connection.value(_once(connection, "0"), *receipt)
            if leasing is not None and token > 0:
                self.leases.add((leasing, token))
            self.writes.pop(receipt, None)
        for lease in list(self.leases):
            await connection.value("SELECT release_lease($1, $2)", *lease)
            self.leases.discard(lease)


class _OutdatedError(Exception):
    """The store has to be migrated first."""


class Pool:
    def __init__(self, server: Server, size: int, loose_ends: LooseEnds) -> None:
        self._server = server
        self._loose_ends = loose_ends
        self._places = asyncio.Semaphore(size)
        self._idle = [_Line() for _ in range(size)]
        self._migrating = asyncio.Lock()
        self._migrations = 0

    async def read(self, query: str, arguments: Sequence[object]) -> list[Any]:
        return await self._call(lambda connection, _: connection.rows(query, *arguments))

    async def write(self, call: Call, leasing: bytes | None = None) -> int:
        """Apply a call exactly once, and give its outcome, which is a token if it is `leasing`."""
        parameters: list[object] = []
        sql = call.sql(parameters)
        sent: Receipt | None = None

        def send(connection: Connection, line: _Line) -> Awaitable[int]:
            nonlocal sent
            sent = sent or Receipt(line.last_write.writer, line.last_write.serial + 1)
            line.last_write = sent
            return connection.value(_once(connection, sql), *sent, *parameters)

        try:
            return await self._call(send)
        except BaseException:
            if sent:
                self._loose_ends.writes[sent] = leasing
            raise

    def close(self) -> None:
        for line in self._idle:
            line.disconnect()

    async def _call(self, send: Callable[[Connection, _Line], Awaitable[T]]) -> T:
        seen = self._migrations
        with suppress(_OutdatedError):
            return await self._call_in_time(send)
        async with self._migrating:
            try:
                if seen == self._migrations:
                    await migrate(self._server)
                    self._migrations += 1
            except Exception as error:
                raise self._server.explain(error) from error
        return await self._call(send)

    async def _call_in_time(self, send: Callable[[Connection, _Line], Awaitable[T]]) -> T:
        failures: list[Exception] = []
        try:
            async with asyncio.timeout(self._server.timeout), self._places:
                line, delays = self._idle.pop(), backoff(1.0)
                try:
                    while True:
                        try:
                            return await self._attempt(line, send)
                        except Exception as error:
                            failures.append(error)
                            if not may_pass(error):
                                raise
                        await asyncio.sleep(next(delays))
                finally:
                    self._idle.append(line)
        except _OutdatedError:
            raise
        except Exception as error:
            cause = failures[-1] if failures else error
        raise self._server.explain(cause)

    async def _attempt(self, line: _Line, send: Callable[[Connection, _Line], Awaitable[T]]) -> T:
        try:
            # Half, so that a connection that was lost without a word leaves time for another.
            async with asyncio.timeout(self._server.timeout / 2):
                if not line.connection:
                    line.connection = await self._server.connect()
                    if not await is_current(line.connection, self._server):
                        raise _OutdatedError
                await self._loose_ends.tie(line.connection)
                return await send(line.connection, line)
        except BaseException:
            line.disconnect()
            raise


def backoff(longest: float) -> Iterator[float]:
    """Delays that grow, and differ, so that a fleet does not come back all at once."""
    delay = 0.02
    while True:
        yield random.uniform(delay / 2, delay)
        delay = min(delay * 2, longest)


def _once(connection: Connection, write: str) -> str:
    outcome = f"CASE WHEN is_new($1, $2, {len(MIGRATIONS)}) THEN {write} END"
    return f"CALL settle($1, $2, {not connection.pooled}, {outcome})"
