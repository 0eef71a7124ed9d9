"""The format of the tables, and how a database is brought up to it.

Format version N is what the first N migrations make. A released migration never changes: add
another. A new field or tag in a stored value needs one too, even if it is empty, so that older
releases refuse the store and do not misread it.
"""

from importlib.resources import files

from runably_models import StorageError
from runably_storage_postgres._server import Connection, Server

MIGRATIONS: list[tuple[str, ...]] = [
    ("1_tables.sql", "1_writes.sql"),
    ("2_tables.sql", "2_writes.sql"),
]

_MIGRATION_LOCK = int.from_bytes(b"Runably")


async def prepare(connection: Connection, server: Server) -> None:
    """Apply every missing migration, or none. Refuses a store that this release cannot use."""
    if (version := await _version(connection)) < len(MIGRATIONS):
        await connection.execute(_script(server.schema))
    elif version > len(MIGRATIONS):
        raise StorageError(
            f"The store at {server.name} has format version {version}, and this release reads up "
            f"to {len(MIGRATIONS)}, so it was left as it is. Upgrade Runably."
        )
    await connection.execute("DELETE FROM receipts WHERE written_at < now() - interval '1 day'")


async def _version(connection: Connection) -> int:
    if await connection.fetchval("SELECT to_regclass('runably_format') IS NULL"):
        return 0
    return await connection.fetchval("SELECT version FROM runably_format")


def _script(schema: str) -> str:
    """One message, which the server runs and commits with no further word from this process."""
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
        PERFORM pg_advisory_xact_lock({_MIGRATION_LOCK});
        IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '{schema}') THEN
            CREATE SCHEMA "{schema}";
        END IF;
        CREATE TABLE IF NOT EXISTS "{schema}".runably_format AS SELECT 0 AS version;
        {steps}
    END $migration$"""
