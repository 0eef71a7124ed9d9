"""`write` and `edit` record a change for undo before they make it."""

import asyncio

import pytest
from file_tools_support import TOOLS, every_write_is_approved, workspace_fixture  # noqa: F401
from msgspec.structs import replace

from runably_models import StorageError
from runably_tool import FileChange

ARGUMENTS = {
    "write": {"path": "a", "content": "new"},
    "edit": {"path": "a", "old_string": "old", "new_string": "new"},
}
both_tools = pytest.mark.parametrize("tool", ARGUMENTS)


def recording(ws, action=lambda: None):
    changes = []

    async def record(change):
        await asyncio.sleep(0)
        changes.append(change)
        action()

    ws.ctx = replace(ws.ctx, record_change=record)
    return changes


@both_tools
def test_the_real_path_is_recorded_while_it_still_holds_the_old_text(ws, tool):
    ws.add({"real": "old"})
    (ws / "a").symlink_to("real")
    held = []
    changes = recording(ws, lambda: held.append((ws / "real").read_text()))
    ws.ok(tool, **ARGUMENTS[tool])
    assert (changes, held) == ([FileChange(str(ws / "real"), b"old", b"new")], ["old"])


def test_a_new_file_is_recorded_before_its_folders_are_made(ws):
    held = []
    changes = recording(ws, lambda: held.extend(ws.root.iterdir()))
    ws.ok("write", path="b/a", content="")
    assert (changes, held) == ([FileChange(str(ws / "b/a"), None, b"")], [])


def test_what_changes_nothing_is_not_recorded(ws):
    ws.add({"a": "old"})
    changes = recording(ws)
    ws.preview("write", **ARGUMENTS["write"])
    ws.ok("write", path="a", content="old")
    ws.failure("edit", path="a", old_string="absent", new_string="new")
    (ws / "a").chmod(0o444)
    ws.failure("write", **ARGUMENTS["write"])
    assert changes == []


@both_tools
def test_a_change_that_cannot_be_recorded_is_not_made(ws, tool):
    def fail():
        raise StorageError("The disk is full.")

    ws.add({"a": "old"})
    recording(ws, fail)
    assert ws.failure(tool, **ARGUMENTS[tool]) == (
        "a was not changed, since no copy could be kept for undo. The disk is full."
    )
    assert (ws / "a").read_text() == "old"


@both_tools
def test_a_change_by_someone_else_during_the_recording_is_kept(ws, tool):
    ws.add({"a": "old"})
    recording(ws, lambda: ws.add({"a": "theirs"}))
    assert "Something else changed a" in ws.failure(tool, **ARGUMENTS[tool])
    assert (ws / "a").read_text() == "theirs"


async def test_a_cancel_does_not_wait_for_a_store_that_hangs(ws):
    async def hang(change):
        ws.ctx.cancellation.cancel()
        await asyncio.Event().wait()

    with pytest.raises(asyncio.CancelledError):
        await TOOLS["write"].invoke(ARGUMENTS["write"], replace(ws.ctx, record_change=hang))
    assert list(ws.root.iterdir()) == []
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_changes_at_once_are_recorded_in_the_order_in_which_they_are_made(ws):
    changes = recording(ws)
    writes = [{"path": "a", "content": str(n)} for n in range(10)]
    await asyncio.gather(*(TOOLS["write"].invoke(write, ws.ctx) for write in writes))
    befores, afters = [each.before for each in changes], [each.after for each in changes]
    assert [*befores, (ws / "a").read_bytes()] == [None, *afters]
