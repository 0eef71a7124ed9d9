"""Filling an empty store from another, in one transaction.

The port's own writes would not do. They cannot be taken back together, and they would number the
records afresh, while features keep versions to tell which change came first.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable
from hashlib import sha256
from typing import TypeAlias, TypeVar

import msgspec
from msgspec import Struct

from runably_models import ConflictError
from runably_storage import AttachmentStore, Storage
from runably_storage_postgres._connection import Connection
from runably_storage_postgres._rows import Row, Table, rows_of
from runably_storage_postgres._schema import is_current, migrate
from runably_storage_postgres._server import Server

T = TypeVar("T")
Batch: TypeAlias = dict[Table, list[tuple[object, ...]]]

_BATCH_BYTES = 1 << 20
_LOCK = "LOCK workspaces, sessions, records IN EXCLUSIVE MODE"
_IN_USE = "SELECT EXISTS (TABLE workspaces) OR EXISTS (TABLE sessions) OR EXISTS (TABLE records)"
_VERSIONS = "SELECT setval('versions', greatest(max(version), nextval('versions'))) FROM records"


class Copied(Struct, frozen=True):
    """How many of each were copied."""

    workspaces: int = 0
    sessions: int = 0
    conversations: int = 0
    entries: int = 0
    waits: int = 0
    queue: int = 0
    attachments: int = 0
    records: int = 0
    lost_attachments: int = 0
    """Left out, since they are damaged, or a journal names them and they were not found."""


async def copy(server: Server, source: Storage, attachments: AttachmentStore | None) -> Copied:
    connection = await _ask(server, server.connect())
    try:
        if not await _ask(server, is_current(connection, server)):
            await _ask(server, migrate(server))
        await _ask(server, connection.begin())
        await _ask(server, connection.rows(_LOCK))
        if await _ask(server, connection.value(_IN_USE)):
            raise ConflictError(
                f"The store at {server.name} is not empty, so nothing was copied. "
                "Copy into a new database, since two stores are never merged."
            )
        first, second = _Reading(), _Reading()
        async for batch in first.batches(rows_of(source, attachments)):
            await _ask(server, _insert(connection, batch))
        # The port has no snapshot, but two readings that agree show the source at one moment.
        async for _ in second.batches(rows_of(source, attachments)):
            await _ask(server, connection.rows("SELECT"))  # So as not to look frozen.
        if first.fingerprint.digest() != second.fingerprint.digest():
            raise ConflictError(
                "The source changed while it was being read, so nothing was copied. "
                "Stop whatever uses it, and copy again."
            )
        await _ask(server, connection.rows(_VERSIONS))
        await _ask(server, connection.commit())
        return Copied(**{name: first.counts[name] for name in Copied.__struct_fields__})
    finally:
        connection.close()  # Before the commit, this takes everything back.


class _Reading:
    """One pass over the source."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.fingerprint = sha256()

    async def batches(self, rows: AsyncIterator[Row]) -> AsyncIterator[Batch]:
        batch: Batch = {}
        size = 0
        async for table, columns in rows:
            if table is Table.ATTACHMENTS and None in columns:
                self.counts["lost_attachments"] += 1
                continue
            self.counts[table.name.lower()] += 1
            self.fingerprint.update(packed := msgspec.msgpack.encode(columns))
            batch.setdefault(table, []).append(columns)
            if (size := size + len(packed)) >= _BATCH_BYTES:
                yield batch
                batch, size = {}, 0
        yield batch


async def _insert(connection: Connection, batch: Batch) -> None:
    for table in Table:
        if table in batch:
            await connection.driver.executemany(table.value, batch[table])


async def _ask(server: Server, request: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(server.timeout):
            return await request
    except Exception as error:
        failure = server.explain(error)
    raise failure
