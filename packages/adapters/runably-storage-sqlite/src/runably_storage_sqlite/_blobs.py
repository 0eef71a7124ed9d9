"""Bytes that the store does not interpret: attachments and records."""

from collections.abc import Sequence

from runably_models import ConversationId, NotFoundError, StaleRecordError
from runably_storage import Record, attachment_digest, check_count, check_text
from runably_storage_sqlite._database import Database
from runably_storage_sqlite._role import SqliteRole

_RECORDS = "SELECT key, CAST(value AS BLOB), version FROM records WHERE namespace = ?"


class Blobs(SqliteRole):
    async def put_attachment(self, conversation: ConversationId, data: bytes) -> str:
        check_text(conversation)
        data = bytes(data)

        def put(db: Database) -> str:
            digest = attachment_digest(data)
            seq = db.get("conversation", conversation)
            db.run("INSERT OR IGNORE INTO contents (digest, data) VALUES (?, ?)", digest, data)
            db.run("INSERT OR IGNORE INTO attachments VALUES (?, ?)", seq, digest)
            return digest

        return await self._worker.write(put)

    async def get_attachment(self, conversation: ConversationId, digest: str) -> bytes:
        check_text(conversation, digest)
        query = (
            "SELECT CAST(data AS BLOB) FROM attachments JOIN conversations ON seq = conversation"
            " JOIN contents USING (digest) WHERE id = ? AND digest = ?"
        )
        data = await self._worker.read(lambda db: db.value(query, conversation, digest))
        if data is None:
            raise NotFoundError("attachment", digest)
        return data

    async def list_attachments(self, conversation: ConversationId) -> Sequence[str]:
        check_text(conversation)
        query = (
            "SELECT digest FROM attachments JOIN conversations ON seq = conversation"
            " WHERE id = ? ORDER BY digest"
        )
        return await self._worker.read(lambda db: db.values(query, conversation))

    async def list_namespaces(self) -> Sequence[str]:
        query = "SELECT DISTINCT namespace FROM records ORDER BY namespace"
        return await self._worker.read(lambda db: db.values(query))

    async def get_record(self, namespace: str, key: str) -> Record | None:
        check_text(namespace, key)
        rows = await self._worker.read(
            lambda db: db.rows(f"{_RECORDS} AND key = ?", namespace, key)
        )
        return Record(*rows[0]) if rows else None

    async def list_records(self, namespace: str, prefix: str = "") -> Sequence[Record]:
        check_text(namespace, prefix)
        # Keys compare as UTF-8, whose order is that of code points and which has no byte 0xFF.
        query = f"{_RECORDS} AND key >= ? AND key < CAST(? AS TEXT) ORDER BY key"
        end = prefix.encode() + b"\xff"
        return await self._worker.read(
            lambda db: [Record(*row) for row in db.rows(query, namespace, prefix, end)]
        )

    async def put_record(self, namespace: str, key: str, value: bytes, *, expected: int) -> int:
        check_text(namespace, key)
        value = bytes(value)

        def put(db: Database) -> int:
            _remove(db, namespace, key, expected)
            db.run(
                "INSERT INTO records (namespace, key, value) VALUES (?, ?, ?)",
                namespace,
                key,
                value,
            )
            return db.value("SELECT last_insert_rowid()")

        version = await self._worker.write(put)
        self._worker.feed.records.wake((namespace, key))
        return version

    async def wait_for_record(self, namespace: str, key: str, after: int) -> int:
        async def measure() -> int:
            return await self._worker.read(lambda db: _version(db, namespace, key))

        check_count("after", after)
        check_text(namespace, key)
        return await self._worker.feed.records.wait((namespace, key), after, measure)

    async def delete_record(self, namespace: str, key: str, *, expected: int) -> None:
        check_text(namespace, key)
        await self._worker.write(lambda db: _remove(db, namespace, key, expected))


def _version(db: Database, namespace: str, key: str) -> int:
    query = "SELECT version FROM records WHERE namespace = ? AND key = ?"
    return db.value(query, namespace, key) or 0


def _remove(db: Database, namespace: str, key: str, expected: int) -> None:
    if expected != _version(db, namespace, key):
        raise StaleRecordError(key)
    db.run("DELETE FROM records WHERE version = ?", expected)
