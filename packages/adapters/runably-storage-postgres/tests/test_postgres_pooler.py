"""Behind the real PgBouncer, in transaction mode."""

import asyncio
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import aclosing
from pathlib import Path

import asyncpg
import pytest
from postgres_support import leased, marks
from postgres_support import stores as stores

import runably_models as m
from runably_storage.conformance import ChangeFeedSuite, ReportsSuite
from runably_storage_memory import MemoryStorage
from runably_storage_postgres import PostgresStorage

CONFIG = """
[databases]
* = host=127.0.0.1 port={server} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {size}
log_connections = 0
log_disconnections = 0
"""
LEFT_BEHIND = """
    SELECT (SELECT array_agg(name || setting ORDER BY name) FROM pg_settings),
    (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_listening_channels()),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
    pg_backend_pid()"""


@pytest.fixture
def size():
    return 3


@pytest.fixture
def pooled_url(require, postgres_server, postgres_url, size):
    program = shutil.which("pgbouncer", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    require(program, "needs PgBouncer")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to be root.
    with tempfile.NamedTemporaryFile(suffix=".ini") as file:
        config = Path(file.name)
        config.write_text(CONFIG.format(server=postgres_server.port, port=port, size=size))
        config.chmod(0o644)
        with subprocess.Popen([program, config], user=user, stderr=subprocess.PIPE) as pooler:
            try:
                assert any(b"process up" in line for line in pooler.stderr)
                yield postgres_url.replace(f":{postgres_server.port}/", f":{port}/")
            finally:
                pooler.kill()


class TestConformance(ChangeFeedSuite, ReportsSuite):
    @pytest.fixture(autouse=True)
    def _url(self, pooled_url):
        self.url = pooled_url

    def open_store(self):
        return aclosing(PostgresStorage(self.url))

    def open_peer(self, store):
        return self.open_store()


@pytest.mark.parametrize("size", [1])
async def test_the_shared_connection_is_left_as_it_was(pooled_url, stores):
    other = await asyncpg.connect(pooled_url, statement_cache_size=0)
    before = await other.fetchrow(LEFT_BEHIND)
    await leased(source := MemoryStorage(), ttl=0)
    await (store := stores(pooled_url)).copy_from(source)
    lease = await store.acquire_lease("chat", 3600)
    watcher = asyncio.create_task(stores(pooled_url).wait_for_entries("chat", 0))
    await store.append(lease, marks(1))
    assert await watcher == 1
    with pytest.raises(m.BusyError):
        await stores(pooled_url).acquire_lease("chat", 3600)
    after = await other.fetchrow(LEFT_BEHIND)
    await other.close()
    # Loading PL/pgSQL adds its own settings, at their defaults.
    assert (set(before[0]) - set(after[0]), after[1:]) == (set(), before[1:])
