import msgspec
import pytest
from msgspec import inspect

import runably_models as m
from runably_engine import Journals
from runably_engine._journals import _HOLDERS
from runably_storage import ENTRY_CODEC, NoAttachments, Write, attachment_digest
from runably_storage_blobfs import BlobFsAttachments
from runably_storage_memory import MemoryStorage

IMAGE = m.ImagePart("image/png", b"i" * 65536)
FILE = m.FilePart("plan.pdf", "application/pdf", b"f" * 70000)
SMALL = m.ImagePart("image/gif", b"small")
RESULT = m.ToolSuccess("Seen.", attachments=(IMAGE, SMALL, FILE))
WAIT = m.Wait("wait", "chat", "part", "agent", {}, m.Delegation("child"))
ANSWER = m.Answer("wait", m.Verdict.REPLY, result=RESULT)
CALL = m.ToolPart("part", "call", "agent", {}, RESULT, answered=(m.AnsweredWait(WAIT, ANSWER),))
PROMPT = m.Message("prompt", m.Role.USER, (m.TextPart("Look."), IMAGE, SMALL, FILE))
REPLY = m.Message("reply", m.Role.ASSISTANT, (CALL,), finish=m.FinishReason.TOOL_CALLS)
ENTRIES = [
    m.Request("run", 0, deferred=PROMPT),
    m.MessageAdded(PROMPT),
    m.MessageAdded(REPLY),
    m.PartAdded(IMAGE),
    m.PartAdded(CALL),
    m.CallAnswered(ANSWER),
    m.CallSettled("part", RESULT),
    m.HistoryReplaced((PROMPT, REPLY), in_doubt=(CALL,)),
]


@pytest.fixture
def backend():
    return MemoryStorage()


@pytest.fixture
async def lease(backend):
    await backend.create_session(m.Session("session"))
    await backend.create_conversation(m.Conversation("chat", "session"))
    return await backend.acquire_lease("chat", 3600)


@pytest.fixture
def blobs(tmp_path):
    return BlobFsAttachments(tmp_path)


@pytest.fixture
def store(backend, blobs):
    return Journals(backend, blobs)


def stored_files(folder):
    return {file.name: file for file in folder.glob("*/*")}


async def test_large_bytes_leave_the_journal_and_come_back(store, backend, lease, tmp_path):
    await store.write(Write(lease, ENTRIES, waits=[WAIT]))
    await store.write_together([Write(lease, [m.CallAnswered(ANSWER)])])
    assert await store.read_entries("chat") == [*ENTRIES, m.CallAnswered(ANSWER)]
    assert await store.read_entries("chat", 7) == [ENTRIES[7], m.CallAnswered(ANSWER)]
    assert max(len(ENTRY_CODEC.encode(e)) for e in await backend.read_entries("chat")) < 4000
    assert set(stored_files(tmp_path)) == {attachment_digest(p.data) for p in (IMAGE, FILE)}


def test_every_field_that_can_hold_an_attachment_is_known():
    holders, entered = {}, set()

    def holds(shape):
        match shape:
            case inspect.UnionType(types=members):
                return sum(map(holds, members))
            case inspect.VarTupleType(item_type=item) | inspect.DictType(value_type=item):
                return holds(item)
            case inspect.StructType(cls=cls) if cls in entered:  # A call inside a call.
                return True
            case inspect.StructType(cls=cls, fields=fields):
                entered.add(cls)
                if names := tuple(field.name for field in fields if holds(field.type)):
                    holders[cls] = names
                entered.remove(cls)
                return bool(names) or cls in (m.ImagePart, m.FilePart)
        return False

    assert holds(inspect.type_info(m.Entry))
    assert holders == _HOLDERS
    assert not holds(inspect.type_info(m.Wait))


async def test_what_is_below_the_threshold_needs_no_attachment_store(backend, lease):
    store = Journals(backend, None)
    entries = [m.RunOpened("run"), m.PartAdded(m.ImagePart("image/png", bytes(65535)))]
    await store.write(Write(lease, entries))
    assert await store.read_entries("chat") == await backend.read_entries("chat") == entries


async def test_a_store_without_attachments_keeps_them_in_the_journal(backend, lease):
    await Journals(backend, NoAttachments()).write(Write(lease, ENTRIES))
    assert await backend.read_entries("chat") == ENTRIES


async def test_lost_bytes_become_a_note_until_they_are_back(store, blobs, lease, tmp_path):
    await store.write(Write(lease, ENTRIES))
    files = stored_files(tmp_path)
    files[attachment_digest(IMAGE.data)].unlink()
    files[attachment_digest(FILE.data)].write_bytes(b"damaged")

    entries = await store.read_entries("chat")
    text, image, small, file = entries[1].message.parts
    assert (text.text, small) == ("Look.", SMALL)
    assert image.text.startswith("[An image (image/png) was attached here, but the store no longer")
    assert file.text.startswith("[The file 'plan.pdf' (application/pdf) was attached here")
    noted = f"Seen.\n{image.text}\n{file.text}"
    assert entries[6].result == m.ToolSuccess(noted, attachments=(SMALL,))
    assert b"digest" not in msgspec.json.encode(entries)

    for part in (IMAGE, FILE):
        await blobs.put_attachment("chat", part.data)
    assert await store.read_entries("chat") == ENTRIES


async def test_a_failing_store_is_an_error_and_not_a_loss(store, backend, lease, tmp_path):
    (tmp_path / "file").touch()
    failing = Journals(backend, BlobFsAttachments(tmp_path / "file"))
    with pytest.raises(m.StorageError):
        await failing.write(Write(lease, ENTRIES, status=m.ConversationStatus.WAITING))
    assert await backend.read_entries("chat") == []
    await store.write(Write(lease, ENTRIES))
    with pytest.raises(m.StorageError):
        await failing.read_entries("chat")


async def test_a_digest_from_outside_opens_nothing(store, blobs, lease):
    digest = await blobs.put_attachment("chat", b"a file kept for undo")
    await store.write(Write(lease, [m.PartAdded(m.ImagePart("image/png", b"own", digest))]))
    assert await store.read_entries("chat") == [m.PartAdded(m.ImagePart("image/png", b"own"))]


async def test_a_former_owner_leaves_no_bytes(store, backend, lease, tmp_path):
    await backend.delete_conversation("chat")
    with pytest.raises(m.LeaseLostError):
        await store.write(Write(lease, ENTRIES))
    assert not stored_files(tmp_path)


async def test_a_delete_in_the_middle_of_an_append_loses_the_lease(backend, lease):
    class Late:
        async def put_attachment(self, conversation, data):
            await backend.delete_conversation(conversation)
            return await backend.put_attachment(conversation, data)

    with pytest.raises(m.LeaseLostError):
        await Journals(backend, Late()).write(Write(lease, ENTRIES))
