import asyncio
import threading

import pytest

from runably_plumbing import LoopThread, replacing, run_to_end


def test_a_file_is_replaced_only_if_the_block_ends_well(tmp_path):
    path, draft = tmp_path / "file", tmp_path / "draft"
    with replacing(path, b"old", draft):
        assert (draft.read_bytes(), path.exists()) == (b"old", False)
    with pytest.raises(KeyError), replacing(path, b"new", draft):
        raise KeyError
    assert (path.read_bytes(), draft.exists()) == (b"old", False)


def test_a_loop_thread_begins_once_the_one_before_has_wound_down():
    async def note(what):
        happened.append((what, threading.current_thread().name))

    happened = []
    first = LoopThread("first", lambda: note("down"))
    second = LoopThread("second", after=first)
    work = second.submit(note("work"))
    first.stop()
    work.result()
    for each in (first, second):
        each.stop()
        each.ended.result()
    assert happened == [("down", "first"), ("work", "second")]


async def test_a_cancel_is_passed_on_and_raised_once_the_work_has_ended():
    told, log = asyncio.Event(), []

    async def work():
        await told.wait()
        log.append("ended")

    caller = asyncio.create_task(run_to_end(work(), told.set))
    await asyncio.sleep(0)
    caller.cancel()
    await asyncio.wait([caller])
    assert (caller.cancelled(), log) == (True, ["ended"])
