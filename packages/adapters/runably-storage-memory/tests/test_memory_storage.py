import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import pytest

from runably_models import Conversation, RunOpened, Session, StaleRecordError
from runably_storage.conformance import StorageSuite
from runably_storage_memory import MemoryStorage


class TestConformance(StorageSuite):
    def open_store(self):
        return nullcontext(MemoryStorage())


async def leased(store):
    await store.create_session(Session("session"))
    await store.create_conversation(Conversation("chat", "session"))
    return await store.acquire_lease("chat", 60)


@pytest.fixture
def frequent_thread_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("frequent_thread_switches")
def test_threads_lose_no_update():
    store = MemoryStorage()
    asyncio.run(store.put_record("space", "count", b"0", expected=0))

    async def count():
        done = 0
        while done < 500:
            record = await store.get_record("space", "count")
            with suppress(StaleRecordError):
                value = b"%d" % (int(record.value) + 1)
                await store.put_record("space", "count", value, expected=record.version)
                done += 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(asyncio.run, [count() for _ in range(4)]))
    assert asyncio.run(store.get_record("space", "count")).value == b"2000"


async def test_a_write_on_another_loop_wakes_a_watcher():
    store = MemoryStorage()
    lease = await leased(store)
    watcher = asyncio.create_task(store.wait_for_entries("chat", 0))
    await asyncio.sleep(0)
    await asyncio.to_thread(asyncio.run, store.append(lease, [RunOpened("run")]))
    assert await watcher == 1


async def test_a_mutable_buffer_is_copied():
    store = MemoryStorage()
    await store.create_session(Session("session"))
    await store.create_conversation(Conversation("chat", "session"))
    buffer = bytearray(b"before")
    digest = await store.put_attachment("chat", buffer)
    await store.put_record("space", "key", buffer, expected=0)
    buffer[:] = b"after"
    assert await store.get_attachment("chat", digest) == b"before"
    assert (await store.get_record("space", "key")).value == b"before"
