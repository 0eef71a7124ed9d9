"""Files that a custom tool names, and then changes in its own way."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from snapshots_support import project_fixture  # noqa: F401

from runably_models import InvalidInputError
from runably_snapshots import UndoConflictError, UndoResult
from runably_tool import FileChange


async def captured(project, *names):
    call = project.call()
    for name in names:
        await project.snapshots.capture(call, name)
    return call


async def test_what_the_call_changed_made_and_removed_is_undone(project):
    project.put("changed", b"1")
    project.put("x/removed", b"2")
    (project / "x/removed").chmod(0o750)
    (project / "link").symlink_to("changed")
    original = project.tree()
    call = await captured(project, "link", "y/made", *project.paths("x/removed"))
    project.put("changed", b"3")
    project.put("y/made", b"4")
    shutil.rmtree(project / "x")
    await project.snapshots.finish(call)
    await project.undo()
    assert project.tree() == original
    assert (project / "x/removed").stat().st_mode & 0o777 == 0o750


async def test_a_change_after_the_call_is_a_conflict(project):
    call = await captured(project, "a")
    project.put("a", b"the call's")
    await project.snapshots.finish(call)
    project.put("a", b"theirs")
    await project.snapshots.finish(call)
    with pytest.raises(UndoConflictError):
        await project.undo()


async def test_if_nobody_saw_the_call_end_any_change_is_a_conflict(project):
    await captured(project, "a")
    project.put("a", b"whose?")
    with pytest.raises(UndoConflictError):
        await project.undo()
    (project / "a").unlink()
    assert await project.undo() == UndoResult()


async def test_a_file_that_the_call_made_a_link_is_a_conflict(project):
    call = await captured(project, "a")
    (project / "a").symlink_to("b")
    await project.snapshots.finish(call)
    with pytest.raises(UndoConflictError):
        await project.undo()


async def test_a_call_may_both_be_captured_and_record(project):
    project.put("a", b"old")
    call = await captured(project, "a")
    await project.snapshots.record(call, FileChange(str(project / "a"), b"old", b"new"))
    project.put("a", b"new")
    await project.snapshots.finish(call)
    await project.undo()
    assert project.tree() == {"a": b"old"}


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("pipe", "regular file"), (".", "regular file"), ("large", "32 MiB"), ("\udce9", "Unicode")],
)
async def test_what_cannot_be_copied_is_refused(project, name, complaint):
    os.mkfifo(project / "pipe")
    project.put("large", b"")
    os.truncate(project / "large", 2**30)
    with pytest.raises(InvalidInputError, match=complaint):
        await captured(project, name)


async def test_a_database_in_use_is_never_opened(project):
    path = project / "agent.db"
    call = await captured(project, "agent.db")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n)")
        (project / "hard").hardlink_to(path)
        await project.snapshots.finish(call)
        with pytest.raises(UndoConflictError):
            await project.undo()
        for name in ("agent.db", "agent.db-wal", "agent.db-shm", "hard"):
            with pytest.raises(InvalidInputError, match="SQLite"):
                await captured(project, name)
        visit(path)
        assert (project / "agent.db-wal").exists()


async def test_a_file_that_only_has_the_size_of_a_database_is_copied(project):
    project.put("a", b"x" * 4096)
    await project.write("a", b"y" * 4096)
    await project.undo()
    assert project.tree() == {"a": b"x" * 4096}


def visit(database):
    """A process that finds no other's lock on a database deletes its log when it leaves."""
    code = f"c = sqlite3.connect({str(database)!r}); c.execute('SELECT n FROM t'); c.close()"
    subprocess.run([sys.executable, "-c", f"import sqlite3; {code}"], check=True)
