"""Lost connections, late requests, frozen clients, silent servers and restarts."""

import asyncio

import pytest
from postgres_support import HOUR, SYNC, connected, leased, marks, sql, until, wait
from postgres_support import proxy as proxy
from postgres_support import stores as stores

import runably_models as m
from runably_storage import QueuedInput, Write
from runably_storage_postgres import _thread

ITEM = QueuedInput("item", "chat", "steer", ())


@pytest.mark.parametrize("fate", ["never arrives", "is not answered", "arrives late"])
async def test_every_write_happens_once_when_its_request(fate, proxy, stores):
    store, late = stores(proxy.url), []

    async def dropped(call):
        caught, task = proxy.catch(), asyncio.create_task(call)
        link, request = await caught
        if fate == "is not answered":
            await link.deliver(request)
        elif fate == "arrives late":
            late.append((link, request))
        link.client.transport.abort()
        return await task

    await dropped(store.create_workspace(m.Workspace("chat", "/")))
    await dropped(store.create_session(m.Session("chat", "chat")))
    await dropped(store.delete_conversation("chat"))
    await dropped(store.create_conversation(m.Conversation("chat", "chat")))
    await dropped(store.release_lease(await dropped(store.acquire_lease("chat", HOUR))))
    lease = await dropped(store.acquire_lease("chat", HOUR))
    await dropped(store.append(lease, marks(1), waits=[wait("a")]))
    await dropped(
        store.append_all(
            [Write(lease, marks(2), waits=[]), Write(lease, [], m.ConversationStatus.UNFINISHED)]
        )
    )
    await dropped(store.enqueue(ITEM))
    assert await dropped(store.dequeue("chat", "item"))
    version = await dropped(store.put_record("chat", "key", b"", expected=0))
    await dropped(store.delete_record("chat", "key", expected=version))
    with pytest.raises(m.BusyError):
        await dropped(store.acquire_lease("chat", HOUR))
    await store.release_lease(lease)
    for link, request in reversed(late):
        await link.deliver(request)

    entries = await dropped(store.read_entries("chat"))
    assert entries == marks(1, 2)
    assert await store.get_status("chat") is m.ConversationStatus.UNFINISHED
    assert await store.list_waits() == await store.list_queued("chat") == []
    assert await store.list_records("chat") == []


