"""Ignore rules, with real Git as the judge."""

import os
import shutil

import pytest
from file_tools_support import Workspace, fresh_workspace, workspace_fixture  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st


@pytest.fixture(scope="module", autouse=True)
def _needs_git(require):
    require(shutil.which("git"), "needs git")


def repository(ws, files, rules):
    ws.git("init", "--quiet", "--template=")
    ws.add(dict.fromkeys(files, "x") | rules)


def assert_agrees(ws, folder="."):
    output = ws.git(
        "ls-files", "--others", "--exclude-standard", "--full-name", "-z", folder=folder
    )
    expected = sorted(output.decode().split("\0")[:-1])
    entries = ws.ok("list", path=folder, glob="*").data.value["entries"]
    assert sorted(entry["path"] for entry in entries if entry["kind"] != "folder") == expected
    searched = {path for path, _ in ws.found("^x$", path=folder)}
    assert searched == {path for path in expected if not path.endswith(".gitignore")}
    return expected


FILES = [
    *["a.log", "keep.log", "A.LOG", "1x", "é", "#c", "!d", "e ", "]", "-", "z", "build.py"],
    *["build/o", "build/keep", "src/build", "src/a.log", "src/deep/a.log", "src/deep/z"],
]


@pytest.mark.parametrize(
    "rules",
    [
        "*.log\n!keep.log",
        "\ufeff*.log\r\n\r\n# z\r\nz  \r\n",
        "build/\n!build/keep",
        "build/*\n!build/keep",
        "build/**\n!build/keep",
        "/build\n/z",
        "*\n!*/\n!*.log",
        "*.log\n!src/",
        "*/\n!src/",
        "src/**/a.log",
        "**/deep/\n**/**/o",
        "src?build\nsrc*z\nsrc[/]a.log\nsrc[!a]build\nsrc[[:punct:]]deep\nsrc[+-9]deep",
        "#c\n\\!d\ne\\ ",
        "\\#c\ne \n z",
        "[[:digit:]]x\n[[:upper:]]*",
        "[]-]\n[z-a]",
        "[\\]]\n[^a-y]",
        "?",
        "??",
        "[z\nz\\\n[[:nope:]z]\n/\n!",
    ],
)
def test_patterns(ws, rules):
    repository(ws, FILES, {".gitignore": rules})
    assert_agrees(ws)


NESTED = {
    ".git/info/exclude": "z\n1x\n",
    ".gitignore": "*.log\n!1x\n/src/build\n",
    "src/.gitignore": "!/a.log\n!deep/\n",
    "src/deep/.gitignore": "!z\n",
}


@pytest.mark.parametrize("folder", [".", "src", "src/deep"])
def test_nested_files_from_any_start(ws, folder):
    repository(ws, FILES, NESTED)
    shown = assert_agrees(ws, folder)
    assert "src/deep/z" in shown
    assert "src/deep/a.log" not in shown


def test_a_workspace_inside_a_repository_gets_its_rules(ws):
    repository(ws, FILES, NESTED)
    assert Workspace(ws / "src/deep").listed() == [".gitignore", "z"]


def test_a_linked_worktree_shares_the_exclude_file(ws):
    repository(ws, [], {".git/info/exclude": "z\n"})
    ws.git("commit", "--quiet", "--allow-empty", "--message", "Start")
    ws.git("worktree", "add", "--quiet", "../linked")
    linked = Workspace(ws.root.with_name("linked"))
    linked.add({"a": "x", "z": "x"})
    assert assert_agrees(linked) == ["a"]


def test_an_inner_repository_has_its_own_rules(ws):
    repository(ws, ["a.log"], {".gitignore": "*.log"})
    repository(Workspace(ws / "inner"), ["a.log", "z"], {".git/info/exclude": "z"})
    assert ws.listed(glob="*") == [".gitignore", "inner", "inner/a.log"]


def test_rules_hold_without_a_repository(ws):
    ws.add({".gitignore": "*.log", "src/a.log": "", "src/b": ""})
    assert ws.text("list", path="src") == (
        "src/b\n[1 path left out as ignored by Git. To look inside one, give it as path.]"
    )


def test_an_ignored_path_that_is_named_is_looked_into(ws):
    repository(ws, ["dist/a.js", "dist/lib/b.js"], {".gitignore": "dist\n*.js"})
    assert ws.found("x", path="dist") == [("dist/a.js", 1), ("dist/lib/b.js", 1)]
    assert ws.found("x", path="dist/a.js") == [("dist/a.js", 1)]
    assert ws.listed(path="dist/lib") == ["dist/lib/b.js"]


@pytest.mark.parametrize(
    "make",
    [
        lambda path: path.symlink_to("rules"),
        os.mkfifo,
        lambda path: path.write_bytes("a\n".encode("utf-16")),
        lambda path: path.write_text("a\n" * 600_000),
        lambda path: path.write_text("a\n" + "?" * 1_000_000),
    ],
    ids=["link", "pipe", "utf-16", "too long", "too complex"],
)
def test_an_ignore_file_that_cannot_be_used_is_reported(ws, make):
    ws.add({"a": "", "rules": "a"})
    make(ws / ".gitignore")
    assert "\na\nrules\n[1 ignore file could not be used" in ws.text("list")


SEGMENT = st.sampled_from(["a", "b", "ab", "*", "**", "?", "a*", "*b", "[ab]", "[!a]", "?**b"])
RULE = st.builds(
    lambda negation, anchor, segments, end: negation + anchor + "/".join(segments) + end,
    st.sampled_from(["", "", "!"]),
    st.sampled_from(["", "", "/"]),
    st.lists(SEGMENT, min_size=1, max_size=3),
    st.sampled_from(["", "", "/", " "]),
)
RULES = st.lists(RULE, max_size=4).map("\n".join)
TREE = ["ab", "a/b", "a/ab", "a/a/b", "a/a/a/ab", "b/a", "b/b/a", "b/ab/b"]


@given(RULES, RULES, RULES)
def test_random_rules(exclude, top, nested):
    with fresh_workspace() as ws:
        rules = {".git/info/exclude": exclude, ".gitignore": top, "a/.gitignore": nested}
        repository(ws, TREE, rules)
        assert_agrees(ws)
