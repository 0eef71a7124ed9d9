from contextlib import aclosing

import pytest

from runably_storage.conformance import StorageSuite
from runably_storage_postgres import PostgresStorage


class TestConformance(StorageSuite):
    @pytest.fixture(autouse=True)
    def _url(self, postgres_url):
        self.url = postgres_url

    def open_store(self):
        return aclosing(PostgresStorage(self.url))

    def open_peer(self, store):
        return self.open_store()
