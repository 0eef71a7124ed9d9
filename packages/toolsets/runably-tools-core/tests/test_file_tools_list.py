"""`list`, and the walk that it shares with `search`."""

import asyncio
import os
import shutil

import pytest
from file_tools_support import workspace_fixture  # noqa: F401

from runably_models import ToolData


def test_one_level_in_name_order(ws):
    ws.add({"src/a.py": "", "b": "", ".env": "", ".git/HEAD": ""})
    (ws / "link").symlink_to("src")
    os.mkfifo(ws / "pipe")
    assert ws.text("list") == ".env\nb\nlink (link)\npipe (special)\nsrc/"
    assert ws.ok("list", path="link").data == ToolData(
        "tree",
        {
            "path": "src",
            "entries": [{"path": "src/a.py", "kind": "file"}],
            "complete": True,
            "truncated": False,
            "left_out": {},
        },
    )


def test_nothing_to_list(ws):
    assert ws.text("list") == "There is nothing to show in this folder."
    ws.add({"a": ""})
    assert "Nothing matches the glob" in ws.text("list", glob="*.py")
    assert "is a file" in ws.failure("list", path="a")


FILES = ["[id].ts", "a.py", "café.md", "src/b.py", "src/c.ts", "src/deep/d.py", "x/src/e.py"]


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("*.py", "a.py src/b.py src/deep/d.py x/src/e.py"),
        ("**/*.py", "a.py src/b.py src/deep/d.py x/src/e.py"),
        ("./*.py", "a.py"),
        ("src/*.py", "src/b.py"),
        ("src/deep/d.py", "src/deep/d.py"),
        ("src/**/*.py", "src/b.py src/deep/d.py"),
        ("**/src/*.py", "src/b.py x/src/e.py"),
        ("*.{md,t{s,sx}}", "[id].ts café.md src/c.ts"),
        ("{a.*,src/deep/**}", "a.py src/deep/d.py"),
        ("caf?.md", "café.md"),
        ("[b-d].py", "src/b.py src/deep/d.py"),
        (r"\[id\].ts", "[id].ts"),
        ("!*.py", "[id].ts café.md src/c.ts"),
        ("!src/", "[id].ts a.py café.md"),
    ],
)
def test_both_tools_read_a_glob_alike(ws, glob, expected):
    ws.add(dict.fromkeys(FILES, "x"))
    assert [path for path in ws.listed(glob=glob) if path in FILES] == expected.split()
    assert [path for path, _ in ws.found("x", glob=glob)] == expected.split()


def test_a_glob_is_taken_from_the_path_and_can_pick_folders(ws):
    ws.add(dict.fromkeys(FILES, "x"))
    assert ws.listed(path="src", glob="deep/*") == ["src/deep/d.py"]
    assert ws.listed(glob="*/") == ["src", "src/deep", "x", "x/src"]


@pytest.mark.parametrize(
    ("glob", "cause"),
    [("[a", "malformed"), ("{a,b}" * 50, "more than 100"), ("a" * 1001, "Shorten")],
    ids=["set", "braces", "length"],
)
def test_a_bad_glob_is_refused(ws, glob, cause):
    assert cause in ws.failure("list", glob=glob)


def test_the_walk_stops_at_500_entries(ws):
    ws.add({f"a/{n:03}": "" for n in range(500)})
    assert ws.ok("list", path="a").data.value["complete"]
    ws.add({"z/unvisited": ""})
    asked = []
    ws.policy(lambda path: not asked.append(path.name))
    result = ws.ok("list", glob="*")
    assert result.text.endswith(
        "a/498\n[Stopped at 500 entries. For the rest, narrow the path or the glob.]"
    )
    assert result.data.value["truncated"]
    assert "z" not in asked


def test_what_may_not_be_read_is_counted_and_never_named(ws):
    ws.add({"a": "key", "secret": "key", "vault/inner": "key"})
    (ws / "alias").symlink_to("secret")
    ws.policy(lambda path: path.name not in ("secret", "vault"))
    note = (
        "[The result is incomplete. 3 paths left out: permission rules do not allow reading there.]"
    )
    assert ws.text("list", glob="*") == f"a\n{note}"
    assert ws.text("search", pattern="key") == f"a:1:key\n{note}"
    for path in ("secret", "vault", "alias"):
        assert "key" not in ws.text("search", pattern="key", path=path)
    assert ws.ok("list", path="vault").data.value["left_out"] == {"denied": 1}


def test_a_guess_at_what_may_not_be_read_is_not_confirmed(ws):
    ws.add({"secret": "key"})
    ws.policy(lambda path: path.name != "secret")
    assert ws.ok("list", glob="sec*") == ws.ok("list", glob="wrong*")
    assert ws.ok("search", pattern="key") == ws.ok("search", pattern="wrong")


def test_no_link_is_followed(ws):
    ws.add({"../outside/secret": "key"})
    (ws / "file").symlink_to("../outside/secret")
    (ws / "folder").symlink_to("../outside")
    (ws / "self").symlink_to(".")
    assert ws.listed(glob="*") == ["file", "folder", "self"]
    assert ws.text("search", pattern="key").startswith("No matches.\n[3 links not followed.")


def test_a_file_swapped_for_a_link_during_the_walk_is_not_followed(ws):
    ws.add({"../secret": "key", "a": ""})

    def swap(path):
        if path.name == "a":
            path.unlink()
            path.symlink_to("../secret")
        return True

    ws.policy(swap)
    assert ws.ok("search", pattern="key").data.value["left_out"] == {"unreadable": 1}


def test_what_cannot_be_read_makes_the_result_incomplete(ws):
    ws.add({f"gone{n}/a": "x" for n in range(6)})

    def remove(path):
        if path.name.startswith("gone"):
            shutil.rmtree(path)
        return True

    ws.policy(remove)
    result = ws.ok("search", pattern="x")
    assert not result.data.value["complete"]
    assert "no matches" not in result.text.lower()
    assert "incomplete. 6 paths could not be read: gone0 (No such file or" in result.text
    assert result.text.endswith(" and more.]")


@pytest.mark.parametrize(("tool", "arguments"), [("list", {}), ("search", {"pattern": "x"})])
def test_a_cancel_stops_the_walk_where_it_is(ws, tool, arguments):
    ws.add(dict.fromkeys("abc", ""))
    asked = []

    def cancel_at_b(path):
        asked.append(path.name)
        if path.name == "b":
            ws.ctx.cancellation.cancel()
        return True

    ws.policy(cancel_at_b)
    with pytest.raises(asyncio.CancelledError):
        ws.call(tool, **arguments)
    assert asked[-1] == "b"
