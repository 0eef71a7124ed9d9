import asyncio
import os
import stat
import subprocess
import sys
import threading
from contextlib import nullcontext

import pytest

from runably_models import NotFoundError, StorageError
from runably_storage import attachment_digest
from runably_storage.conformance import AttachmentStoreSuite
from runably_storage_blobfs import BlobFsAttachments


class TestConformance(AttachmentStoreSuite):
    @pytest.fixture(autouse=True)
    def _folder(self, folder):
        self.folder = folder

    def open_store(self):
        return nullcontext(BlobFsAttachments(self.folder))

    def open_peer(self, store):
        return self.open_store()

    async def given_conversation(self, store, conversation):
        pass


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state" / "blobs"


@pytest.fixture
def store(folder):
    return BlobFsAttachments(folder)


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def start(folder, body):
    script = (
        "import asyncio, os, resource, sys\n"
        "from runably_models import NotFoundError, StorageError\n"
        "from runably_storage_blobfs import BlobFsAttachments\n"
        "store, run = BlobFsAttachments(sys.argv[1]), asyncio.Runner().run\n"
    )
    return subprocess.Popen([sys.executable, "-c", script + body, folder])


async def test_only_a_put_makes_anything(store, tmp_path):
    await store.delete_attachments("chat")
    with pytest.raises(NotFoundError):
        await store.get_attachment("chat", attachment_digest(b""))
    assert not list(tmp_path.iterdir())


def test_all_that_it_makes_is_private(folder, tmp_path):
    assert start(folder, "os.umask(0); run(store.put_attachment('chat', b'data'))").wait() == 0
    modes = [stat.S_IMODE(path.stat().st_mode) for path in sorted(tmp_path.rglob("*"))]
    assert modes == [0o700, 0o700, 0o700, 0o600]


@pytest.mark.parametrize("chat", ["..", "/", "", "NUL", "x" * 10_000], ids=range(5))
async def test_any_id_stays_in_a_folder_of_its_own(store, folder, tmp_path, chat):
    digest = await store.put_attachment("other", b"data")
    await store.put_attachment(chat, b"data")
    assert [file.parents[1] for file in files(tmp_path)] == [folder, folder]
    await store.delete_attachments(chat)
    assert len(list(folder.iterdir())) == 1
    assert await store.get_attachment("other", digest) == b"data"
    with pytest.raises(NotFoundError):
        await store.get_attachment(chat, digest)


async def test_equal_bytes_are_written_once(store, folder):
    await store.put_attachment("chat", b"data")
    first = [file.stat().st_ino for file in files(folder)]
    await store.put_attachment("chat", bytearray(b"data"))
    assert [file.stat().st_ino for file in files(folder)] == first


async def test_a_damaged_file_is_never_returned_and_a_put_mends_it(store, folder):
    digest = await store.put_attachment("chat", b"data")
    files(folder)[0].write_bytes(b"date")
    with pytest.raises(NotFoundError, match="no undamaged copy"):
        await store.get_attachment("chat", digest)
    await store.put_attachment("chat", b"data")
    assert await store.get_attachment("chat", digest) == b"data"


async def test_the_bytes_are_flushed_before_they_get_their_name(store, folder, monkeypatch):
    flushed = []
    digest, fsync = attachment_digest(b"data"), os.fsync

    def note(descriptor):
        assert threading.current_thread() is not threading.main_thread()
        flushed.append((os.fstat(descriptor).st_ino, any(folder.glob(f"*/{digest}"))))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", note)
    await store.put_attachment("chat", b"data")
    [file] = files(folder)
    order = [(above, False) for above in file.parents[3:0:-1]]
    order += [(file, False), (file.parent, True), (folder, True)]
    assert flushed == [(path.stat().st_ino, named) for path, named in order]


async def test_a_crash_leaves_no_attachment_and_a_delete_frees_its_draft(store, folder):
    body = "os.replace = lambda *_: os._exit(9); run(store.put_attachment('chat', b'data'))"
    assert start(folder, body).wait() == 9
    assert len(files(folder)) == 1
    with pytest.raises(NotFoundError):
        await store.get_attachment("chat", attachment_digest(b"data"))
    await store.delete_attachments("chat")
    assert not list(folder.iterdir())


def test_a_write_that_runs_out_of_room_leaves_nothing(folder):
    body = """
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
try:
    run(store.put_attachment('chat', bytes(2000)))
except StorageError:
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    sys.exit(7)
"""
    assert start(folder, body).wait() == 7
    assert not files(folder)


async def test_a_folder_that_cannot_be_used_is_a_storage_error(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "link").symlink_to(tmp_path / "unmounted")
    store = BlobFsAttachments(tmp_path / "file")
    for call in (
        store.put_attachment("chat", b""),
        store.get_attachment("chat", attachment_digest(b"")),
        store.delete_attachments("chat"),
        BlobFsAttachments(tmp_path / "link").put_attachment("chat", b""),
    ):
        with pytest.raises(StorageError, match="Check that it is a folder"):
            await call


async def test_a_cancelled_put_ends_before_its_caller_goes_on(store, folder, monkeypatch):
    reached, go_on = threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: (reached.set(), go_on.wait()))
    put = asyncio.create_task(store.put_attachment("chat", b"data"))
    await asyncio.to_thread(reached.wait)
    put.cancel()
    done, _ = await asyncio.wait([put], timeout=0.05)
    go_on.set()
    await asyncio.wait([put])
    assert not done
    assert put.cancelled()
    assert [file.read_bytes() for file in files(folder)] == [b"data"]


@pytest.mark.slow
def test_processes_put_get_and_delete_at_once(folder):
    body = """
for turn in range(25):
    data = bytes([turn % 3]) * 50_000
    digest = run(store.put_attachment('kept', data))
    assert run(store.get_attachment('kept', digest)) == data
    run(store.put_attachment('contested', data))
    try:
        assert run(store.get_attachment('contested', digest)) == data
    except NotFoundError as error:
        assert 'undamaged' not in str(error)
    run(store.delete_attachments('contested'))
"""
    processes = [start(folder, body) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    kept = {attachment_digest(bytes([n]) * 50_000) for n in range(3)}
    assert sorted(file.name for file in files(folder)) == sorted(kept)
