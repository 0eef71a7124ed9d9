"""Bytes that the store does not interpret: attachments and records."""

from collections.abc import Sequence

from runably_models import ConversationId, NotFoundError, StaleRecordError
from runably_storage import Record, attachment_digest, check_count, check_text
from runably_storage_memory._state import Content, State


class Blobs(State):
    async def put_attachment(self, conversation: ConversationId, data: bytes) -> str:
        digest = attachment_digest(data)
        with self._lock:
            content = self._contents.setdefault(digest, Content(bytes(data)))
            self._conversations.get(conversation).attachments[digest] = content
        return digest

    async def get_attachment(self, conversation: ConversationId, digest: str) -> bytes:
        check_text(digest)
        with self._lock:
            row = self._conversations.find(conversation)
            if row is None or digest not in row.attachments:
                raise NotFoundError("attachment", digest)
            return row.attachments[digest].data

    async def list_attachments(self, conversation: ConversationId) -> Sequence[str]:
        with self._lock:
            row = self._conversations.find(conversation)
            return sorted(row.attachments) if row else []

    async def list_namespaces(self) -> Sequence[str]:
        with self._lock:
            return sorted(self._records)

    async def get_record(self, namespace: str, key: str) -> Record | None:
        check_text(namespace, key)
        with self._lock:
            return self._records.get(namespace, {}).get(key)

    async def list_records(self, namespace: str, prefix: str = "") -> Sequence[Record]:
        check_text(namespace, prefix)
        with self._lock:
            records = self._records.get(namespace, {})
            return [records[key] for key in sorted(k for k in records if k.startswith(prefix))]

    async def put_record(self, namespace: str, key: str, value: bytes, *, expected: int) -> int:
        with self._lock:
            self._expect(namespace, key, expected)
            record = Record(key, bytes(value), next(self._versions))
            self._records.setdefault(namespace, {})[key] = record
        self._record_watchers.wake((namespace, key))
        return record.version

    async def wait_for_record(self, namespace: str, key: str, after: int) -> int:
        async def measure() -> int:
            record = await self.get_record(namespace, key)
            return record.version if record else 0

        check_count("after", after)
        return await self._record_watchers.wait((namespace, key), after, measure)

    async def delete_record(self, namespace: str, key: str, *, expected: int) -> None:
        with self._lock:
            self._expect(namespace, key, expected)
            if expected:
                del self._records[namespace][key]
                if not self._records[namespace]:
                    del self._records[namespace]

    def _expect(self, namespace: str, key: str, version: int) -> None:
        check_text(namespace, key)
        record = self._records.get(namespace, {}).get(key)
        if version != (record.version if record else 0):
            raise StaleRecordError(key)
