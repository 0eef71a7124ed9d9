"""Order, cancellation, failure, and the life of the store's thread."""

import asyncio
import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import pytest
from sqlite_support import Gate, hear, leased, marks, opened, outsider, program, sql, with_chat

from runably_models import Conversation, ConversationStatus, LeaseLostError, Session, StorageError
from runably_storage import Lease
from runably_storage_sqlite import SqliteStorage


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.db"


@pytest.fixture
def gate():
    return Gate()


@pytest.fixture
async def store(path, gate):
    async with opened(path, clock=gate) as store:
        yield store


@asynccontextmanager
async def one_batch(store, gate, *calls):
    """Queue the calls while the thread is held, so that they share a transaction."""
    await store.create_conversation(Conversation("holder", "session"))
    with gate.shut():
        holder = asyncio.create_task(store.acquire_lease("holder", 0))
        await asyncio.to_thread(gate.reached.wait)
        tasks = [asyncio.create_task(call) for call in calls]
        await asyncio.sleep(0)
        yield tasks
    await asyncio.wait([holder, *tasks])


def fail_on_poison(path, action):
    sql(
        path,
        "CREATE TRIGGER poison BEFORE INSERT ON entries WHEN new.body LIKE '%poison%'"
        f" BEGIN SELECT RAISE({action}, 'disk trouble'); END",
    )


async def test_operations_keep_their_order_through_cancels_and_closes(store, gate):
    lease = await leased(store)
    calls = [store.append(lease, marks(n, n)) if n % 150 else store.aclose() for n in range(400)]
    async with one_batch(store, gate, *calls) as tasks:
        for task in tasks[::3]:
            task.cancel()
    expected = [entry for n in range(400) if n % 150 for entry in marks(n, n)]
    assert await store.read_entries("chat") == expected


async def test_arguments_are_read_when_the_call_is_made(store, gate):
    lease = await leased(store)
    entries, buffer, session = marks(1), bytearray(b"1"), Session("new", metadata={"owner": "ann"})
    put = store.put_record("space", "key", buffer, expected=0)
    async with one_batch(
        store, gate, store.append(lease, entries), put, store.create_session(session)
    ):
        for argument in (entries, buffer, session.metadata):
            argument.clear()
    assert await store.read_entries("chat") == marks(1)
    assert (await store.get_record("space", "key")).value == b"1"
    assert [each.id for each in await store.list_sessions(metadata={"owner": "ann"})] == ["new"]


async def test_an_operation_that_fails_halfway_spares_its_neighbours(store, gate, path):
    lease = await leased(store)
    fail_on_poison(path, "ABORT")
    async with one_batch(
        store,
        gate,
        store.append(lease, marks("first")),
        store.append(lease, marks("half", "poison")),
        store.append(Lease("chat", 99), marks("stale")),
        store.append(lease, marks("last")),
    ) as tasks:
        pass
    errors = [task.exception() and type(task.exception()) for task in tasks]
    assert errors == [None, StorageError, LeaseLostError, None]
    assert await store.read_entries("chat") == marks("first", "last")


async def test_a_lost_transaction_fails_everyone_in_it(store, gate, path):
    lease = await leased(store)
    fail_on_poison(path, "ROLLBACK")
    calls = [store.append(lease, marks(name)) for name in ("first", "poison", "last")]
    async with one_batch(store, gate, *calls) as tasks:
        pass
    assert ["disk trouble" in str(task.exception()) for task in tasks] == [True] * 3
    await store.append(lease, marks("again"))
    assert await store.read_entries("chat") == marks("again")


def test_a_full_disk_is_an_error_that_loses_nothing(path):
    source = """
        import resource
        run(store.put_record("space", "small", b"kept", expected=0))
        _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, hard))
        try:
            run(store.put_record("space", "large", bytes(1_000_000), expected=0))
        except StorageError as error:
            print(error)
        print([record.key for record in run(store.list_records("space"))])
    """
    with program(path, source) as process:
        assert hear(process).endswith("on a disk with room.")
        assert hear(process) == "['small']"


async def test_a_write_waits_for_another_process_while_the_loop_runs(store, path):
    lease = await leased(store)
    with outsider(path) as other:
        other.execute("BEGIN IMMEDIATE")
        assert await store.read_entries("chat") == []
        asyncio.get_running_loop().call_later(0.1, other.commit)
        await store.append(lease, marks(1))
    assert await store.read_entries("chat") == marks(1)


async def test_a_file_migrated_by_a_newer_release_is_refused_from_then_on(store, path):
    lease = await leased(store)
    watcher = asyncio.create_task(store.wait_for_entries("chat", 0))
    await asyncio.sleep(0)
    await store.list_sessions()  # Reads are in order, so the watcher has now looked and waits.
    sql(path, "PRAGMA user_version = 99")
    for call in (watcher, store.append(lease, marks(1))):
        with pytest.raises(StorageError, match="format version 99"):
            await call
    assert sql(path, "SELECT * FROM entries") == []


