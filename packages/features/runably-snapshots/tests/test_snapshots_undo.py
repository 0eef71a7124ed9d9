"""What an undo puts back, and when it refuses."""

import asyncio
import os
import pickle
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from snapshots_support import CONVERSATIONS, Project, project_fixture  # noqa: F401

from runably_models import ConflictError, StorageError
from runably_snapshots import UndoConflictError, UndoResult
from runably_storage import attachment_digest


async def refused(project):
    """The files in conflict, having checked that nothing changed."""
    before = project.tree()
    with pytest.raises(UndoConflictError) as caught:
        await project.undo()
    assert project.tree() == before
    return caught.value.paths


async def test_files_are_restored_or_removed_with_the_folders_made_for_them(project):
    project.put("a", b"\xef\xbb\xbfone\r\n\0\xff")
    project.put("empty", b"")
    (project / "was-here").mkdir()
    original = project.tree()
    for name in ("a", "empty", "a", "x/y/new", "x/beside", "was-here/new"):
        await project.write(name, b"%d" % len(project.calls))
    result = await project.undo()
    assert project.tree() == original
    assert result.restored == project.paths("a", "empty")
    assert result.removed == project.paths("was-here/new", "x/beside", "x/y/new")
    assert "Shell commands are not covered" in result.note


async def test_a_new_folder_stays_if_someone_has_put_a_file_in_it(project):
    await project.write("x/new", b"1")
    project.put("x/theirs", b"2")
    await project.undo()
    assert project.tree() == {"x": None, "x/theirs": b"2"}


async def test_the_mode_the_owner_and_links_are_kept_and_the_time_is_not(project):
    script = project / "script"
    project.put("script", b"old")
    (project / "link").symlink_to("script")
    await project.write("link", b"new")
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(script, *owner)
    script.chmod(0o751)
    os.utime(script, (0, 0))
    (project / "cached").hardlink_to(script)
    await project.undo()
    status = script.stat()
    assert (status.st_mode & 0o7777, status.st_uid, status.st_gid) == (0o751, *owner)
    assert status.st_mtime > 0
    assert (project / "link").is_symlink()
    assert project.tree() == {"script": b"old", "link": b"old", "cached": b"new"}


async def test_every_file_in_conflict_is_named_and_no_other_is_touched(project):
    for name in "abcd":
        project.put(name, b"old")
        await project.write(name, b"new")
    project.put("b", b"theirs")
    (project / "d").unlink()
    assert await refused(project) == project.paths("b", "d")
    project.put("b", b"new")
    project.put("d", b"new")
    await project.undo()
    assert project.tree() == dict.fromkeys("abcd", b"old")


def test_a_conflict_names_its_files_in_another_process_too():
    error = pickle.loads(pickle.dumps(UndoConflictError(("/a", "/b\n"))))
    assert isinstance(error, ConflictError)
    assert error.paths == ("/a", "/b\n")
    assert "changed '/a', '/b\\n'." in str(error)


async def test_a_change_between_two_of_the_calls_is_a_conflict(project):
    await project.write("a", b"1")
    project.put("a", b"theirs")
    await project.write("a", b"2")
    assert await refused(project) == project.paths("a")
    await project.undo(since=1)
    assert project.tree() == {"a": b"theirs"}


async def test_a_change_by_another_conversation_is_a_conflict(project):
    await project.write("a", b"1")
    await project.write("a", b"2", by="other")
    project.calls.pop()
    assert await refused(project) == project.paths("a")


@pytest.mark.parametrize(
    "interfere",
    [
        pytest.param(lambda a, moved: (a.rename(moved), a.symlink_to(moved)), id="link"),
        pytest.param(lambda a, moved: (a.unlink(), a.symlink_to(moved)), id="dangling link"),
        pytest.param(lambda a, moved: (a.unlink(), a.mkdir()), id="folder"),
        pytest.param(lambda a, moved: (a.unlink(), os.mkfifo(a)), id="pipe"),
        pytest.param(lambda a, moved: a.chmod(0o444), id="read-only"),
        pytest.param(
            lambda a, moved: (a.parent.rename(moved), a.parent.symlink_to(moved)), id="link above"
        ),
        pytest.param(lambda a, moved: (a.parent.rename(moved), a.parent.touch()), id="file above"),
    ],
)
@pytest.mark.parametrize("existed", [True, False])
async def test_a_file_that_became_something_else_is_a_conflict(project, interfere, existed):
    if existed:
        project.put("x/a", b"old")
    await project.write("x/a", b"new")
    interfere(project / "x/a", project / "moved")
    assert await refused(project) == project.paths("x/a")


async def test_a_change_while_the_copies_are_fetched_is_a_conflict(project, monkeypatch):
    async def get_attachment(conversation, digest):
        project.put("a", b"theirs")
        return b"old"

    project.put("a", b"old")
    await project.write("a", b"new")
    monkeypatch.setattr(project.store, "get_attachment", get_attachment)
    with pytest.raises(UndoConflictError):
        await project.undo()
    assert project.tree() == {"a": b"theirs"}


async def test_a_second_undo_does_nothing_and_later_changes_start_afresh(project):
    project.put("a", b"old")
    await project.write("a", b"1")
    await project.undo()
    project.put("a", b"theirs")
    assert await project.undo() == UndoResult()
    await project.write("a", b"2")
    await project.undo()
    assert project.tree() == {"a": b"theirs"}


async def test_changes_recorded_at_once_are_all_kept(project, monkeypatch):
    read = project.store.get_record

    async def get_record(*arguments):
        record = await read(*arguments)
        await asyncio.sleep(0.001)
        return record

    monkeypatch.setattr(project.store, "get_record", get_record)
    await asyncio.gather(*(project.write(str(n), b"new") for n in range(300)))
    assert len((await project.undo()).removed) == 300


async def test_a_copy_is_an_attachment_of_its_conversation(project):
    project.put("a", b"old")
    await project.write("a", b"new", by="other")
    assert await project.store.get_attachment("other", attachment_digest(b"old")) == b"old"


async def test_forgetting_one_conversation_leaves_the_others(project):
    await project.write("a", b"1")
    await project.write("b", b"2", by="main/child")
    await project.snapshots.forget("main")
    await project.undo()
    assert project.tree() == {"a": b"1"}


async def test_a_damaged_record_stops_the_undo(project):
    await project.write("a", b"1")
    [record] = await project.store.list_records("snapshots/main")
    await project.store.put_record("snapshots/main", record.key, b"{}", expected=record.version)
    with pytest.raises(StorageError, match="cannot be read"):
        await project.undo()
    assert project.tree() == {"a": b"1"}


writes = st.tuples(
    st.sampled_from(["a", "b", "x/c", "x/y/d"]),
    st.sampled_from([b"", b"1", b"2", b"3", b"4"]),
    st.sampled_from(CONVERSATIONS),
    st.booleans(),
)


@given(st.lists(writes | st.integers(0, 8), max_size=25), st.randoms())
def test_any_undo_gives_the_tree_as_it_was(steps, random):
    """Among conversations that take turns, with changes never made and undos in between."""

    async def play(root):
        project = await Project(root).open()
        project.put("a", b"1")
        trees = []
        for step in [*steps, 0]:
            if isinstance(step, tuple):
                name, content, by, made = step
                trees.append(project.tree())
                await project.write(name, content, by=by, made=made)
            elif step < len(trees):
                calls = project.calls[step:]
                await project.snapshots.undo("main", random.sample(calls, len(calls)))
                assert project.tree() == trees[step]
                trees[step:] = [trees[step]] * len(calls)

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(play(Path(folder)))
