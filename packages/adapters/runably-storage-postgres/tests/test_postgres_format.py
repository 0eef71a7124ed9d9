"""Migrations, schemas and settings."""

import asyncio
import traceback

import pytest
from postgres_support import connected, leased, marks, sql
from postgres_support import stores as stores

import runably_models as m
from runably_storage_postgres import PostgresStorage, _schema

TABLES = "SELECT array_agg(DISTINCT schemaname) FROM pg_stat_user_tables"


async def test_many_workers_race_to_make_the_tables(stores, postgres_url):
    await asyncio.gather(*(stores().create_session(m.Session(str(n))) for n in range(12)))
    assert len(await stores().list_sessions()) == 12
    assert await sql(postgres_url, TABLES) == ["runably"]


async def test_a_later_migration_is_applied_once_and_whole(
    stores, postgres_url, tmp_path, monkeypatch
):
    await leased(stores())
    step = tmp_path / "2.sql"
    monkeypatch.setattr(_schema, "MIGRATIONS", [*_schema.MIGRATIONS, (str(step),)])
    step.write_text("CREATE TABLE added (); DROP TABLE missing;")
    with pytest.raises(m.StorageError, match='"missing" does not exist'):
        await stores().get_session("session")

    step.write_text("CREATE TABLE added ();")
    found = await asyncio.gather(*(stores().get_session("session") for _ in range(8)))
    assert found == [m.Session("session")] * 8
    assert await sql(postgres_url, "TABLE runably.runably_format") == len(_schema.MIGRATIONS)


async def test_a_newer_format_is_refused_and_left_alone(stores, postgres_url):
    lease = await leased(running := stores())
    await sql(postgres_url, "UPDATE runably.runably_format SET version = 99")
    with pytest.raises(m.StorageError, match=r"format version 99.*Upgrade Runably"):
        await stores().list_sessions()
    with pytest.raises(m.StorageError, match="upgrade Runably"):
        await running.append(lease, marks(1))
    assert await sql(postgres_url, "SELECT count(*) FROM runably.entries") == 0


async def test_schemas_are_apart_and_any_word_names_one(stores):
    one, other = stores(schema="user"), stores(schema="public")
    await leased(one)
    assert await other.list_sessions() == []
    watcher = asyncio.create_task(one.wait_for_record("space", "key", 0))
    await asyncio.wait([watcher], timeout=0.2)
    assert await one.put_record("space", "key", b"", expected=0) == await watcher


async def test_another_programs_tables_are_left_alone(stores, postgres_url):
    await sql(postgres_url, "CREATE TABLE sessions AS SELECT 7 AS theirs")
    with pytest.raises(m.StorageError, match='"sessions" already exists'):
        await stores(schema="public").list_sessions()
    assert await sql(postgres_url, "SELECT array_agg(relname) FROM pg_stat_user_tables") == [
        "sessions"
    ]


async def test_a_plain_user_needs_only_a_schema(stores, postgres_url):
    name = postgres_url.rpartition("/")[2]
    await sql(postgres_url, f"CREATE USER {name}")
    url = postgres_url.replace("postgres@", f"{name}@")
    with pytest.raises(m.StorageError, match="may create or use the schema 'runably'"):
        await stores(url).list_sessions()
    await sql(postgres_url, f"CREATE SCHEMA runably AUTHORIZATION {name}")
    assert (await leased(stores(url))).conversation == "chat"


async def test_a_databases_own_defaults_do_not_weaken_a_write(stores, postgres_url):
    await stores().list_sessions()
    name = postgres_url.rpartition("/")[2]
    async with connected(postgres_url) as admin:
        await admin.execute(f"""
            ALTER DATABASE {name} SET synchronous_commit = off;
            ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read';
            ALTER TABLE runably.sessions ADD settings text DEFAULT concat_ws(', ',
                current_setting('synchronous_commit'), current_setting('transaction_isolation')
            )""")
    await leased(stores())
    assert await sql(postgres_url, "SELECT settings FROM runably.sessions") == "on, read committed"


async def test_old_receipts_are_cleared(stores, postgres_url):
    await leased(stores())
    await sql(postgres_url, "INSERT INTO runably.receipts VALUES (1, 1, 1, '2000-01-01')")
    await stores().list_sessions()
    assert await sql(postgres_url, "SELECT array_agg(serial) FROM runably.receipts") == [3]


@pytest.mark.parametrize(
    "url",
    [
        "",
        "agent.db",
        "mysql://user:hunter2@127.0.0.1/db",
        "postgresql://user:hunter2/db",
        *(f"postgresql://user:1{c}hunter2@127.0.0.1/db" for c in "@/?#[\N{ACCOUNT OF}"),
        "postgresql://127.0.0.1/db?password=a&hunter2",
    ],
)
def test_a_malformed_url_is_refused_without_being_shown(url):
    with pytest.raises(m.ConfigurationError, match="percent-encode") as refusal:
        PostgresStorage(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("option", [{"schema": 'a"; --'}, {"pool_size": 0}, {"timeout": -1}])
def test_a_bad_option_is_refused(option, postgres_url):
    with pytest.raises(m.ConfigurationError):
        PostgresStorage(postgres_url, **option)


@pytest.mark.parametrize("ending", ["_missing", "_missing?password={}", "?sslmode=nonsense"])
async def test_the_password_is_never_shown(ending, stores, postgres_url, caplog):
    caplog.set_level(1)
    secret = "hunter2"
    url = postgres_url.replace("@", f":{secret}%40@") + ending.format(secret)
    store = stores(f" {url}\r\n", timeout=3600)
    with pytest.raises(m.StorageError, match="Check the URL") as failure:
        await store.list_sessions()
    assert secret not in repr(store) + caplog.text + "".join(
        traceback.format_exception(failure.value)
    )
