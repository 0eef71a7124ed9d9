"""The `RecordStore` role, for one process and a modest number of records."""

import asyncio
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from runably_storage import Record, StaleRecordError, StorageError, check_text

T = TypeVar("T")


class JsonRecords:
    def __init__(self, path: Path) -> None:
        self._path = path
        # One thread keeps the event loop free, each operation whole, and all of them in order.
        self._thread = ThreadPoolExecutor(max_workers=1)

    async def get_record(self, namespace: str, key: str) -> Record | None:
        records = await self.list_records(namespace, key)
        return next((record for record in records if record.key == key), None)

    async def list_records(self, namespace: str, prefix: str = "") -> Sequence[Record]:
        def read() -> list[Record]:
            records = self._load()["namespaces"].get(namespace, {})
            return [
                Record(key, bytes.fromhex(value), version)
                for key, (value, version) in sorted(records.items())
                if key.startswith(prefix)
            ]

        check_text(namespace, prefix)
        return await self._in_thread(read)

    async def put_record(self, namespace: str, key: str, value: bytes, *, expected: int) -> int:
        return await self._swap(namespace, key, value.hex(), expected)

    async def delete_record(self, namespace: str, key: str, *, expected: int) -> None:
        await self._swap(namespace, key, None, expected)

    async def _swap(self, namespace: str, key: str, value: str | None, expected: int) -> int:
        def swap() -> int:
            content = self._load()
            records = content["namespaces"].setdefault(namespace, {})
            _, version = records.pop(key, (None, 0))
            if version != expected:
                raise StaleRecordError(key)
            # One counter for the whole file, so no version comes back after a delete.
            content["version"] += 1
            if value is not None:
                records[key] = (value, content["version"])
            self._save(content)
            return content["version"]

        check_text(namespace, key)
        return await self._in_thread(swap)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise StorageError(f"Cannot use {self._path} ({error!r}). Check the file.") from error

    def _load(self) -> dict[str, Any]:
        if not self._path.exists():
            return {"version": 0, "namespaces": {}}
        return json.loads(self._path.read_bytes())

    def _save(self, content: dict[str, Any]) -> None:
        """A crash leaves the old file or the new one, and only the user can read either."""
        with tempfile.NamedTemporaryFile("w", dir=self._path.parent, delete=False) as file:
            json.dump(content, file)
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(self._path)
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
