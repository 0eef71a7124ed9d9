"""Making the file, keeping it private and small, and refusing one that is not ours."""

import asyncio
import os
import stat
from contextlib import ExitStack
from pathlib import Path

import pytest
from sqlite_support import hear, leased, marks, opened, outsider, program, say, sql, with_chat

import runably_models as m
from runably_storage_sqlite import SqliteStorage


@pytest.fixture
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def modes(folder):
    return {
        "OWNER" if path.name.startswith("owner_") else path.name: stat.S_IMODE(path.stat().st_mode)
        for path in folder.rglob("*")
    }


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*"))


def test_making_and_closing_a_store_touches_nothing(tmp_path):
    asyncio.run(SqliteStorage(tmp_path / "new/agent.db").aclose())
    assert modes(tmp_path) == {}


@pytest.mark.parametrize("path", ["", ":memory:"])
def test_a_path_that_is_no_file_is_refused(path):
    with pytest.raises(m.ConfigurationError, match=r"use MemoryStorage\(\)"):
        SqliteStorage(path)


@pytest.mark.parametrize("name", ["file:a?mode=memory#%41 é.db", "~/agent.db"])
async def test_a_path_means_what_it_did_when_the_store_was_made(tmp_path, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    async with opened(name) as store:
        monkeypatch.chdir(tmp_path.parent)
        await with_chat(store)
    assert list(modes(tmp_path)) == [Path(name).name]


@pytest.mark.usefixtures("open_umask")
async def test_everything_that_it_makes_is_private(tmp_path):
    (tmp_path / "theirs").mkdir(0o755)
    async with opened(tmp_path / "theirs/outer/inner/a.db") as store:
        await leased(store)
        assert modes(tmp_path) == {
            "theirs": 0o755,
            **dict.fromkeys(["outer", "inner", "a.db-owners"], 0o700),
            **dict.fromkeys(["a.db", "a.db-wal", "a.db-shm", "OWNER"], 0o600),
        }


@pytest.mark.usefixtures("open_umask")
async def test_an_empty_file_made_ahead_becomes_private(tmp_path):
    (tmp_path / "a.db").touch()
    async with opened(tmp_path / "a.db") as store:
        await with_chat(store)
        assert modes(tmp_path) == dict.fromkeys(["a.db", "a.db-wal", "a.db-shm"], 0o600)


async def test_commits_are_flushed_through_a_write_ahead_log(tmp_path):
    async with opened(tmp_path / "a.db") as store:
        assert await store._worker.read(lambda db: db.value("PRAGMA synchronous")) == 2  # FULL
    assert sql(tmp_path / "a.db", "PRAGMA journal_mode") == [("wal",)]


async def test_a_deleted_secret_leaves_the_file(tmp_path):
    async with opened(tmp_path / "a.db") as store:
        version = await store.put_record("keys", "key", b"hunter2" * 2000, expected=0)
        await store.delete_record("keys", "key", expected=version)
    assert b"hunter2" not in (tmp_path / "a.db").read_bytes()


async def test_200_turns_stay_small_even_while_the_store_is_open(tmp_path):
    async with opened(tmp_path / "a.db") as store:
        lease = await leased(store)
        for _ in range(200):
            call = m.ToolPart(m.new_part_id(), m.new_id("call"), "tool", {"path": "file.txt"})
            reply = m.MessageAdded(m.Message(m.new_message_id(), m.Role.ASSISTANT))
            await store.append(lease, [reply, m.PartAdded(call), m.CallStarted(call.id)])
            finished = m.ReplyFinished(m.FinishReason.TOOL_CALLS, m.Usage(1000, 20))
            await store.append(lease, [finished, m.CallSettled(call.id, m.ToolSuccess("x" * 1024))])
        assert size(tmp_path) < 900_000


@pytest.mark.parametrize(
    "statement",
    ["CREATE TABLE notes (text)", "PRAGMA application_id = 7", "PRAGMA user_version = 1"],
)
async def test_another_programs_database_is_left_alone(tmp_path, statement):
    sql(tmp_path / "a.db", statement)
    await assert_refused(tmp_path, "is another program's database")


async def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "a.db").write_text("Buy milk.\n")
    await assert_refused(tmp_path, "file is not a database")


async def test_a_newer_releases_file_is_left_alone(tmp_path):
    async with opened(tmp_path / "a.db") as store:
        await with_chat(store)
    sql(tmp_path / "a.db", "PRAGMA user_version = 99")
    await assert_refused(tmp_path, "has format version 99.*Upgrade Runably")


async def assert_refused(folder, message):
    before = modes(folder), (folder / "a.db").read_bytes()
    async with opened(folder / "a.db") as store:
        for _ in range(2):
            with pytest.raises(m.StorageError, match=message):
                await store.create_session(m.Session("new"))
    assert (modes(folder), (folder / "a.db").read_bytes()) == before


@pytest.mark.parametrize("name", ["folder", "file/a.db"])
async def test_a_path_that_cannot_be_opened_is_named(tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    async with opened(tmp_path / name) as store:
        with pytest.raises(m.StorageError, match=f"The store at .*{name} failed"):
            await store.list_sessions()


@pytest.mark.parametrize(
    ("damage", "method"),
    [
        ('UPDATE entries SET body = \'{"type":"later"}\'', "read_entries"),
        ("UPDATE entries SET body = CAST(x'ff' AS TEXT)", "read_entries"),
        ("UPDATE conversations SET body = '{'", "get_conversation"),
        ("UPDATE conversations SET status = 'later'", "get_status"),
    ],
)
async def test_a_damaged_row_is_a_storage_error_that_spares_the_rest(tmp_path, damage, method):
    async with opened(tmp_path / "a.db") as store:
        lease = await leased(store)
        await store.append(lease, marks(1))
        await store.release_lease(lease)
        sql(tmp_path / "a.db", damage)
        damaged, sound = await asyncio.gather(
            getattr(store, method)("chat"), store.get_session("session"), return_exceptions=True
        )
    assert isinstance(damaged, m.StorageError)
    assert sound == m.Session("session")


async def test_setting_up_waits_for_another_process(tmp_path):
    with outsider(tmp_path / "a.db") as other:
        other.execute("BEGIN IMMEDIATE")
        async with opened(tmp_path / "a.db", busy_timeout=0.5) as store:
            with pytest.raises(m.StorageError, match=r"Another process has held it for 0\.5 s"):
                await store.list_sessions()
        async with opened(tmp_path / "a.db") as store:
            asyncio.get_running_loop().call_later(0.2, other.rollback)
            assert await store.list_sessions() == []


@pytest.mark.slow
def test_eight_processes_make_one_new_file_together(tmp_path):
    source = """
        async def count(store):
            while True:
                record = await store.get_record("space", "count")
                value, version = (record.value, record.version) if record else (b"", 0)
                try:
                    return await store.put_record("space", "count", value + b"+", expected=version)
                except StaleRecordError:
                    pass

        print("ready", flush=True)
        for path in sys.stdin:
            store = SqliteStorage(path.strip())
            run(count(store))
            run(store.aclose())
            print("ready", flush=True)
    """
    with ExitStack() as stack:
        processes = [stack.enter_context(program(tmp_path, source)) for _ in range(8)]
        assert [hear(process) for process in processes] == ["ready"] * 8
        for attempt in range(10):
            path = tmp_path / f"{attempt}/new/a.db"
            for process in processes:
                say(process, path)
            assert [hear(process) for process in processes] == ["ready"] * 8
            assert sql(path, "SELECT value FROM records") == [(b"+" * 8,)]
