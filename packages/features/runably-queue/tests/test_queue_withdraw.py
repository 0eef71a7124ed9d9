from runably_models import SystemClock
from runably_queue import QueuePlugin
from runably_storage_memory import MemoryStorage


async def test_withdrawing_what_was_never_queued_leaves_nothing_behind():
    store = MemoryStorage()
    assert not await QueuePlugin(store, SystemClock()).withdraw("c", "m")
    assert not await store.list_records("queue-fates")
