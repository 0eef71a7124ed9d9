"""How the two dumps beside this file were made. They never change, so this is only the record.

Run it in a checkout of release 0.1.0, with that checkout's `tools` on the path.
"""

import asyncio
import gzip
import multiprocessing
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from local_postgres import LocalPostgres, find_programs
from shop import FOLDER, IMAGE, Shop, relocate

import runably_sdk as r


async def fill(store, folder):
    async def send(name, prompt):
        run = await sdk.send(session, prompt)
        await sdk.rename_conversation(run.conversation, name)
        return run.conversation

    sdk = Shop(store, dies=True).sdk
    (folder / "notes.txt").write_text("Mine.")
    mode = r.PermissionMode.ACCEPT_EDITS
    session = await sdk.create_session(folder, mode=mode, metadata={"tenant": "acme"})
    await send("approval", "Refund order 7.")
    await send("nested", "Delegate this.")
    picture = await send("attachment", ["Look, a NUL: \0", r.ImagePart("image/png", IMAGE)])
    await sdk.rename_conversation((await sdk.fork(picture)).id, "fork")
    await send("undo", "Write my notes.")
    await sdk.follow_up(await send("queue", "Refund order 8."), "Say goodbye.")
    long = await send("compacted", "The code word is heliotrope.")
    for _ in range(6):
        await sdk.send(session, "And so on. " * 100, conversation=long)
    await sdk.compact(long)
    await sdk.run_workflow(session, "errands", None, run_id="monday")
    await sdk.send(session, "Charge the card.", conversation=await send("crashed", "Hi."))


def run(backend, address, folder):
    asyncio.run(fill(getattr(r, backend)(address), folder))


def make(name, backend, address, dump):
    with tempfile.TemporaryDirectory() as folder:
        process = multiprocessing.Process(target=run, args=(backend, address, Path(folder)))
        process.start()
        process.join()
    assert process.exitcode == 0
    text = relocate(dump(address), folder, FOLDER)
    Path(__file__).with_name(f"{name}.sql.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def dump_sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        pragmas = [
            f"PRAGMA {name} = {connection.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("application_id", "user_version")
        ]
        return "\n".join([*pragmas, *connection.iterdump()])


def dump_postgres(url):
    command = [find_programs() / "pg_dump", "--inserts", "--no-owner", url]
    lines = subprocess.check_output(command, text=True).splitlines()
    return "\n".join(line for line in lines if line and not line.startswith(("--", "\\")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, LocalPostgres() as server:
        make("sqlite", "SqliteStorage", f"{home}/shop.db", dump_sqlite)
        make("postgres", "PostgresStorage", server.create_database(), dump_postgres)
