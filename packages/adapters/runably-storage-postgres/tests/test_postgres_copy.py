import asyncio
from contextlib import aclosing

import pytest
from postgres_support import HOUR, leased, marks, wait
from postgres_support import proxy as proxy
from postgres_support import stores as stores

import runably_models as m
from runably_storage import QueuedInput
from runably_storage.conformance._samples import LOOKALIKES, every_entry
from runably_storage_blobfs import BlobFsAttachments
from runably_storage_memory import MemoryStorage
from runably_storage_postgres import Copied
from runably_storage_sqlite import SqliteStorage


async def fill(store):
    for number, name in enumerate(LOOKALIKES):
        await store.create_workspace(m.Workspace(name, "/"))
        await store.create_session(m.Session(name, name, metadata={name: name}))
        await store.create_conversation(m.Conversation(name, name))
        lease = await store.acquire_lease(name, 0)
        status = [m.ConversationStatus.WAITING, m.ConversationStatus.UNFINISHED, None][number % 3]
        await store.append(
            lease, every_entry(), status=status, waits=[wait("b"), wait("a")], due_at=number
        )
        for item in "ba":
            await store.enqueue(QueuedInput(item, name, "steer", ()))
        await store.put_attachment(name, bytes([number]) * 200_000)
        version = await store.put_record(name, name, b"old", expected=0)
        await store.put_record(name, name, b"new", expected=version)
    for number in range(450):
        await store.create_session(m.Session(f"session {-number}"))


async def contents(store):
    found = [await store.list_workspaces(), await store.list_sessions(), await store.list_waits()]
    found += await store.list_due(99)
    for conversation in await store.list_conversations():
        name = conversation.id
        found += [conversation, await store.get_status(name), await store.read_entries(name)]
        found += [await store.list_queued(name), await store.list_conversations(session=name)]
        found += [await store.list_recent(name), await store.find_message(name, back=1)]
        found += [await store.sum_usage(session=name), await store.search(name, "failed")]
        found += [await store.list_sessions(workspace=name, metadata={name: name})]
        found += [await store.get_attachment(name, d) for d in await store.list_attachments(name)]
    for namespace in await store.list_namespaces():
        found += [namespace, await store.list_records(namespace)]
    return found


@pytest.fixture
async def source():
    await fill(source := MemoryStorage())
    return source


async def test_a_copy_is_whole_and_can_be_carried_on(stores, tmp_path):
    target, each = stores(), len(LOOKALIKES)
    async with aclosing(SqliteStorage(tmp_path / "a.db")) as source:
        await fill(source)
        before = await contents(source)
        copied = await target.copy_from(source)
        assert await contents(target) == await contents(source) == before
        [newest] = await source.list_records(LOOKALIKES[-1])
    entries = len(every_entry())
    assert copied == Copied(each, each + 450, each, each * entries, each * 2, each * 2, each, each)

    await target.append(await target.acquire_lease("a", HOUR), marks("more"))
    assert await target.read_entries("a", entries) == marks("more")
    assert await target.put_record("new", "key", b"", expected=0) > newest.version


async def test_attachments_come_from_both_homes_and_the_lost_are_counted(stores, tmp_path):
    source, blobs, target = MemoryStorage(), BlobFsAttachments(tmp_path), stores()
    lease = await leased(source, ttl=0)
    puts = [(source, b"inside"), (source, b"both"), (blobs, b"both"), (blobs, b"outside")]
    kept = {await store.put_attachment("chat", data): data for store, data in puts}
    damaged = await blobs.put_attachment("chat", b"whole")
    next(tmp_path.glob(f"*/{damaged}")).write_bytes(b"damaged")
    images = tuple(m.ImagePart("image/png", b"", digest=each) for each in [*kept, "0" * 64])
    await source.append(lease, [m.MessageAdded(m.Message("id", m.Role.USER, images))])

    copied = await target.copy_from(source, blobs)
    assert (copied.attachments, copied.lost_attachments) == (3, 2)
    digests = await target.list_attachments("chat")
    assert {digest: await target.get_attachment("chat", digest) for digest in digests} == kept


@pytest.mark.parametrize(
    "use",
    [
        lambda store: store.create_workspace(m.Workspace("theirs", "/")),
        lambda store: store.create_session(m.Session("theirs")),
        lambda store: store.put_record("theirs", "key", b"", expected=0),
    ],
)
async def test_a_store_that_is_in_use_is_not_merged_into(use, source, stores):
    await use(target := stores())
    before = await contents(target)
    with pytest.raises(m.ConflictError, match="is not empty"):
        await target.copy_from(source)
    assert await contents(target) == before


async def test_of_two_copies_at_once_one_is_made(source, stores):
    copies = [stores().copy_from(source) for _ in range(2)]
    outcomes = await asyncio.gather(*copies, return_exceptions=True)
    assert set(map(type, outcomes)) == {Copied, m.ConflictError}
    assert await contents(stores()) == await contents(source)


async def test_a_live_run_leaves_nothing_copied(source, stores):
    await source.acquire_lease(LOOKALIKES[-1], HOUR)
    with pytest.raises(m.BusyError):
        await stores().copy_from(source)
    assert not any(await contents(stores()))


async def test_a_source_that_changes_leaves_nothing_copied(stores):
    class Changing(MemoryStorage):
        async def list_namespaces(self):
            await self.append(lease, marks("meanwhile"))
            return []

    lease = await leased(source := Changing(), ttl=0)
    with pytest.raises(m.ConflictError, match="The source changed"):
        await stores().copy_from(source)
    assert not any(await contents(stores()))


@pytest.mark.parametrize("failure", [m.StorageError, asyncio.CancelledError])
async def test_a_copy_that_is_cut_short_can_be_made_again(failure, source, stores, proxy):
    caught = proxy.catch(b"INSERT INTO records")
    copy = asyncio.create_task(stores(proxy.url).copy_from(source))
    await caught
    if failure is asyncio.CancelledError:
        copy.cancel()
    proxy.cut()
    with pytest.raises(failure):
        await copy
    target = stores()
    assert not any(await contents(target))
    await target.copy_from(source)
    assert await contents(target) == await contents(source)
