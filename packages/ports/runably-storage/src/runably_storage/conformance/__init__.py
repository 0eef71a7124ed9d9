"""Tests that every backend must pass. Subclass a suite in your own tests, and give it a store.

    class TestMine(StorageSuite):
        @asynccontextmanager
        async def open_store(self):
            store = MyStorage(...)
            yield store
            await store.aclose()

`StorageSuite` is for a whole backend, and the others are for the roles that they name.
"""

from runably_storage.conformance._blobs import AttachmentStoreSuite, RecordStoreSuite
from runably_storage.conformance._hierarchy import (
    ConversationStoreSuite,
    SessionStoreSuite,
    WorkspaceStoreSuite,
)
from runably_storage.conformance._inputs import InputQueueSuite, WaitStoreSuite
from runably_storage.conformance._journal import ChangeFeedSuite, JournalSuite
from runably_storage.conformance._leases import LeaseStoreSuite
from runably_storage.conformance._reports import ReportsSuite
from runably_storage.conformance._whole import StorageSuite

__all__ = [
    "AttachmentStoreSuite",
    "ChangeFeedSuite",
    "ConversationStoreSuite",
    "InputQueueSuite",
    "JournalSuite",
    "LeaseStoreSuite",
    "RecordStoreSuite",
    "ReportsSuite",
    "SessionStoreSuite",
    "StorageSuite",
    "WaitStoreSuite",
    "WorkspaceStoreSuite",
]
