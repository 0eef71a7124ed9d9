"""Diagnostics are for the workspace as it is, or are said not to be ready."""

import asyncio

import pytest
from lsp_support import CLEAN, PULL, bench, progress, span, until

from runably_tools_lsp import _files, _recent

__all__ = ["bench"]

PUBLISH = "textDocument/publishDiagnostics"


def published(path, *messages, **more):
    diagnostics = [{"range": span(0), "message": each, "code": 7} for each in messages]
    return {"method": PUBLISH, "params": {"uri": path.as_uri(), "diagnostics": diagnostics, **more}}


@pytest.mark.parametrize("style", ["pull", "push"])
async def test_problems_follow_the_file_with_the_worst_first(bench, style):
    bench.serve(style=style)
    assert await bench.says() == CLEAN
    bench.put("a.toy", "warning\nhint\n😀 error\n")
    assert await bench.says() == "a.toy:3:3: error: error\na.toy:1:1: warning: warning"


@pytest.mark.parametrize("saved", [b"\xef\xbb\xbferror\r\n\r\n error", b"error\r\xff\r error"])
async def test_how_a_file_is_saved_makes_no_difference(bench, saved):
    bench.serve()
    bench.put("B.TOY", saved)
    assert await bench.says(path="B.TOY") == "B.TOY:1:1: error: error\nB.TOY:3:2: error: error"


async def test_a_write_is_told_only_the_errors_that_it_added(bench):
    bench.serve()
    assert await bench.write("old error\nwarning") == (
        "toy reports 1 error in this file:\na.toy:1:5: error: error\n"
        "[This is its first check, so some may be older than this change.]"
    )
    assert await bench.write("an error\n\n  old error") == (
        "toy reports 1 new error in this file:\na.toy:1:4: error: error\n"
        "[Still there: 1 earlier error.]"
    )
    assert "reports 2 errors" in await bench.write("an error\nold error", conversation="other")
    assert await bench.write("fine") == "toy reports 0 errors in this file."
    flood = await bench.write("error\n" * 150)
    assert (flood.count("error: error"), "lsp_diagnostics for the rest" in flood) == (10, True)
    assert (await bench.says()).endswith("[There are 150 in all. Continue with offset=100.]")
    assert (await bench.says(offset=149)) == "a.toy:150:1: error: error"
    assert "smaller offset" in await bench.fails(offset=150)


async def test_only_recent_conversations_are_remembered(bench, monkeypatch):
    monkeypatch.setattr(_recent, "_CAPACITY", 1)
    bench.serve()
    for conversation in "aba":
        assert "first check" in await bench.write("error", conversation=conversation)


@pytest.mark.parametrize("style", ["behind", "silent"])
async def test_stale_or_absent_diagnostics_never_pass_for_none(bench, style):
    bench.serve(style=style, write_timeout=0.5)
    await bench.start_then_limit(0.5)
    assert "has not checked this yet" in await bench.write("error")
    assert "is not ready" in await bench.fails()


async def test_a_server_that_gives_no_versions_is_not_believed_about_the_old_text(bench):
    late = published(bench.root / "a.toy", "old")
    changed = [bench.after_gate("usual")]
    bench.serve(
        {"runably/catchUp": [late, "usual"], "textDocument/didChange": changed}, "unversioned"
    )
    caveat = "[This server does not say which text it checked, so it may be behind.]"
    assert await bench.says() == f"{CLEAN}\n{caveat}"
    bench.put("a.toy", "error")
    asking = asyncio.create_task(bench.says())
    await until(lambda: bench.heard("textDocument/didChange"))
    assert not (await asyncio.wait([asking], timeout=0.5))[0]
    bench.gate.touch()
    assert await asking == f"a.toy:1:1: error: error\n{caveat}"


async def test_a_server_may_say_late_that_it_wants_to_be_asked(bench):
    params = {"registrations": [{"id": "1", "method": PULL}]}
    register = {"id": 1, "method": "client/registerCapability", "params": params}
    bench.serve({"textDocument/didOpen": ["usual", register]}, "silent")
    assert await bench.says() == CLEAN


