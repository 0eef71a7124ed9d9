import asyncio
from contextlib import aclosing

import pytest
from cli_server import edit
from cli_support import cli as cli

from runably_sdk import BlobFsAttachments, PostgresStorage, RunablySDK, SqliteStorage


@pytest.fixture
def paused(cli):
    """The home's store, with one run that waits for approval."""
    cli.server.reply(edit())
    assert cli.run().commands
    cli.server.reply("Fixed.")
    return cli


def copy(cli, url, *arguments):
    cli.env["RUNABLY_DATABASE_URL"] = url
    return cli("copy", *arguments)


def counts(done):
    return {
        name.strip(): int(count)
        for name, _, count in (line.rpartition(" ") for line in done.out.splitlines()[1:])
    }


def test_a_paused_run_goes_on_in_postgres_and_the_file_stays_as_it_was(paused, postgres_url):
    file = paused.home / "runably.db"
    before = file.read_bytes()
    done = copy(paused, postgres_url)
    assert (done.status, done.err) == (0, "")
    assert counts(done).items() >= {"conversations": 1, "open waits": 1}.items()

    assert paused("answer", "c", "--allow-all").status == 0
    assert paused.readme.read_text() == "Hello\n"
    assert file.read_bytes() == before

    again = paused("copy")
    assert again.status != 0
    assert "is not empty, so nothing was copied" in again.err


def test_the_copies_for_undo_come_along_from_beside_a_named_file(paused, postgres_url):
    async def undo():
        async with RunablySDK.builder().with_storage(PostgresStorage(postgres_url)).build() as sdk:
            await sdk.undo("c", to=(await sdk.state("c")).messages[0].id)

    assert paused("answer", "c", "--allow-all").status == 0
    moved = paused.home.rename(paused.folder / "moved")
    digest = asyncio.run(BlobFsAttachments(moved / "blobs").put_attachment("c", b"whole"))
    next(moved.glob(f"blobs/*/{digest}")).write_bytes(b"damaged")

    done = copy(paused, postgres_url, str(moved / "runably.db"))
    assert counts(done)["attachments"] == 3  # With the instructions and the tools.
    assert f"left out: 1. They are damaged, or not in {moved / 'blobs'}." in done.err
    asyncio.run(undo())
    assert paused.readme.read_text() == "Helo\n"


async def test_a_store_with_a_live_run_is_refused(paused, postgres_url):
    async with aclosing(SqliteStorage(paused.home / "runably.db")) as store:
        await store.acquire_lease("c", 3600)
        done = copy(paused, postgres_url)
    assert done.status != 0
    assert "Conversation 'c' is running" in done.err
    async with aclosing(PostgresStorage(postgres_url)) as target:
        assert await target.list_sessions() == []


def test_it_needs_somewhere_to_copy_to(cli):
    done = cli("copy")
    assert done.status == 2
    assert "Set RUNABLY_DATABASE_URL" in done.err


def test_a_missing_or_empty_file_is_not_made_into_a_store(cli, postgres_url):
    empty = cli.write("empty.db", "")
    for arguments in ([], ["empty.db"]):
        done = copy(cli, postgres_url, *arguments)
        assert done.status == 2
        assert "There is no store at" in done.err
    assert not (cli.home / "runably.db").exists()
    assert empty.read_bytes() == b""
