"""What holds for all five tools."""

import asyncio
import os
import subprocess
import sys

import pytest
from file_tools_support import TOOLS, every_write_is_approved, workspace_fixture  # noqa: F401

from runably_models import (
    ConfigurationError,
    Ignore,
    InvalidInputError,
    ReadPath,
    SetDisplay,
    WritePath,
)
from runably_tool import Presentable, Tool, ToolContext

ARGUMENTS = {
    "read": {"path": "a.txt"},
    "write": {"path": "a.txt", "content": "new"},
    "edit": {"path": "a.txt", "old_string": "old", "new_string": "new"},
    "list": {},
    "search": {"pattern": "old"},
}
each_tool = pytest.mark.parametrize("name", ARGUMENTS)


def resource(ws, name, path):
    return asyncio.run(TOOLS[name].permission_resource({**ARGUMENTS[name], "path": path}, ws.ctx))


def test_the_signatures_that_a_model_sees():
    signatures = {
        tool.spec.name: [
            name if name in tool.spec.parameters["required"] else (name, schema["type"][1])
            for name, schema in tool.spec.parameters["properties"].items()
        ]
        for tool in TOOLS.values()
    }
    assert signatures == {
        "read": ["path", ("offset", "null"), ("limit", "null")],
        "write": ["path", "content"],
        "edit": ["path", "old_string", "new_string", ("replace_all", "null")],
        "list": [("path", "null"), ("glob", "null")],
        "search": ["pattern", *((n, "null") for n in ("path", "glob", "context", "output"))],
    }


@each_tool
def test_traits(name):
    tool = TOOLS[name]
    assert isinstance(tool, Tool)
    assert isinstance(tool, Presentable)
    assert tool.requires_workspace_root
    reads = name not in ("write", "edit")
    assert tool.is_read_only(ARGUMENTS[name]) == tool.is_concurrency_safe(ARGUMENTS[name]) == reads


@each_tool
def test_null_is_the_same_as_leaving_an_argument_out(ws, name):
    nulls = dict.fromkeys(TOOLS[name].spec.parameters["properties"])
    ws.add({"a.txt": "old"})
    plain = ws.ok(name, **ARGUMENTS[name])
    ws.add({"a.txt": "old"})
    ws.replies.clear()
    assert ws.ok(name, **nulls | ARGUMENTS[name]) == plain


@each_tool
@pytest.mark.parametrize(
    "path", ["../work-2/x", "out/x", "dangling", "missing/../out/x", "out/../work-2/x"]
)
def test_the_resource_is_where_the_path_really_leads(ws, name, path):
    sibling = ws.root.with_name("work-2")
    sibling.mkdir()
    (ws / "out").symlink_to(sibling)
    (ws / "dangling").symlink_to(sibling / "x")
    kind = WritePath if name in ("write", "edit") else ReadPath
    found = resource(ws, name, path)
    assert (type(found), found.path) == (kind, str(sibling / "x"))
    assert found.via == (str(ws.root / path) if "out" in path or path == "dangling" else None)


def test_no_path_is_the_root_and_a_tilde_is_home(ws, monkeypatch):
    monkeypatch.setenv("HOME", str(ws.root.parent))
    assert resource(ws, "list", None) == resource(ws, "search", "") == ReadPath(str(ws.root))
    assert resource(ws, "write", "~/x") == WritePath(str(ws.root.parent / "x"))
    assert resource(ws, "read", "~$draft.docx") == ReadPath(str(ws / "~$draft.docx"))


def test_a_loop_of_links_cannot_pass_an_outside_path_off_as_inside(ws):
    (ws / "loop").symlink_to("loop")
    (ws / "out").symlink_to(ws.root.parent)
    try:
        assert resource(ws, "read", "loop/../out/x") == ReadPath(str(ws.root.parent / "x"))
    except InvalidInputError:  # Before Python 3.13, the path cannot be resolved.
        assert "loop of links" in ws.failure("read", path="loop/../out/x")
    assert "symbolic links" in ws.failure("write", path="loop", content="")


@each_tool
@pytest.mark.parametrize("path", ["a\0b", "a\ud800", "a/" * 3000], ids=["nul", "half", "long"])
def test_an_impossible_path_is_refused(ws, name, path):
    assert "A path must be" in ws.failure(name, **{**ARGUMENTS[name], "path": path})
    with pytest.raises(InvalidInputError):
        resource(ws, name, path)


def test_odd_names_come_back_as_one_printable_line(ws):
    latin1 = os.fsdecode(b"caf\xe9")
    ws.add({latin1: "x", "two\nlines\x1b": "x", "naïve": "x"})
    names = ['"caf\\udce9"', "naïve", '"two\\nlines\\u001b"']
    assert ws.text("list").split("\n") == names
    assert ws.text("search", pattern="x").split("\n") == [f"{name}:1:x" for name in names]
    (ws / "link").symlink_to(latin1)
    assert "not UTF-8" in ws.failure("read", path="link")


@each_tool
def test_a_cancelled_call_does_nothing(ws, name):
    ws.add({"a.txt": "old"})
    ws.ctx.cancellation.cancel()
    with pytest.raises(asyncio.CancelledError):
        ws.call(name, **ARGUMENTS[name])
    assert (ws / "a.txt").read_text() == "old"


@each_tool
def test_a_pipe_is_refused_without_waiting_for_a_writer(ws, name):
    os.mkfifo(ws / "pipe")
    message = ws.failure(name, **{**ARGUMENTS[name], "path": "pipe"})
    assert ("Not a directory" if name == "list" else "pipe, socket or device") in message


@pytest.mark.parametrize("name", ["read", "edit", "list", "search"])
def test_a_missing_path_is_named(ws, name):
    assert "gone does not exist" in ws.failure(name, **{**ARGUMENTS[name], "path": "gone"})


def test_labels_and_early_display(ws):
    read, search = TOOLS["read"], TOOLS["search"]
    assert read.on_early_param("path", "src/a.py") == SetDisplay("src/a.py")
    assert read.on_early_param("path", 3) == read.on_early_param("other", "x") == Ignore()
    assert read.on_early_param("path", "a\ud800") == SetDisplay('"a\\ud800"')
    assert search.on_early_param("pattern", "def main") == SetDisplay("def main")
    assert search.label({"pattern": "a" * 500 + "z"}) == "a" * 100 + "…" + "a" * 99 + "z"
    assert TOOLS["list"].label({"path": None}) == "."
    assert ws.preview("read", path="a.txt") is None


async def test_without_a_workspace_the_host_is_told():
    with pytest.raises(ConfigurationError, match="workspace"):
        await TOOLS["list"].invoke({}, ToolContext(context=None))


def test_making_the_tools_does_not_load_re2():
    code = "import sys, runably_tools_core as t; t.file_tools(); sys.exit('re2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
