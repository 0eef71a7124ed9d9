from contextlib import aclosing

import pytest

from runably_storage.conformance import StorageSuite
from runably_storage_sqlite import SqliteStorage


class TestConformance(StorageSuite):
    @pytest.fixture(autouse=True)
    def _path(self, tmp_path):
        self.path = tmp_path / "agent.db"

    def open_store(self):
        return aclosing(SqliteStorage(self.path))

    def open_peer(self, store):
        return self.open_store()