@pytest.mark.parametrize(
    ("busy", "done"),
    [
        (progress("begin"), progress("end")),
        [
            {"method": "experimental/serverStatus", "params": {"quiescent": x}}
            for x in (False, True)
        ],
    ],
)
async def test_a_server_is_not_asked_while_it_loads(bench, busy, done):
    bench.serve({"initialized": [busy, bench.after_gate(done)]})
    asking = asyncio.create_task(bench.says())
    await until(lambda: bench.heard("textDocument/didOpen"))
    await asyncio.wait([asking], timeout=0.2)
    assert not bench.heard(PULL)
    bench.gate.touch()
    assert await asking == CLEAN


async def test_a_build_on_save_is_waited_for_and_not_repeated(bench):
    result = published(bench.root / "a.toy", "moved\n\x1b[0m value")
    build = [progress("begin"), bench.after_gate(result, progress("end"))]
    bench.serve({"textDocument/didSave": build}, row={"checks_on_save": True})
    asking = asyncio.create_task(bench.says())
    await until(lambda: bench.heard("textDocument/didSave"))
    bench.gate.touch()
    assert await asking == await bench.says() == "a.toy:1:1: error: moved \ufffd[0m value (7)"
    secret = bench.put("secret.toy")
    assert "its errors are missing" in await bench.says(may_read=lambda path: path != secret)
    assert len(bench.heard("textDocument/didSave")) == 1


async def test_changes_made_behind_the_servers_back_reach_it_first(bench):
    kept, gone, unopened = (bench.put(f"{name}.toy") for name in ("kept", "gone", "unopened"))
    bench.serve(style="push", row={"watched": ["*.cfg"]})
    for path in (kept, gone, bench.root / "a.toy"):
        await bench.says(path=str(path))
    kept.write_text("new")
    unopened.write_text("new")
    gone.unlink()
    added, settings = bench.put("deep/added.toy"), bench.put("toy.cfg")
    for ignored in ("node_modules/x.toy", "env/pyvenv.cfg", "env/lib/x.toy", "x.txt"):
        bench.put(ignored)
    assert await bench.says() == CLEAN

    (told,) = bench.heard("workspace/didChangeWatchedFiles")
    kinds = {added: 1, settings: 1, kept: 2, unopened: 2, gone: 3}
    assert {each["uri"]: each["type"] for each in told["changes"]} == {
        path.as_uri(): kind for path, kind in kinds.items()
    }
    assert bench.heard("textDocument/didChange")[0]["contentChanges"] == [{"text": "new"}]
    closed = [each["textDocument"]["uri"] for each in bench.heard("textDocument/didClose")]
    assert closed == [gone.as_uri(), (bench.root / "a.toy").as_uri()]


async def test_few_files_stay_open(bench):
    paths = [bench.put(f"{number}.toy") for number in range(23)]
    bench.serve()
    for path in paths:
        await bench.says(path=path.name)
    closed = [each["textDocument"]["uri"] for each in bench.heard("textDocument/didClose")]
    assert closed == [path.as_uri() for path in paths[:2]]


async def test_a_workspace_too_large_to_watch_is_said_to_be(bench, monkeypatch):
    monkeypatch.setattr(_files, "MAX_SURVEYED", 1)
    bench.put("b.toy")
    bench.serve()
    assert "may have been missed" in await bench.says()


async def test_a_file_that_may_not_be_read_is_empty_to_the_server(bench):
    secret = bench.put(".private/key.toy", "hunter2")
    (link := bench.root / "link.toy").symlink_to(secret)
    bench.serve()
    denied = {"may_read": lambda path: path != secret}
    assert "sees 2 files as empty" in await bench.says(**denied)
    assert {
        each["textDocument"]["uri"]: each["contentChanges"]
        for each in bench.heard("textDocument/didChange")
    } == {path.as_uri(): [{"text": ""}] for path in (secret, link)}
    assert await bench.fails(path="link.toy", **denied) == "You may not read .private/key.toy."
    assert await bench.write("hunter2 error", ".private/key.toy", **denied) is None
    assert "hunter2" not in bench.log.read_text()
    assert await bench.says() == CLEAN
    assert len(bench.heard("textDocument/didClose")) == 2


async def test_an_error_that_was_not_shown_is_still_new_at_the_next_write(bench):
    bench.serve()
    text = "".join(f"error {n}\n" for n in range(11))
    assert "a.toy:11:" not in await bench.write(text)
    assert "1 new error in this file:\na.toy:11:" in await bench.write(text + "fine")
