"""What a lease's holder is left with when the store fails it."""

import asyncio

import pytest

from runably_engine import Engine, Journals, Timing
from runably_models import Conversation, Request, Session, StorageError
from runably_storage_memory import MemoryStorage


@pytest.fixture
async def engine():
    store = MemoryStorage()
    await store.create_session(Session("session"))
    await store.create_conversation(Conversation("talk", "session"))
    return Engine(store, Journals(store, store), Timing(write_delay=0))


@pytest.mark.parametrize("failure", [StorageError("Down."), OSError(), asyncio.CancelledError()])
async def test_a_replica_forgets_what_the_store_never_took(engine, monkeypatch, failure):
    async def fail(*_, **__):
        raise failure

    replica = engine.replica("talk")
    async with engine.lease(replica) as leased:
        leased.record(Request("stored", 0))
    monkeypatch.setattr(engine.store, "append", fail)
    with pytest.raises(StorageError):
        async with engine.lease(replica) as leased:
            leased.record(Request("lost", 0))
    assert ((await replica.catch_up()).run, replica.length) == ("stored", 1)
