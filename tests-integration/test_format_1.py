"""Stores that the first release wrote open, and all that was under way in them can be finished."""

import gzip
import sqlite3
from contextlib import aclosing, closing
from math import inf
from pathlib import Path

import asyncpg
import pytest
from format_1.shop import FOLDER, IMAGE, Shop, relocate

import runably_sdk as r

# Whatever the clock says, the crash was long ago. A record's address follows from its key.
SQLITE_AFTERWARDS = "UPDATE leases SET expires_at = 0"
POSTGRES_AFTERWARDS = """
    UPDATE runably.conversations SET expires_at = 0 WHERE token IS NOT NULL;
    UPDATE runably.records SET address = sha256(namespace || '\\xff'::bytea || key)"""


def dump(name, folder):
    data = (Path(__file__).parent / f"format_1/{name}.sql.gz").read_bytes()
    return relocate(gzip.decompress(data).decode(), FOLDER, folder)


def old_sqlite(path, folder, change=""):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"{dump('sqlite', folder)}; {SQLITE_AFTERWARDS}; {change}")
    return r.SqliteStorage(path)


async def execute(url, script):
    connection = await asyncpg.connect(url)
    try:
        await connection.execute(script)
    finally:
        await connection.close()


async def old_postgres(url, folder):
    await execute(url, dump("postgres", folder) + POSTGRES_AFTERWARDS)
    return r.PostgresStorage(url)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path.resolve() / "shop").mkdir()
    (folder / "notes.txt").write_text("The agent's.")
    return folder


@pytest.fixture(params=["sqlite", "postgres", "copied"])
def url(request):
    return request.param, request.param != "sqlite" and request.getfixturevalue("postgres_url")


@pytest.fixture
async def store(url, folder):
    kind, url = url
    if kind == "postgres":
        store = await old_postgres(url, folder)
    else:
        store = old_sqlite(folder.parent / "old.db", folder)
    if kind == "copied":
        async with aclosing(store) as source:
            await (store := r.PostgresStorage(url)).copy_from(source)
    async with aclosing(store):
        yield store


async def named(store):
    return {each.name: each.id for each in await store.list_conversations()}


async def test_all_that_was_under_way_is_finished(store, folder):
    async def allow(name):
        [wait] = (await sdk.state(ids[name])).waits
        return await sdk.resume(ids[name], [r.Answer.allow(wait.id)])

    shop, ids = Shop(store), await named(store)
    async with shop.sdk as sdk:
        [session] = await sdk.list_sessions()
        assert (await allow("approval")).text == "Done with refund."
        assert (await allow("nested")).text == "Done with agent."
        await allow("queue")
        texts = [message.text for message in (await sdk.state(ids["queue"])).messages]
        assert texts[-2:] == ["Say goodbye.", "Hello."]

        assert (await sdk.resume(ids["crashed"])).text == "Done with charge."
        [call] = (await sdk.state(ids["crashed"])).messages[3].calls
        assert call.result.reason is r.AbortReason.OUTCOME_UNKNOWN

        for name in ("attachment", "fork"):
            assert (await sdk.send(session, "Again.", conversation=ids[name])).text == "Hello."
            assert (await sdk.state(ids[name])).messages[0].parts[1].data == IMAGE

        await sdk.undo(ids["undo"], to=(await sdk.state(ids["undo"])).messages[0].id)
        assert (folder / "notes.txt").read_text() == "Mine."

        await sdk.send(session, "Go on.", conversation=ids["compacted"])
        assert len((await sdk.state(ids["compacted"])).messages) == 16
        assert len(shop.model.received[-1].messages) < 15

        asked = shop.model.call_count
        [wait] = (await sdk.run_workflow(session, "errands", None, run_id="monday")).waits
        await sdk.resume(wait.conversation, [r.Answer.allow(wait.id)])
        workflow = await sdk.run_workflow(session, "errands", None, run_id="monday")
        assert (workflow.output, shop.model.call_count) == ("Hello. Done with refund.", asked + 1)
        assert await sdk.waits() == []
    assert shop.effects == ["refund"] * 4
    assert await store.list_due(inf) == []


async def test_what_format_2_adds_is_filled_in(store):
    ids, [session] = await named(store), await store.list_sessions()
    assert [each.name for each in await store.list_due(inf)] == ["crashed"]
    recent = [each.conversation.name for each in await store.list_recent(session.id)]
    assert recent == [
        *["crashed", "", "", "compacted", "queue", "undo"],
        *["fork", "attachment", "nested", "approval"],
    ]
    [child] = await store.list_conversations(parent=ids["nested"])
    assert len(await store.list_conversations(parent=child.id)) == 1

    [hit] = await store.search(session.id, "Heliotrope")
    assert (hit.conversation, hit.text) == (ids["compacted"], "The code word is heliotrope.")
    assert await store.find_message(ids["compacted"], back=14) == hit.position

    journals = [await store.read_entries(each.id) for each in await store.list_conversations()]
    used = [
        entry.usage for entries in journals for entry in entries if getattr(entry, "usage", None)
    ]
    assert used
    assert (await store.sum_usage(metadata={"tenant": "acme"})).usage == sum(used, r.Usage())


async def test_a_damaged_row_does_not_stop_the_migration(folder):
    damage = """
        UPDATE entries SET body = '{' WHERE rowid = 1;
        UPDATE conversations SET body = '{' WHERE seq = 1"""
    async with aclosing(old_sqlite(folder.parent / "old.db", folder, damage)) as store:
        assert [each.name for each in await store.list_due(inf)] == ["crashed"]


@pytest.mark.parametrize(
    "statement",
    [
        "CALL settle(1, 1, CASE WHEN is_new(1, 1, 1) THEN acquire_lease('id', 30) END)",
        "CALL settle(1, 1, CASE WHEN is_new(1, 1, 1) THEN create_conversation('', '', '') END)",
        "CALL watch('id', 0)",
    ],
)
async def test_the_first_release_is_told_to_upgrade(statement, postgres_url, folder):
    async with aclosing(await old_postgres(postgres_url, folder)) as store:
        await store.list_sessions()
    with pytest.raises(asyncpg.RaiseError, match="upgrade Runably"):
        await execute(f"{postgres_url}?search_path=runably", statement)


async def test_a_migration_that_fails_at_its_end_changes_nothing(postgres_url, folder, monkeypatch):
    async with aclosing(await old_postgres(postgres_url, folder)) as store:
        with monkeypatch.context() as patch:
            patch.setattr("runably_storage_postgres._schema.index_rows", None)
            with pytest.raises(r.StorageError):
                await store.list_sessions()
        await execute(
            postgres_url, "SELECT data, watched FROM runably.attachments, runably.conversations"
        )
        assert len(await store.list_due(inf)) == 1


async def test_its_requests_cannot_be_rebuilt_but_later_ones_can(store):
    conversation = (await named(store))["compacted"]
    async with Shop(store).sdk as sdk:
        for look_back in (sdk.requests, sdk.replay):
            with pytest.raises(
                r.InvalidInputError, match="cannot be rebuilt: it was stored in for"
            ):
                await look_back(conversation)
        await sdk.send((await sdk.list_sessions())[0], "Go on.", conversation=conversation)
        [sent] = await sdk.requests(conversation)
        assert (sent.turn > 1, sent.request.messages[-1].text) == (True, "Go on.")
