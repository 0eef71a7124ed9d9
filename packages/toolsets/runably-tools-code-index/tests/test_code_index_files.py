"""Which files are searched."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from code_index_support import Topics, project_fixture  # noqa: F401

from runably_tools_code_index import _index, _listing
from runably_tools_code_index._files import Omission, read_source


def needles(*names):
    return dict.fromkeys(names, "needle\n")


async def test_ignore_rules_are_gits_with_or_without_a_repository(project):
    rules = {".gitignore": "\ufeffbuild/\r\n*.log\r\n[[:digit:]]*\r\n!build/a\r\n"}
    p = project().add(rules | {"sub/.gitignore": "!keep.log\n/top\n"})
    p.add(needles("build/a", "a.log", "1st", "sub/keep.log", "sub/top", "top", "local"))
    assert sorted(await p.paths("needle")) == ["local", "sub/keep.log", "top"]
    p.git("init")
    p.add({".git/info/exclude": "/local\n"} | needles(".git/note"))
    assert sorted(await p.paths("needle")) == ["sub/keep.log", "top"]


async def test_rules_above_the_workspace_hold_unless_they_ignore_all_of_it(project):
    top = project().add({".gitignore": "*.log\nvendor/\n"})
    top.add(needles("src/a", "src/a.log", "vendor/lib/b", "other")).git("init")
    assert await project(root="work/src").paths("needle") == ["a"]
    assert await project(root="work/vendor/lib").paths("needle") == ["b"]


async def test_a_repository_inside_starts_afresh_and_a_worktree_shares_excludes(project):
    p = project().add({".gitignore": "*.log\n"})
    inner = project(root="work/inner").add(needles("a.log"))
    inner.git("init")
    inner.git("commit", "--allow-empty", "-m", "First")
    inner.git("worktree", "add", "../linked")
    p.add({"inner/.git/info/exclude": "local\n"} | needles("linked/local", "linked/b"))
    assert sorted(await p.paths("needle")) == ["inner/a.log", "linked/b"]
    assert await project(root="work/lost").add({".git": "?", "c": "needle"}).paths("needle") == [
        "c"
    ]


async def test_a_repositorys_configuration_runs_nothing(project, tmp_path):
    p = project().add(needles("a"))
    p.git("init")
    p.git("add", "a")
    p.git("config", "core.fsmonitor", f"touch {tmp_path}/ran; false")
    assert await p.paths("needle") == ["a"]
    assert not (tmp_path / "ran").exists()
    p.git("ls-files", "--others")
    assert (tmp_path / "ran").exists()


async def test_what_a_call_may_not_read_is_not_stored_embedded_or_shown(project):
    def public(path):
        return path.name != "secret"

    p = project(model := Topics()).add({"open": "password hint", "secret": "password hunter2"})
    outcome = await p.search_whole("password", may_read=public)
    assert "[1 path left out: permission rules do not allow reading there.]" in outcome.text
    await p.toolset.aclose()
    assert b"hunter2" not in p.database.read_bytes()
    assert model.seen == ["open \npassword hint"]
    assert "hunter2" in (await p.search_whole("password")).text
    assert await p.paths("password hunter2", may_read=public) == ["open"]


async def test_links_binaries_and_odd_files_are_left_out(project, tmp_path):
    p = project().add({"binary": b"needle\0", "large": "needle\n" * 200_000, "a\nb": "needle"})
    p.add({"wide": "needle".encode("utf-16"), os.fsdecode(b"\xff"): "needle"})
    outside = project(root="outside").add(needles("a")).root
    (p.root / "link").symlink_to(outside / "a")
    (p.root / "folder").symlink_to(outside)
    os.mkfifo(p.root / "pipe")
    assert (await p.search("needle")).text == (
        '"a\\nb":1-1\n1:needle\n\n'
        "[Ranked by words alone, not by meaning. Embeddings are turned off.]\n"
        "[1 path left out: could not be read.]\n"
        "[1 path left out: over 1 MiB.]\n"
        "[1 path left out: UTF-16 or UTF-32, not UTF-8.]"
    )
    assert [read_source(p.root / name).text for name in ("folder/a", "link", "pipe")] == [""] * 3
    assert read_source(p.root / "gone").omission is Omission.UNREADABLE


async def test_a_folder_that_cannot_be_opened_and_a_file_that_vanishes_are_counted(project):
    p = project().add(needles("a", "gone"))
    folder = os.open(p.root, os.O_RDONLY)
    for _ in range(17):  # Until the path is too long to open, even for root.
        os.mkdir("x" * 250, dir_fd=folder)
        inner = os.open("x" * 250, os.O_RDONLY, dir_fd=folder)
        os.close(folder)
        folder = inner
    os.close(folder)
    outcome = await p.search(
        "needle", may_read=lambda _: not (p.root / "gone").unlink(missing_ok=True)
    )
    assert outcome.text.startswith("a:1-1\n")
    assert "2 paths left out: could not be read" in outcome.text


async def test_a_database_in_use_is_never_opened(project, monkeypatch):
    p, opened, real_open = project().add(needles("a")), [], os.open
    monkeypatch.setattr(
        os, "open", lambda path, *a, **k: opened.append(path) or real_open(path, *a, **k)
    )
    with closing(sqlite3.connect(p.root / "live.db")) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE needle (a)")
        await p.search("needle")
    assert {path for path in opened if str(p.root) in str(path)} == {p.root / "a"}


async def test_a_bom_crlf_and_a_stray_byte_change_nothing_else(project):
    p = project().add({"a.py": b"\xef\xbb\xbfdef needle():\r\n    pass  # \xe9\r\n"})
    text = (await p.search("needle")).text
    assert text.startswith("a.py:1-2 needle\n1:def needle():\n2:    pass  # \ufffd\n\n")


async def test_too_many_files_are_refused(project, monkeypatch):
    monkeypatch.setattr(_index, "_MAX_FILES", 1)
    assert "too many to index" in (await project().add(needles("a", "b")).call("needle")).text


async def test_a_listing_that_hangs_or_fails_says_so(project, monkeypatch):
    p = project()
    os.mkfifo(p.root / ".gitignore")
    with monkeypatch.context() as patch:
        patch.setattr(_listing, "_TIMEOUT", 1e-6)
        assert "Git did not list the files" in (await p.call("needle")).text
    shutil.rmtree(p.root)
    assert "Git could not list the files" in (await p.call("needle")).text


@pytest.mark.parametrize("path", ["/nowhere", "."])
async def test_git_must_be_installed_and_not_be_the_workspaces_own(project, monkeypatch, path):
    p = project().add({"git": "#!/bin/sh\n"})
    (p.root / "git").chmod(0o755)
    monkeypatch.chdir(p.root)
    monkeypatch.setenv("PATH", path)
    index, _ = await p.status()
    assert (index.ok, index.detail) == (False, (await p.call("needle")).text)
    assert "needs Git" in index.detail
