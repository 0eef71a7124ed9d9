import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from acme_records import JsonRecords

from runably_storage.conformance import RecordStoreSuite


class TestJsonRecords(RecordStoreSuite):
    @asynccontextmanager
    async def open_store(self):
        with tempfile.TemporaryDirectory() as folder:
            yield JsonRecords(Path(folder, "records.json"))
