"""A holder of leases that dies, loses its connection, or outlives its server."""

import asyncio
import sys

import pytest
from postgres_support import HOUR, leased, marks, sql, until
from postgres_support import stores as stores

import runably_models as m
from runably_storage import Lease
from runably_storage_postgres import _leases

HOLDS = """
import asyncio, sys
from runably_storage_postgres import PostgresStorage

store = PostgresStorage(sys.argv[1])
print(asyncio.run(store.acquire_lease("chat", 3600)).token, flush=True)
input()
"""
VOUCHED = "SELECT count(*) FROM runably.owners"


@pytest.fixture
def meanwhile(monkeypatch):
    """Replaces the time that an owner has to come back with a wait for something to happen."""

    def replace(wait):
        namespace = type("asyncio", (), {"sleep": staticmethod(lambda _: wait())})
        monkeypatch.setattr(_leases, "asyncio", namespace)

    return replace


async def test_a_killed_holder_is_noticed_and_fenced(stores, postgres_url):
    await leased(maker := stores(), ttl=0)
    await maker.aclose()
    pipes = dict.fromkeys(["stdin", "stdout"], asyncio.subprocess.PIPE)
    holder = await asyncio.create_subprocess_exec(
        sys.executable, "-c", HOLDS, postgres_url, **pipes
    )
    token, heir = int(await holder.stdout.readline()), stores()
    await until(postgres_url, VOUCHED)
    with pytest.raises(m.BusyError):
        await heir.acquire_lease("chat", HOUR)

    holder.kill()
    await holder.communicate()
    await until(f"{postgres_url}?search_path=runably", "SELECT is_gone(id) FROM owners")
    assert await heir.get_status("chat") is m.ConversationStatus.IDLE
    await heir.append(await heir.acquire_lease("chat", HOUR), marks("heir"))
    with pytest.raises(m.LeaseLostError):
        await heir.append(Lease("chat", token), marks("late"))


async def test_a_holder_that_connects_again_keeps_its_lease(stores, postgres_url, meanwhile):
    async def come_back():
        await sql(postgres_url, "DROP TRIGGER away ON runably.owners")
        await until(url, "SELECT NOT is_gone(id) FROM owners")

    lease, url = await leased(holder := stores()), f"{postgres_url}?search_path=runably"
    await until(postgres_url, VOUCHED)
    await sql(
        url,
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''away''; END'",
    )
    await sql(url, "CREATE TRIGGER away BEFORE INSERT ON owners EXECUTE FUNCTION fail()")
    await sql(url, "SELECT pg_terminate_backend(backend) FROM owners")
    await until(url, "SELECT is_gone(id) FROM owners")
    meanwhile(come_back)
    for store in (holder, stores()):
        with pytest.raises(m.BusyError):
            await store.acquire_lease("chat", HOUR)
    await holder.append(lease, marks("unharmed"))


async def test_a_connection_that_a_restart_ended_proves_nothing(stores, postgres_url):
    await leased(holder := stores())
    await holder.aclose()
    before_restart = "SELECT owner, 0, '2000-01-01', now() FROM runably.conversations"
    await sql(postgres_url, f"INSERT INTO runably.owners {before_restart}")
    with pytest.raises(m.BusyError):
        await stores().acquire_lease("chat", HOUR)
