"""An undo that fails, is cancelled or is cut short."""

import asyncio
import errno
import os
import resource
import threading
from pathlib import Path

import pytest
from snapshots_support import project_fixture  # noqa: F401

from runably_models import StorageError
from runably_snapshots import UndoFailedError

ORIGINAL = {"a": b"old", "b": b"old" * 2_000_000}


@pytest.fixture
async def changed(project):
    for name, content in ORIGINAL.items():
        project.put(name, content)
    for name in ("x/new", "a", "b", "a", "x/new", "a"):
        await project.write(name, b"%d" % len(project.calls))
    return project


def fail_after(monkeypatch, owner, name, count, error):
    real, allowed = getattr(owner, name), iter(range(count))

    def failing(*arguments, **options):
        if next(allowed, None) is None:
            raise error
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, failing)


async def test_with_no_room_for_one_file_none_is_changed(changed):
    before, limits = changed.tree(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, limits[1]))
    try:
        with pytest.raises(UndoFailedError, match=r"File too large.*again"):
            await changed.undo()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert changed.tree() == before


async def test_with_one_copy_out_of_reach_none_is_restored(changed, monkeypatch):
    before = changed.tree()
    fail_after(monkeypatch, changed.store, "get_attachment", 1, StorageError())
    with pytest.raises(StorageError):
        await changed.undo()
    assert changed.tree() == before


@pytest.mark.parametrize("since", [0, 2])
async def test_one_cut_short_among_the_files_can_be_finished(changed, monkeypatch, since):
    fail_after(monkeypatch, os, "replace", 1, OSError())
    with pytest.raises(UndoFailedError):
        await changed.undo(since)
    monkeypatch.undo()
    assert (await changed.undo()).restored[-1:] == changed.paths("b")
    assert changed.tree() == ORIGINAL


@pytest.mark.parametrize("dropped", range(6))
async def test_one_cut_short_among_the_records_can_be_finished(changed, monkeypatch, dropped):
    fail_after(monkeypatch, changed.store, "delete_record", dropped, StorageError())
    with pytest.raises(StorageError):
        await changed.undo()
    monkeypatch.undo()
    await changed.write("a", b"later")
    await changed.undo()
    assert changed.tree() == ORIGINAL


async def test_a_cancel_waits_for_the_step_under_way_and_leaves_nothing(changed, monkeypatch):
    before, staging, cancelled = changed.tree(), threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: (staging.set(), cancelled.wait(60)))
    undo = asyncio.create_task(changed.undo())
    assert await asyncio.to_thread(staging.wait, 60)
    undo.cancel()
    await asyncio.sleep(0.01)
    assert not undo.done()
    cancelled.set()
    with pytest.raises(asyncio.CancelledError):
        await undo
    assert changed.tree() == before
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_an_undo_that_was_cut_short_and_run_again_is_redone_whole(changed, monkeypatch):
    agents, rename = changed.tree(), Path.replace

    def all_but_b(source, target):
        if target.name == "b":
            raise OSError(errno.EIO, "I/O error")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", all_but_b)
    with pytest.raises(UndoFailedError):
        await changed.undo()
    monkeypatch.undo()
    await changed.undo()
    await changed.snapshots.redo("main")
    assert changed.tree() == agents
