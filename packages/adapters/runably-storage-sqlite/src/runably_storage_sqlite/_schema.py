"""The file format, and how a file is brought up to it.

Format version N is what the first N migrations make. A released migration never changes: add
another, and a fixture of the new version to the tests. A new field or tag in a stored value needs
one too, even if it is empty, so that older releases refuse the file and do not misread it.
"""

import sqlite3
from collections.abc import Callable
from pathlib import Path

from runably_models import StorageError
from runably_storage_sqlite._index import backfill

APPLICATION_ID = int.from_bytes(b"Rnbl")

# `seq` is the order of creation, and `body` is the JSON of one of the port's codecs.
# AUTOINCREMENT keeps a fencing token or a record's version from ever being used again.
_VERSION_1 = (
    """CREATE TABLE workspaces (
        seq INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        body TEXT NOT NULL
    )""",
    """CREATE TABLE sessions (
        seq INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        workspace TEXT REFERENCES workspaces (id) ON DELETE CASCADE,
        body TEXT NOT NULL
    )""",
    "CREATE INDEX sessions_by_workspace ON sessions (workspace)",
    """CREATE TABLE metadata (
        session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
        key TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (session, key)
    ) WITHOUT ROWID""",
    "CREATE INDEX metadata_by_pair ON metadata (key, value)",
    """CREATE TABLE conversations (
        seq INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
        status TEXT NOT NULL DEFAULT 'idle',
        body TEXT NOT NULL
    )""",
    "CREATE INDEX conversations_by_session ON conversations (session)",
    """CREATE TABLE leases (
        token INTEGER PRIMARY KEY AUTOINCREMENT,
        conversation INTEGER NOT NULL UNIQUE REFERENCES conversations ON DELETE CASCADE,
        owner TEXT NOT NULL,
        expires_at REAL NOT NULL
    )""",
    """CREATE TABLE entries (
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        position INTEGER NOT NULL,
        body TEXT NOT NULL,
        UNIQUE (conversation, position)
    )""",
    """CREATE TABLE waits (
        seq INTEGER PRIMARY KEY,
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        id TEXT NOT NULL,
        body TEXT NOT NULL
    )""",
    "CREATE INDEX waits_by_conversation ON waits (conversation)",
    """CREATE TABLE queue (
        seq INTEGER PRIMARY KEY,
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        id TEXT NOT NULL,
        body TEXT NOT NULL,
        UNIQUE (conversation, id)
    )""",
    """CREATE TABLE attachments (
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        digest TEXT NOT NULL,
        data BLOB NOT NULL,
        UNIQUE (conversation, digest)
    )""",
    """CREATE TABLE records (
        version INTEGER PRIMARY KEY AUTOINCREMENT,
        namespace TEXT NOT NULL,
        key TEXT NOT NULL,
        value BLOB NOT NULL,
        UNIQUE (namespace, key)
    )""",
)

# `searched` is how many of a conversation's entries are in `passages`, which a search catches up.
_VERSION_2 = (
    "ALTER TABLE conversations ADD parent TEXT",
    "ALTER TABLE conversations ADD updated_at REAL NOT NULL DEFAULT 0",
    "ALTER TABLE conversations ADD due_at REAL",
    "ALTER TABLE conversations ADD searched INTEGER NOT NULL DEFAULT 0",
    """CREATE TABLE messages (
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        position INTEGER NOT NULL,
        id TEXT NOT NULL,
        PRIMARY KEY (conversation, position)
    ) WITHOUT ROWID""",
    """CREATE TABLE usage (
        session TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
        at REAL NOT NULL,
        input INTEGER NOT NULL,
        output INTEGER NOT NULL,
        cache_read INTEGER NOT NULL,
        cache_write INTEGER NOT NULL,
        reasoning INTEGER NOT NULL,
        cost REAL NOT NULL
    )""",
    "CREATE INDEX usage_by_session ON usage (session, at)",
    backfill,
    "CREATE INDEX conversations_by_parent ON conversations (parent) WHERE parent IS NOT NULL",
    """CREATE INDEX conversations_by_recency ON conversations (session, updated_at)
        WHERE parent IS NULL""",
    """CREATE INDEX conversations_by_due ON conversations (due_at)
        WHERE due_at IS NOT NULL AND parent IS NULL""",
    "CREATE TABLE contents (digest TEXT NOT NULL UNIQUE, data BLOB NOT NULL)",
    "INSERT OR IGNORE INTO contents SELECT digest, data FROM attachments",
    """CREATE TABLE holdings (
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        digest TEXT NOT NULL,
        PRIMARY KEY (conversation, digest)
    ) WITHOUT ROWID""",
    "INSERT INTO holdings SELECT conversation, digest FROM attachments",
    "DROP TABLE attachments",
    "ALTER TABLE holdings RENAME TO attachments",
    "CREATE INDEX attachments_by_digest ON attachments (digest)",
    """CREATE TRIGGER drop_content AFTER DELETE ON attachments
        WHEN NOT EXISTS (SELECT 1 FROM attachments WHERE digest = old.digest)
        BEGIN DELETE FROM contents WHERE digest = old.digest; END""",
    """CREATE TABLE passages (
        seq INTEGER PRIMARY KEY,
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        position INTEGER NOT NULL,
        words TEXT NOT NULL,
        text TEXT NOT NULL
    )""",
    "CREATE INDEX passages_by_conversation ON passages (conversation)",
    """CREATE VIRTUAL TABLE search USING fts5 (
        words, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '_'"
    )""",
    """CREATE TRIGGER add_words AFTER INSERT ON passages
        BEGIN INSERT INTO search (rowid, words) VALUES (new.seq, new.words); END""",
    """CREATE TRIGGER drop_words AFTER DELETE ON passages BEGIN
        INSERT INTO search (search, rowid, words) VALUES ('delete', old.seq, old.words); END""",
)

MIGRATIONS: list[tuple[str | Callable[[sqlite3.Connection], None], ...]] = [_VERSION_1, _VERSION_2]


def readable_version(connection: sqlite3.Connection, path: Path) -> int:
    """The file's format version, 0 if it is empty. Refuses a file that this release cannot use."""
    [(application, version, objects)] = connection.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    )
    if application != APPLICATION_ID and (application or version or objects):
        raise StorageError(
            f"{path} is another program's database, so it was left as it is. "
            "Give Runably a file of its own."
        )
    refuse_newer(version, path)
    return version


def refuse_newer(version: int, path: Path) -> None:
    if version > len(MIGRATIONS):
        raise StorageError(
            f"{path} has format version {version}, and this release reads up to "
            f"{len(MIGRATIONS)}, so it was left as it is. Upgrade Runably."
        )


def migrate(connection: sqlite3.Connection, path: Path) -> None:
    """Apply every missing migration, or none."""
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        # Read under the write lock, since another process may have just done the same.
        for migration in MIGRATIONS[readable_version(connection, path) :]:
            for step in migration:
                if isinstance(step, str):
                    connection.execute(step)
                else:
                    step(connection)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
