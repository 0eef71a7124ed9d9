"""Bytes that the store does not interpret: attachments and records."""

import asyncio
from collections.abc import Sequence

from runably_models import ConversationId, NotFoundError, StaleRecordError
from runably_storage import Record, attachment_digest, check_count
from runably_storage_postgres._columns import digest, utf8
from runably_storage_postgres._database import PostgresRole
from runably_storage_postgres._journals import OF_CONVERSATION


class Blobs(PostgresRole):
    async def put_attachment(self, conversation: ConversationId, data: bytes) -> str:
        key, data = utf8(conversation), bytes(data)
        name = await asyncio.to_thread(attachment_digest, data)
        if not await self._database.write("put_attachment", key, utf8(name), data):
            raise NotFoundError("conversation", conversation)
        return name

    async def get_attachment(self, conversation: ConversationId, digest: str) -> bytes:
        query = f"""
            SELECT data FROM attachments JOIN contents USING (digest)
            WHERE {OF_CONVERSATION} AND digest = $2"""
        if not (found := await self._database.values(query, utf8(conversation), utf8(digest))):
            raise NotFoundError("attachment", digest)
        return found[0]

    async def list_attachments(self, conversation: ConversationId) -> Sequence[str]:
        query = f"SELECT digest FROM attachments WHERE {OF_CONVERSATION} ORDER BY digest"
        return [name.decode() for name in await self._database.values(query, utf8(conversation))]

    async def get_record(self, namespace: str, key: str) -> Record | None:
        query = "SELECT value, version FROM records WHERE address = $1"
        rows = await self._database.rows(query, digest(namespace, key))
        return Record(key, *rows[0]) if rows else None

    async def list_records(self, namespace: str, prefix: str = "") -> Sequence[Record]:
        # Keys compare as UTF-8, whose order is that of code points and which has no byte 0xFF.
        query = """
            SELECT key, value, version FROM records WHERE sha256(namespace) = $1
            AND substr(key, 1, 256) BETWEEN substr($2::bytea, 1, 256) AND substr($3::bytea, 1, 256)
            AND key >= $2 AND key < $3 ORDER BY key"""
        start = utf8(prefix)
        rows = await self._database.rows(query, digest(namespace), start, start + b"\xff")
        return [Record(key.decode(), value, version) for key, value, version in rows]

    async def list_namespaces(self) -> Sequence[str]:
        query = "SELECT DISTINCT namespace FROM records ORDER BY namespace"
        return [namespace.decode() for namespace in await self._database.values(query)]

    async def put_record(self, namespace: str, key: str, value: bytes, *, expected: int) -> int:
        return await self._swap(namespace, key, bytes(value), expected)

    async def delete_record(self, namespace: str, key: str, *, expected: int) -> None:
        await self._swap(namespace, key, None, expected)

    async def wait_for_record(self, namespace: str, key: str, after: int) -> int:
        async def measure() -> int:
            query = "SELECT version FROM records WHERE address = $1"
            return max(await self._database.values(query, address), default=0)

        check_count("after", after)
        address = digest(namespace, key)
        return await self._database.watch(self._database.feed.records, address, after, measure)

    async def _swap(self, namespace: str, key: str, value: bytes | None, expected: int) -> int:
        columns = record_columns(namespace, key)
        if not (version := await self._database.write("swap_record", *columns, value, expected)):
            raise StaleRecordError(key)
        self._database.feed.records.wake(columns[0])
        return version


def record_columns(namespace: str, key: str) -> tuple[bytes, ...]:
    return digest(namespace, key), utf8(namespace), utf8(key)