async def test_a_watcher_sees_another_process_write_while_the_store_is_kept_busy(store, path):
    await with_chat(store)
    watcher = asyncio.create_task(store.wait_for_entries("chat", 0))
    source = "run(store.append(run(store.acquire_lease('chat', 60)), [RunOpened('run')]))"
    with program(path, source):
        while not watcher.done():
            await store.get_session("session")
    assert watcher.result() == 1


def test_many_threads_and_loops_share_a_store_that_each_keeps_closing(path):
    store = SqliteStorage(path)
    lease = asyncio.run(leased(store))

    def write(name):
        for _ in range(20):
            asyncio.run(store.append(lease, marks(name)))
            asyncio.run(store.aclose())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, "abcd"))
    entries = asyncio.run(store.read_entries("chat"))
    assert sorted(entry.run for entry in entries) == sorted("abcd" * 20)


def test_a_loop_that_closes_on_its_caller_harms_nobody(path, gate):
    store = SqliteStorage(path, clock=gate)
    asyncio.run(with_chat(store))

    async def give_up():
        await asyncio.wait([asyncio.create_task(store.acquire_lease("chat", 60))], timeout=0)

    with gate.shut():
        asyncio.run(give_up())
    assert asyncio.run(store.get_status("chat")) is ConversationStatus.IDLE


@pytest.mark.parametrize("closed", [True, False])
def test_a_store_that_is_closed_or_dropped_lets_go_of_its_threads_and_file(path, closed):
    before = set(threading.enumerate())
    store = SqliteStorage(path)
    asyncio.run(with_chat(store))
    asyncio.run(store.list_sessions())
    threads = set(threading.enumerate()) - before
    if closed:
        asyncio.run(store.aclose())
    else:
        del store
        gc.collect()
    for thread in threads:
        thread.join()
    assert list(path.parent.iterdir()) == [path]


def test_exit_is_quiet_and_loses_nothing_if_nobody_closes_the_store(path):
    source = """
        import warnings
        warnings.simplefilter("error")
        run(store.create_session(Session("session")))
        run(store.create_conversation(Conversation("chat", "session")))
        run(store.acquire_lease("chat", 60))
    """
    with program(path, source) as process:
        assert (*process.communicate(), process.returncode) == ("", "", 0)
    assert sql(path, "SELECT id FROM conversations") == [("chat",)]


async def test_exit_does_not_wait_for_a_blocked_write(store, path):
    await with_chat(store)
    source = """
        store = SqliteStorage(sys.argv[1], busy_timeout=3600)
        async def give_up():
            await asyncio.wait([asyncio.create_task(store.delete_session("session"))], timeout=0.1)
        run(give_up())
    """
    with outsider(path) as other:
        other.execute("BEGIN IMMEDIATE")
        with program(path, source) as process:
            assert (*process.communicate(), process.returncode) == ("", "", 0)


def test_a_forked_child_and_its_parent_both_carry_on(path):
    source = """
        def put(key):
            run(store.put_record("space", key, b"", expected=0))

        put("before")
        if child := os.fork():
            put("parent")
            run(store.aclose())
            os.waitpid(child, 0)
        else:
            put("child")
    """
    with program(path, source) as process:
        assert process.wait() == 0
    assert sql(path, "SELECT key FROM records ORDER BY key") == [
        ("before",),
        ("child",),
        ("parent",),
    ]


async def test_a_kill_loses_no_append_that_returned_and_splits_none(store, path):
    await with_chat(store)
    source = """
        async def write():
            lease = await store.acquire_lease("chat", 3600)
            start = len(await store.read_entries("chat")) // 3
            for n in range(start, sys.maxsize):
                await store.append(lease, [RunOpened(str(n))] * 3)
                print(n, flush=True)
        run(write())
    """
    for appends in (1, 15, 40):
        await store.aclose()
        with program(path, source) as writer:
            confirmed = [int(hear(writer)) for _ in range(appends)]
        entries = await store.read_entries("chat")
        assert entries == [entry for n in range(len(entries) // 3) for entry in marks(n, n, n)]
        assert len(entries) // 3 > confirmed[-1]


async def test_only_a_transaction_of_leases_alone_goes_unflushed(store, gate):
    def flushes():
        return store._worker._writer.database.value("PRAGMA synchronous") == 2

    lease = await leased(store)
    assert not flushes()
    await store.append(lease, marks(1))
    assert flushes()
    async with one_batch(store, gate, store.append(lease, marks(2)), store.release_lease(lease)):
        pass
    assert flushes()
