"""Every run waits on a record, so the first wait must not cost more in an old store."""

import asyncio
from contextlib import aclosing

from runably_storage import Watchers
from runably_storage_sqlite import SqliteStorage


async def test_a_wait_does_not_go_through_the_records_from_before_it(tmp_path, monkeypatch):
    def note(watchers, key):
        woken.append(key)
        wake(watchers, key)

    path, woken, wake = tmp_path / "store.db", [], Watchers.wake
    async with aclosing(SqliteStorage(path)) as writer, aclosing(SqliteStorage(path)) as reader:
        await writer.put_record("space", "old", b"", expected=0)
        monkeypatch.setattr(Watchers, "wake", note)
        for key in ("first", "second"):
            watcher = asyncio.create_task(reader.wait_for_record("space", key, 0))
            await asyncio.sleep(0)
            await reader.get_record("space", key)
            assert await writer.put_record("space", key, b"", expected=0) == await watcher
    assert ("space", "old") not in woken
