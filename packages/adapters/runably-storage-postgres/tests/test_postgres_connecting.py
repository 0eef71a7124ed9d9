"""URLs as people paste them, TLS, passwords and what a pooler allows."""

import asyncio
import shutil
from pathlib import Path
from urllib.parse import quote

import pytest
import trustme
from local_postgres import LocalPostgres
from postgres_support import leased, marks, sql
from postgres_support import proxy as proxy
from postgres_support import stores as stores

import runably_models as m

PASSWORD = "p@ss/w:rd?#[]&%+ \N{LATIN SMALL LETTER E WITH ACUTE}"


@pytest.mark.parametrize(
    ("scheme", "query"),
    [
        ("postgres", ""),
        ("postgresql+asyncpg", ""),
        ("postgresql+psycopg2", "?sslmode=disable"),
        ("postgresql", "?connect_timeout=10"),
        ("postgresql", "?keepalives=1&sslmode=prefer&keepalives_idle=30&application_name=mine"),
        ("postgresql", "?options=-c%20search_path%3Dpublic"),
    ],
)
async def test_a_url_that_was_written_for_another_client_works(scheme, query, stores, postgres_url):
    await leased(stores(postgres_url.replace("postgresql", scheme) + query))
    assert await stores().get_status("chat") is m.ConversationStatus.RUNNING


async def test_a_connection_starts_with_no_setting_that_a_pooler_refuses(proxy, stores):
    await leased(stores(f"{proxy.url}?sslmode=disable"))
    names = proxy.links[0].requests[0][8:].rstrip(b"\0").split(b"\0")[::2]
    assert set(names) == {b"client_encoding", b"database", b"user"}


@pytest.fixture
async def guarded(postgres_server, tmp_path):
    """The URL of a server that takes only TLS and a password, and the file of its authority."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "root.crt")
    with LocalPostgres() as server:
        url = server.create_database()
        await sql(url, f"CREATE USER app PASSWORD '{PASSWORD}'")
        await sql(url, "CREATE SCHEMA runably AUTHORIZATION app")
        await sql(url, "ALTER SYSTEM SET ssl = on")
        data = Path(await sql(url, "SHOW data_directory"))
        pem = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
        for file in (data / "server.crt", data / "server.key"):
            pem.write_to_path(file)
            file.chmod(0o600)
            shutil.chown(file, (data / "PG_VERSION").stat().st_uid)
        (data / "pg_hba.conf").write_text("hostssl all app 127.0.0.1/32 scram-sha-256")
        server.restart()
        yield url.replace("postgres@", f"app:{quote(PASSWORD, safe='')}@"), tmp_path / "root.crt"


async def test_tls_and_a_password_of_any_characters(guarded, stores):
    url, root = guarded
    verifying = f"{url}?sslmode=verify-full&sslrootcert={root}"
    lease = await leased(stores(url))
    watcher = asyncio.create_task(stores(verifying).wait_for_entries("chat", 0))
    await stores(f"{url}?sslmode=require").append(lease, marks(1))
    assert await watcher == 1

    trustme.CA().cert_pem.write_to_path(root)
    for wrong, reason in [
        (verifying, "certificate verify failed"),
        (f"{url}?sslmode=disable", "no encryption"),
        (f"{url.replace('app:', 'app:x')}?sslmode=require", "password authentication failed"),
    ]:
        with pytest.raises(m.StorageError, match=f"{reason}.* Check the URL"):
            await asyncio.wait_for(stores(wrong, timeout=3600).list_sessions(), 25)
