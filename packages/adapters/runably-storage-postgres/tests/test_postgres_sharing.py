"""One store, used by many watchers, event loops and processes."""

import asyncio
import gc
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from postgres_support import connected, leased, marks, sql, until
from postgres_support import stores as stores

import runably_models as m
from runably_storage_postgres import PostgresStorage

CONNECTIONS = (
    "SELECT count(*) FROM pg_stat_activity"
    " WHERE datname = current_database() AND application_name = 'runably'"
)

FORKS = """
import asyncio, os, sys
from runably_models import Conversation, Session
from runably_storage_postgres import PostgresStorage

store = PostgresStorage(sys.argv[1])

async def write(name):
    for number in range(20):
        await store.put_record(name, str(number), b"", expected=0)

asyncio.run(store.create_session(Session("session")))
asyncio.run(store.create_conversation(Conversation("chat", "session")))
asyncio.run(store.acquire_lease("chat", 3600))
asyncio.run(write("before"))
child = os.fork()
asyncio.run(write("parent" if child else "child"))
if not child:
    sys.exit()
assert os.wait()[1] == 0
asyncio.run(write("after"))
assert asyncio.run(store.get_status("chat")) == "running"
"""


async def test_a_thousand_watchers_share_the_connections(stores, postgres_url):
    store, keys = stores(pool_size=2, timeout=100), [str(number) for number in range(1000)]
    watchers = asyncio.gather(*(store.wait_for_record("space", key, 0) for key in keys))
    await asyncio.sleep(0)
    puts = (store.put_record("space", key, b"", expected=0) for key in keys)
    versions = await asyncio.gather(*puts)
    assert await watchers == versions
    assert await sql(postgres_url, CONNECTIONS) == 2
    await store.aclose()
    await until(postgres_url, f"SELECT ({CONNECTIONS}) = 0")


async def test_no_commit_notifies_whoever_watches(stores, postgres_url):
    await stores().list_sessions()
    notifying = """
        SELECT count(*) FROM pg_proc WHERE pronamespace = 'runably'::regnamespace
        AND prosrc ~* 'notify'"""
    assert await sql(postgres_url, notifying) == 0


async def test_equal_bytes_are_kept_once_and_go_with_their_last_holder(stores, postgres_url):
    async def come_and_go(name):
        for _ in range(10):
            await store.create_conversation(m.Conversation(name, "session"))
            digest = await store.put_attachment(name, b"system text")
            assert await sql(postgres_url, "SELECT count(*) FROM runably.contents") == 1
            assert await store.get_attachment(name, digest) == b"system text"
            await store.delete_conversation(name)

    await leased(store := stores())
    await asyncio.gather(*map(come_and_go, "abc"))
    assert await sql(postgres_url, "SELECT count(*) FROM runably.contents") == 0


async def test_creations_show_in_order_so_that_paging_misses_none(stores, postgres_url):
    await (store := stores()).list_workspaces()
    async with connected(f"{postgres_url}?search_path=runably") as slow, slow.transaction():
        await slow.execute("""SELECT create_workspace('1', '{"id": "1", "root": "/"}')""")
        second = asyncio.create_task(store.create_workspace(m.Workspace("2", "/")))
        await asyncio.wait([second], timeout=0.3)
        assert await store.list_workspaces() == []
    await second
    assert [each.id for each in await store.list_workspaces()] == ["1", "2"]


def test_any_event_loop_may_use_it_and_end_without_closing_it(postgres_url):
    before = set(threading.enumerate())
    store = PostgresStorage(postgres_url)
    lease = asyncio.run(leased(store))
    with ThreadPoolExecutor(5) as threads:
        watcher = threads.submit(asyncio.run, store.wait_for_entries("chat", 7))
        list(threads.map(asyncio.run, [store.append(lease, marks(n)) for n in range(8)]))
    assert watcher.result() == 8

    del store
    gc.collect()
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()


async def test_a_forked_child_has_connections_of_its_own(stores, postgres_url):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FORKS, postgres_url]
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert await stores().list_namespaces() == ["after", "before", "child", "parent"]
    assert await sql(postgres_url, "SELECT count(*) FROM runably.records") == 80


async def test_a_stores_own_append_wakes_its_watcher_with_no_poll(stores, monkeypatch):
    monkeypatch.setattr("runably_storage_postgres._feed._POLL_SECONDS", 3600)
    lease = await leased(store := stores())
    await asyncio.wait(
        [watcher := asyncio.create_task(store.wait_for_entries("chat", 0))], timeout=0.1
    )
    await store.append(lease, marks(1))
    assert await asyncio.wait_for(watcher, 30) == 1