async def test_a_retry_waits_for_the_attempt_that_is_still_running(proxy, stores, postgres_url):
    blocked = (
        "SELECT count(*) = {} FROM pg_stat_activity"
        " WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )
    lease = await leased(store := stores(proxy.url))
    async with connected(postgres_url) as other, other.transaction():
        await other.execute("SELECT FROM runably.conversations FOR UPDATE")
        append = asyncio.create_task(store.append(lease, marks(1)))
        await until(postgres_url, blocked.format(1))
        proxy.cut()
        await until(postgres_url, blocked.format(2))
    await append
    assert await store.read_entries("chat") == marks(1)


async def test_an_append_is_one_request(proxy, stores, postgres_url):
    lease = await leased(store := stores(proxy.url))
    await store.append(lease, [])
    await until(postgres_url, "SELECT count(*) FROM runably.owners")
    for link in proxy.links:
        link.requests.clear()
    await store.append(lease, marks(1, 2), status=m.ConversationStatus.WAITING, waits=[wait("a")])
    assert sum(len(link.requests) for link in proxy.links) == 1


@pytest.mark.parametrize("unsent", [len(SYNC), 30])
async def test_a_client_that_freezes_mid_request_blocks_nobody(unsent, proxy, stores, postgres_url):
    lease = await leased(frozen := stores(proxy.url, timeout=100), ttl=0)
    caught, append = proxy.catch(), asyncio.create_task(frozen.append(lease, marks("frozen")))
    link, request = await caught
    assert request.endswith(SYNC)
    link.server.write(request[:-unsent])
    if whole := unsent == len(SYNC):
        await until(postgres_url, "SELECT count(*) FROM runably.entries")

    heir = stores()
    await heir.append(await heir.acquire_lease("chat", HOUR), marks("heir"))
    proxy.cut()
    [outcome] = await asyncio.gather(append, return_exceptions=True)
    assert outcome is None if whole else isinstance(outcome, m.LeaseLostError)
    assert await heir.read_entries("chat") == (marks("frozen", "heir") if whole else marks("heir"))


async def test_a_write_that_was_given_up_on_never_lands_after_a_later_call(
    proxy, stores, monkeypatch
):
    monkeypatch.setattr(_thread, "GRACE_SECONDS", 0)
    lease = await leased(store := stores(proxy.url))
    caught, append = proxy.catch(), asyncio.create_task(store.append(lease, marks("late")))
    link, request = await caught
    append.cancel()
    await asyncio.wait([append])
    assert append.cancelled()
    await store.aclose()
    assert await store.read_entries("chat") == []
    await link.deliver(request)
    assert await store.read_entries("chat") == []


async def test_a_lease_that_its_cancelled_caller_never_saw_is_released(proxy, stores, monkeypatch):
    monkeypatch.setattr(_thread, "GRACE_SECONDS", HOUR)
    await leased(store := stores(proxy.url), ttl=0)
    caught, acquire = proxy.catch(), asyncio.create_task(store.acquire_lease("chat", HOUR))
    link, request = await caught
    for _ in range(2):
        acquire.cancel()
        await asyncio.sleep(0)
    await link.deliver(request)
    proxy.cut()
    await asyncio.wait([acquire])
    assert acquire.cancelled()
    assert await store.get_status("chat") is m.ConversationStatus.IDLE


async def test_a_silent_server_hangs_nobody(proxy, stores):
    lease = await leased(stores())
    store = stores(proxy.url, timeout=0.5, pool_size=1)
    proxy.silent = True
    calls = store.append(lease, []), store.get_status("chat"), store.wait_for_entries("chat", 0)
    for outcome in await asyncio.gather(*calls, return_exceptions=True):
        assert isinstance(outcome, m.StorageError)
        assert "failed (no answer). Check that it is running" in str(outcome)


async def test_a_connection_that_goes_silent_is_replaced(proxy, stores):
    lease = await leased(stores())
    caught = proxy.catch()
    await stores(proxy.url, timeout=8).append(lease, marks(1))
    assert caught.done()
    assert await stores().read_entries("chat") == marks(1)


async def test_watchers_catch_up_on_what_they_missed(proxy, stores):
    lease = await leased(writer := stores())
    store = stores(proxy.url)
    watchers = asyncio.gather(store.wait_for_entries("chat", 0), store.wait_for_record("a", "b", 0))
    await proxy.catch(b"AS watched")
    proxy.silent = True
    await writer.append(lease, marks(1))
    version = await writer.put_record("a", "b", b"", expected=0)
    proxy.cut()
    proxy.silent = False
    assert await watchers == [1, version]


async def test_watchers_hear_of_a_store_that_fails(stores, postgres_url):
    await leased(store := stores())
    watcher = asyncio.create_task(store.wait_for_record("a", "b", 0))
    await until(
        postgres_url, "SELECT count(*) > 1 FROM pg_stat_activity WHERE query ~ 'AS watched'"
    )
    await sql(postgres_url, "DROP TABLE runably.records")
    with pytest.raises(m.StorageError, match="records"):
        await watcher


@pytest.mark.parametrize("call", ["release", "acquire"])
async def test_a_lease_that_a_failure_left_behind_is_released_by_the_next_call(
    call, proxy, stores, monkeypatch
):
    lease = await leased(store := stores(proxy.url), ttl=HOUR if call == "release" else 0)
    caught = proxy.catch()
    task = asyncio.create_task(
        store.release_lease(lease) if call == "release" else store.acquire_lease("chat", HOUR)
    )
    link, request = await caught
    if call == "acquire":
        await link.deliver(request)
    with monkeypatch.context() as patch:
        patch.setattr("runably_storage_postgres._pool.may_pass", lambda _: False)
        link.client.transport.abort()
        with pytest.raises(m.StorageError):
            await task
    assert await stores().get_status("chat") is m.ConversationStatus.RUNNING
    assert (await store.acquire_lease("chat", HOUR)).token > lease.token


@pytest.mark.parametrize("end", ["stop", "crash"])
async def test_a_restart_is_ridden_out(end, stores, postgres_server):
    async def write():
        while not restarted.done():
            await store.append(lease, marks(len(written)))
            written.append(len(written))
        await store.put_record("space", "end", b"", expected=0)

    def restart():
        getattr(postgres_server, end)()
        postgres_server.start()

    lease, written = await leased(store := stores(timeout=100)), []
    watcher = stores(timeout=100).wait_for_record("space", "end", 0)
    restarted = asyncio.create_task(asyncio.to_thread(restart))
    await asyncio.gather(write(), watcher, restarted)
    assert await store.read_entries("chat") == marks(*written)


async def test_a_server_that_stays_away_is_an_error(stores, postgres_server):
    postgres_server.stop()
    try:
        with pytest.raises(m.StorageError, match=r"postgresql://127.0.0.1:\d+/test_\d+ failed"):
            await stores(timeout=0.3).get_status("chat")
    finally:
        postgres_server.start()


async def test_attempts_that_were_given_up_on_do_not_pile_up_behind_a_lock(stores, postgres_url):
    blocked = (
        "SELECT count(*) = 0 FROM pg_stat_activity"
        " WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )
    lease = await leased(stores())
    async with connected(postgres_url) as other, other.transaction():
        await other.execute("SELECT FROM runably.conversations FOR UPDATE")
        with pytest.raises(m.StorageError):
            await stores(timeout=1).append(lease, marks(1))
        await asyncio.wait_for(until(postgres_url, blocked), 15)
    assert await stores().read_entries("chat") == []
