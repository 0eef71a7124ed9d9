"""Reads beside a blocked write, the log's checkpoints, and what a deletion leaves."""

import asyncio
import random
import sqlite3
import subprocess
import sys

import pytest
from sqlite_support import TTL, leased, marks, opened, outsider, sql, with_chat

import runably_models as m
from runably_storage import Write
from runably_storage.conformance._samples import said
from runably_storage_sqlite._log import Log


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.db"


def bytes_of(path):
    """Read by another process, since closing these files here would drop SQLite's locks."""
    source = "import sys; [sys.stdout.buffer.write(open(f, 'rb').read()) for f in sys.argv[1:]]"
    return subprocess.check_output([sys.executable, "-c", source, path, f"{path}-wal"])


async def test_a_read_does_not_wait_for_a_blocked_write(path):
    async with opened(path, busy_timeout=3600) as store:
        lease = await leased(store)
        await store.append(lease, marks("returned"))
        with outsider(path) as other:
            other.execute("BEGIN IMMEDIATE")
            blocked = asyncio.create_task(store.append(lease, marks("blocked")))
            await asyncio.sleep(0)
            assert await store.read_entries("chat") == marks("returned")
        await blocked


async def test_a_lease_whose_release_failed_does_not_keep_its_process_out(path):
    async with opened(path, busy_timeout=0.05) as store, opened(path) as sibling:
        lease = await leased(store)
        with outsider(path) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(m.StorageError):
                await store.release_lease(lease)
        assert await sibling.get_status("chat") is m.ConversationStatus.IDLE
        await store.acquire_lease("chat", TTL)
        assert await sibling.get_status("chat") is m.ConversationStatus.RUNNING


async def test_nobody_can_commit_during_a_checkpoint(path, monkeypatch):
    def try_to_write(log):
        with outsider(path) as other:
            other.execute("PRAGMA busy_timeout = 0")
            with pytest.raises(sqlite3.OperationalError, match="locked") as refusal:
                other.execute("BEGIN IMMEDIATE")
        refusals.append(refusal)
        fold(log)

    fold, refusals = Log.fold, []
    monkeypatch.setattr(Log, "fold", try_to_write)
    async with opened(path) as store:
        lease = await leased(store)
        for _ in range(10):
            await store.append(lease, marks("x" * 100_000))
        assert await store._worker.write(lambda db: db.value("PRAGMA wal_autocheckpoint")) == 0
    assert 1 <= len(refusals) <= 4


@pytest.mark.slow
async def test_deleted_text_is_in_no_file(path):
    dice, names = random.Random(0), [f"secret{letter}" for letter in "abcdefghijkl"]
    async with opened(path) as store:
        await with_chat(store)
        for name in names:
            await store.create_conversation(m.Conversation(name, "session"))
            await store.put_attachment(name, name.encode() * 2000)
        leases = [await store.acquire_lease(name, TTL) for name in names]
        # Mixed in the same pages, so that each deletion makes SQLite move the others' rows.
        await store.append_all(
            [
                Write(lease, [m.PartAdded(m.TextPart(f"{lease.conversation} " * times))])
                for lease in dice.choices(leases, k=1500)
                for times in dice.sample([1, 3, 8, 30, 60, 700], 1)
            ]
        )
        assert await store.search("session", names[0])
        assert names[0].encode() in bytes_of(path)
        for name in names:
            await store.delete_conversation(name)
            assert name.encode() not in bytes_of(path)


async def test_a_large_file_is_rewritten_once_the_store_closes(path, monkeypatch):
    monkeypatch.setattr("runably_storage_sqlite._log._LARGEST_TO_REWRITE", 0)
    async with opened(path) as store:
        await with_chat(store)
        await store.put_attachment("chat", b"text" * 50_000)
        await store.delete_conversation("chat")
        assert sql(path, "PRAGMA freelist_count") != [(0,)]
    assert sql(path, "PRAGMA freelist_count") == [(0,)]


async def test_another_programs_long_read_does_not_fail_a_deletion(path):
    async with opened(path, busy_timeout=0.05) as store:
        await with_chat(store)
        with outsider(path) as other:
            other.execute("BEGIN")
            other.execute("SELECT * FROM sessions").fetchall()
            await store.delete_session("session")
        assert await store.list_sessions() == []


async def test_equal_bytes_are_kept_once_and_go_with_their_last_holder(path):
    async with opened(path) as store:
        await with_chat(store)
        await store.create_conversation(m.Conversation("other", "session"))
        for name in ("chat", "other"):
            await store.put_attachment(name, b"system text")
        for name in ("chat", "other"):
            assert sql(path, "SELECT data FROM contents") == [(b"system text",)]
            await store.delete_conversation(name)
        assert sql(path, "SELECT data FROM contents") == []


async def test_a_page_takes_as_many_steps_in_a_large_store(path):
    async def steps_after(count):
        copies = f"""
            WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
            INSERT INTO conversations (id, session, body, updated_at)
            SELECT '{count} ' || i, session, body, -i FROM n, conversations WHERE id = 'chat'"""
        sql(path, copies)
        await store.append(lease, [said("Hello")] * count)
        steps = []
        await store._worker.read(
            lambda db: db.connection.set_progress_handler(lambda: steps.append(1), 1)
        )
        assert len(await store.list_recent("session", after="chat", limit=20)) == 20
        assert await store.list_conversations(parent="chat") == await store.list_due(1e10) == []
        assert await store.find_message("chat", "Hello", back=20)
        return len(steps)

    async with opened(path) as store:
        lease = await leased(store)
        assert await steps_after(50) * 1.1 > await steps_after(5000)


async def test_a_stores_own_writes_wake_its_watchers_with_no_poll(path, monkeypatch):
    monkeypatch.setattr("runably_storage_sqlite._lane._POLL_SECONDS", 3600)
    async with opened(path) as store:
        leases = [await leased(store)]
        await store.create_conversation(m.Conversation("other", "session"))
        leases.append(await store.acquire_lease("other", 3600))
        watchers = asyncio.gather(
            *(store.wait_for_entries(each.conversation, 0) for each in leases)
        )
        await asyncio.wait([watchers], timeout=0.1)
        await store.append_all([Write(lease, marks(1)) for lease in leases])
        assert await asyncio.wait_for(watchers, 30) == [1, 1]
