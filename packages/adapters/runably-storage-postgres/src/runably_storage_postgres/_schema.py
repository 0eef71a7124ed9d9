"""The format of the tables, and how a database is brought up to it.

Format version N is what the first N migrations make. A released migration never changes: add
another. A new field or tag in a stored value needs one too, even if it is empty, so that older
releases refuse the store and do not misread it.
"""

import asyncio
from contextlib import closing
from importlib.resources import files

from runably_models import StorageError
from runably_storage import Backfill
from runably_storage_postgres._columns import index_rows, utf8_or_null
from runably_storage_postgres._connection import Connection
from runably_storage_postgres._server import Server

MIGRATIONS: list[tuple[str, ...]] = [
    ("1_tables.sql", "1_writes.sql"),
    ("2_tables.sql", "2_writes.sql"),
]

_MIGRATION_LOCK = int.from_bytes(b"Runably")
_PAGE = 200


async def is_current(connection: Connection, server: Server) -> bool:
    """False if the store needs migrating. Refuses one that this release cannot use."""
    if (version := await _version(connection)) > len(MIGRATIONS):
        raise StorageError(
            f"The store at {server.name} has format version {version}, and this release reads up "
            f"to {len(MIGRATIONS)}, so it was left as it is. Upgrade Runably."
        )
    if version == len(MIGRATIONS):
        await connection.rows("DELETE FROM receipts WHERE written_at < now() - interval '1 day'")
    return version == len(MIGRATIONS)


async def migrate(server: Server) -> None:
    """Apply every missing migration, or none. It takes as long as the store's size needs."""
    async with asyncio.timeout(server.timeout):
        connection = await server.connect()
    with closing(connection):
        await connection.begin()
        await connection.rows(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        version = await _version(connection)
        await connection.driver.execute(_script(server.schema))
        if version == 1:
            await _backfill(connection)
        await connection.commit()


async def _version(connection: Connection) -> int:
    if await connection.value("SELECT to_regclass('runably_format') IS NULL"):
        return 0
    return await connection.value("SELECT version FROM runably_format")


async def _backfill(connection: Connection) -> None:
    """Work out what format 2 adds. The server cannot, since its JSON refuses an escaped NUL."""
    page = f"""
        SELECT seq, body, status FROM conversations WHERE seq > $1 ORDER BY seq LIMIT {_PAGE}"""
    journal = "SELECT body FROM entries WHERE conversation = $1 ORDER BY position"
    fill = """
        WITH messages_added AS (INSERT INTO messages SELECT * FROM unnest($5::messages[])),
        usage_added AS (
            INSERT INTO usage
            SELECT its.session, at, input, output, cache_read, cache_write, reasoning, cost
            FROM unnest($6::usage[]), conversations its WHERE seq = $1)
        UPDATE conversations SET parent = $2, updated_at = $3, due_at = $4 WHERE seq = $1"""
    seq = 0
    while conversations := await connection.rows(page, seq):
        for seq, body, status in conversations:
            found = Backfill(body, status, (row[0] for row in await connection.rows(journal, seq)))
            columns = utf8_or_null(found.parent), found.updated_at, found.due_at
            await connection.rows(fill, seq, *columns, *index_rows(found.index, seq))


def _script(schema: str) -> str:
    folder = files("runably_storage_postgres") / "migrations"
    steps = "".join(
        f"""
        IF (SELECT version FROM runably_format) < {version} THEN
            {"".join((folder / name).read_text("utf-8") for name in names)}
            UPDATE runably_format SET version = {version};
        END IF;"""
        for version, names in enumerate(MIGRATIONS, start=1)
    )
    # Each check is made under the lock, since another worker may have just done the same.
    return f"""DO $migration$ BEGIN
        IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '{schema}') THEN
            CREATE SCHEMA "{schema}";
        END IF;
        CREATE TABLE IF NOT EXISTS "{schema}".runably_format AS SELECT 0 AS version;
        LOCK runably_format;  -- Every write reads it, so none of an older release is under way.
        {steps}
    END $migration$"""
