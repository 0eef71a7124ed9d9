"""`write`, and the way in which both it and `edit` replace a file."""

import asyncio
import os
import resource
import threading

import pytest
from file_tools_support import TOOLS, every_write_is_approved, workspace_fixture  # noqa: F401

from runably_models import ToolSuccess

both_tools = pytest.mark.parametrize("tool", ["write", "edit"])


def change(tool, path="a", new="new"):
    """Arguments that turn a file that holds "old" into one that holds `new`."""
    if tool == "write":
        return {"path": path, "content": new}
    return {"path": path, "old_string": "old", "new_string": new}


def contents(ws):
    return {path.name: path.read_text() for path in ws.root.iterdir()}


def before(monkeypatch, function, action):
    real = getattr(os, function)
    monkeypatch.setattr(os, function, lambda *arguments: (action(), real(*arguments))[1])


def test_a_new_file_gets_its_folders_its_exact_bytes_and_the_usual_mode(ws):
    ws.add({"usual": ""})
    result = ws.ok("write", path="a/b/c.txt", content="é\r\nb")
    assert result.text == "Created a/b/c.txt: 2 lines."
    assert result.data.value["added"] == 2
    assert (ws / "a/b/c.txt").read_bytes() == b"\xc3\xa9\r\nb"
    assert (ws / "a/b/c.txt").stat().st_mode == (ws / "usual").stat().st_mode


def test_empty_files_and_the_longest_names_can_be_written(ws):
    assert ws.preview("write", path="n" * 255, content="").text == "No lines change."
    ws.ok("write", path="n" * 255, content="")
    assert contents(ws) == {"n" * 255: ""}


def test_the_same_content_leaves_the_file_alone(ws):
    ws.add({"a": "same"})
    (ws / "b").hardlink_to(ws / "a")
    assert ws.text("write", path="a", content="same") == "Replaced a: 1 line."
    assert (ws / "a").samefile(ws / "b")


def test_a_path_that_cannot_be_a_file_is_refused(ws):
    ws.add({"folder/file": "kept"})
    assert "is a folder" in ws.failure("write", path="folder", content="")
    assert "Not a directory" in ws.failure("write", path="folder/file/a", content="")
    assert "ends in a slash" in ws.failure("write", path="new/", content="")
    assert ws.listed(glob="*") == ["folder", "folder/file"]


@both_tools
def test_the_mode_the_owner_and_a_link_are_kept_and_the_time_is_not(ws, tool):
    ws.add({"script": "old"})
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(ws / "script", *owner)
    (ws / "script").chmod(0o751)
    os.utime(ws / "script", (0, 0))
    (ws / "a").symlink_to("script")
    ws.ok(tool, **change(tool, new=""))
    status = (ws / "script").stat()
    assert (status.st_mode & 0o7777, status.st_uid, status.st_gid) == (0o751, *owner)
    assert status.st_mtime > 0
    assert (ws / "a").is_symlink()
    assert contents(ws) == {"a": "", "script": ""}


@both_tools
def test_a_hard_link_is_parted_and_the_result_says_so(ws, tool):
    ws.add({"a": "old"})
    (ws / "cached").hardlink_to(ws / "a")
    assert "its 1 other name kept the old text" in ws.text(tool, **change(tool))
    assert contents(ws) == {"a": "new", "cached": "old"}


@both_tools
def test_a_read_only_file_is_not_replaced(ws, tool):
    ws.add({"a": "old"})
    (ws / "a").chmod(0o444)
    assert "read-only" in ws.failure(tool, **change(tool))
    assert contents(ws) == {"a": "old"}


@both_tools
def test_text_that_cannot_be_encoded_changes_nothing(ws, tool):
    ws.add({"a": "old"})
    assert "+x?" in ws.preview(tool, **change(tool, new="x\ud83d")).text
    assert "surrogate pair at character 2" in ws.failure(tool, **change(tool, new="x\ud83d"))
    assert contents(ws) == {"a": "old"}


@both_tools
def test_a_write_that_fails_half_way_changes_nothing(ws, tool):
    ws.add({"a": "old"})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, limits[1]))
    try:
        message = ws.failure(tool, **change(tool, new="x" * 5_000_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert message == f"Cannot {tool} a: File too large. The file was not changed."
    assert contents(ws) == {"a": "old"}


@both_tools
def test_a_change_by_someone_else_in_between_is_not_overwritten(ws, tool, monkeypatch):
    ws.add({"a": "old"})
    before(monkeypatch, "fsync", lambda: ws.add({"a": "odd"}))
    assert "Something else changed a" in ws.failure(tool, **change(tool))
    assert contents(ws) == {"a": "odd"}


@both_tools
def test_a_cancel_before_the_rename_changes_nothing(ws, tool, monkeypatch):
    ws.add({"a": "old"})
    before(monkeypatch, "fsync", ws.ctx.cancellation.cancel)
    with pytest.raises(asyncio.CancelledError):
        ws.call(tool, **change(tool))
    assert contents(ws) == {"a": "old"}


@both_tools
async def test_a_cancel_during_the_rename_still_reports_the_write(ws, tool, monkeypatch):
    ws.add({"a": "old"})
    renaming, cancelled = threading.Event(), threading.Event()
    before(monkeypatch, "replace", lambda: (renaming.set(), cancelled.wait(60)))
    call = asyncio.create_task(TOOLS[tool].invoke(change(tool), ws.ctx))
    assert await asyncio.to_thread(renaming.wait, 60)
    ws.ctx.cancellation.cancel()
    call.cancel()
    cancelled.set()
    assert isinstance(await call, ToolSuccess)
    assert contents(ws) == {"a": "new"}


async def test_edits_at_once_to_one_file_by_two_names_all_apply(ws):
    ws.add({"a": "".join(f"<{n}>" for n in range(20))})
    (ws / "b").symlink_to("a")
    edits = [{"path": "ab"[n % 2], "old_string": f"<{n}>", "new_string": "x"} for n in range(20)]
    await asyncio.gather(*(TOOLS["edit"].invoke(edit, ws.ctx) for edit in edits))
    assert contents(ws) == {"a": "x" * 20, "b": "x" * 20}


def test_the_basis_follows_the_content_alone(ws):
    def basis(content):
        ws.add({"a": content})
        return ws.preview("write", **change("write")).basis

    absent = ws.preview("write", **change("write")).basis
    assert not (ws / "a").exists()
    assert len({None, absent, basis(""), basis("absent"), basis("one"), basis("two")}) == 6
    assert basis("one") == basis("one")


def test_a_file_too_large_to_copy_is_left_alone_and_still_has_a_basis(ws):
    ws.add({"a": "old"})
    os.truncate(ws / "a", 2**30)
    preview = ws.preview("write", **change("write"))
    assert "not shown" in preview.text
    os.truncate(ws / "a", 2**30 + 1)
    assert ws.preview("write", **change("write")).basis != preview.basis
    assert "too large" in ws.failure("edit", **change("edit"))
    assert "too large to keep a copy" in ws.failure("write", **change("write"))
    assert (ws / "a").stat().st_size == 2**30 + 1


@both_tools
def test_nothing_shows_of_a_file_that_may_not_be_read(ws, tool):
    ws.policy(lambda path: False)
    when_absent = ws.preview(tool, **change(tool))
    ws.add({"a": "secret\r\nold\r\n"})
    preview = ws.preview(tool, **change(tool))
    assert (preview.text, preview.data) == (when_absent.text, when_absent.data)
    assert "+new" in preview.text
    assert preview.basis != when_absent.basis
    assert ws.ok(tool, **change(tool)).data.value.items() >= preview.data.value.items()
