"""The port's helpers for changing a record, over a real store."""

import asyncio

from runably_storage import forget_record, update_record
from runably_storage_memory import MemoryStorage


class Slow(MemoryStorage):
    async def get_record(self, namespace, key):
        record = await super().get_record(namespace, key)
        await asyncio.sleep(0)
        return record


async def test_racing_updates_are_all_kept():
    store = Slow()
    updates = (update_record(store, "n", "k", lambda old: (old or b"") + b"x") for _ in range(5))
    assert sorted(await asyncio.gather(*updates)) == [b"x" * n for n in range(1, 6)]


async def test_an_update_that_changes_nothing_writes_nothing():
    store = MemoryStorage()
    version = await store.put_record("n", "k", b"", expected=0)
    assert await update_record(store, "n", "k", lambda old: old) == b""
    assert (await store.get_record("n", "k")).version == version


async def test_a_record_is_forgotten_however_many_ask():
    store = Slow()
    await store.put_record("n", "k", b"", expected=0)
    await asyncio.gather(*(forget_record(store, "n", "k") for _ in range(3)))
    assert await store.list_records("n") == []
