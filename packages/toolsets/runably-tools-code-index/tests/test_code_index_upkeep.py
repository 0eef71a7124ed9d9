"""An index follows its files, and survives what happens to it."""

import asyncio
import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from code_index_support import LOGIN, UPLOAD, Topics, paths, project_fixture  # noqa: F401

from runably_models import RunablyError
from runably_tools_code_index import _files, _index, _store


@pytest.fixture
def fine_clock(monkeypatch):
    monkeypatch.setattr(_files, "_COARSEST_CLOCK_NS", 0)


def count(p, table):
    with closing(sqlite3.connect(p.database)) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


async def test_only_what_changed_is_read_and_embedded_again(project, monkeypatch, fine_clock):
    first = project(Topics()).add({"a.py": UPLOAD + LOGIN, "b.py": LOGIN, "c.py": LOGIN})
    await first.search_whole("retry")
    await first.toolset.aclose()
    read = []
    monkeypatch.setattr(
        _index, "read_source", lambda x: read.append(x.name) or _files.read_source(x)
    )
    p = project(model := Topics()).add({"a.py": f"def paint():\n    pass\n{UPLOAD}"})
    (p.root / "b.py").unlink()
    assert (await p.search_whole("retry")).text.startswith("a.py:3-5 resend\n")
    assert (read, model.seen) == (["a.py"], ["a.py paint\ndef paint():\n    pass"])
    assert (count(p, "files"), count(p, "words('password')")) == (2, 1)


async def test_an_edit_is_seen_though_the_clock_is_too_coarse_to_show_it(project, monkeypatch):
    for module in _files, _index:
        monkeypatch.setattr(module, "stamp_of", lambda status: "the same")
    monkeypatch.setattr(_files, "_COARSEST_CLOCK_NS", 10**12)
    p = project()
    assert await p.add({"a": "old"}).paths("old") == ["a"]
    assert (await p.add({"a": "new"}).paths("new"), await p.paths("old")) == (["a"], [])


async def test_a_file_that_changes_during_a_search_is_not_shown(project):
    p = project(model := Topics()).add({"a.py": UPLOAD})
    model.embed_query = lambda query: p.add({"a.py": LOGIN}) and [1, 0, 0]
    outcome = await p.search("blob")
    assert (paths(outcome), "1 of 1 file could not be searched" in outcome.text) == ([], True)


async def test_another_model_makes_its_own_vectors(project):
    await project(Topics()).add({"a.py": UPLOAD}).search_whole("retry")
    other = Topics()
    other.name, other.topics = "other", ("send|post",)
    assert paths(await project(other).search_whole("post")) == ["a.py"]


async def test_unused_vectors_and_indexes_do_not_pile_up(project):
    p = project(Topics())
    for version in range(6):
        assert paths(await p.add({"a": f"retry {version}"}).search_whole("backoff")) == ["a"]
    await p.toolset.aclose()
    assert count(p, "vectors") <= 2
    old = p.database.parent
    assert stat.S_IMODE(old.stat().st_mode) == 0o700
    os.utime(old, (0, 0))
    await project(root="other").search("a")
    assert not old.exists()


@pytest.mark.parametrize("offset", [0, 4096])
async def test_a_damaged_index_is_made_again(project, offset):
    p = project().add({"a.py": UPLOAD})
    await p.search("blob")
    whole = p.database.read_bytes()
    p.database.write_bytes(whole[:offset].ljust(len(whole), b"?"))
    assert await p.paths("blob") == ["a.py"]


async def test_an_index_that_cannot_be_written_says_why(project, monkeypatch):
    p = project().add({"a.py": UPLOAD})
    p.home.write_text("Not a folder.")
    assert "The code index cannot be used" in (await p.call("blob")).text
    p.home.unlink()
    await p.search("blob")
    monkeypatch.setattr(_store, "_BUSY_SECONDS", 0.01)
    with closing(sqlite3.connect(p.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "database is locked" in (await p.add({"b.py": UPLOAD}).call("blob")).text
    assert await p.paths("blob") == ["a.py", "b.py"]


def test_setting_up_waits_for_another_process_but_not_for_ever(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / _store._FILE)) as other:
        other.execute("BEGIN IMMEDIATE")
        with monkeypatch.context() as patch:
            patch.setattr(_store, "_BUSY_SECONDS", 0)
            with pytest.raises(RunablyError, match="locked"), _store.open_store(tmp_path):
                pass
        monkeypatch.setattr(_store.time, "sleep", lambda _: other.rollback())
        with _store.open_store(tmp_path) as store:
            assert store.files() == {}


async def test_several_toolsets_build_one_index_together(project):
    project().add({f"{n}.py": UPLOAD for n in range(20)})
    found = await asyncio.gather(
        *(project(Topics()).search_whole("retry", limit=25) for _ in "abcd")
    )
    assert [sorted(paths(each)) for each in found] == [sorted(f"{n}.py" for n in range(20))] * 4


HOST = """
import asyncio, os, pathlib, sys
from code_index_support import Project, Topics
from runably_tools_code_index import CodeIndexToolset, _index, _store

root, home, fatal = sys.argv[1:]
_index._READ_FILES = 3
if fatal:
    real, calls = getattr(_store.Store, fatal), []
    def die_midway(*given):
        calls.append(real(*given))
        if len(calls) == 5:
            os.kill(os.getpid(), 9)
    setattr(_store.Store, fatal, die_midway)
p = Project(pathlib.Path(root), pathlib.Path(home), CodeIndexToolset(Topics(), wait=100))
asyncio.run(p.search_whole("retry") if fatal else p.search("retry"))
"""


@pytest.mark.slow
@pytest.mark.parametrize(("fatal", "status"), [("replace", -9), ("add_vectors", -9), ("", 0)])
async def test_a_host_may_be_killed_mid_write_or_exit_without_closing(project, fatal, status):
    p = project(Topics()).add({f"{n}.py": UPLOAD for n in range(10)})
    command = [sys.executable, "-c", HOST, p.root, p.home, fatal]
    host = await asyncio.to_thread(
        subprocess.run, command, cwd=Path(__file__).parent, capture_output=True
    )
    assert (host.returncode, host.stderr) == (status, b"")
    assert count(p, "files") >= 3
    assert len(paths(await p.search_whole("retry", limit=25))) == 10
    assert count(p, "words('blob')") == count(p, "vectors") == 10
