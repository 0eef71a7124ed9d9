"""Which program is started and when, what a bad one costs, and that none is left."""

import asyncio
import logging
import os
import shlex
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from lsp_support import CLEAN, PULL, bench, until

from runably_models import ConfigurationError
from runably_tool import ToolContext, ToolsetStatus
from runably_tools_lsp import LanguageServer, LspToolset

pytestmark = pytest.mark.slow

__all__ = ["bench"]


def install(bench, path):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\nexec {shlex.join(bench.server().command)}\n")
    path.chmod(0o755)
    return path


async def test_nothing_starts_before_trust_and_a_touch_and_distrust_stops_it(bench):
    bench.serve()
    refused = await bench.offer(trusted=False, run="untrusted")
    assert (refused.tools, ["runably trust" in each for each in refused.problems]) == ((), [True])
    assert len((await bench.offer()).tools) == 6
    for run in ("untrusted", "unknown"):
        assert await bench.write("error", run=run) is None
    assert not bench.entries

    await asyncio.gather(bench.says(), bench.says(), bench.write("error"))
    assert len(bench.running) == 1
    await bench.offer(trusted=False)
    await until(lambda: not bench.running)


async def test_a_program_in_the_workspace_runs_only_if_it_is_spelled_out(bench, monkeypatch):
    inside = install(bench, bench.root / "bin/toy")
    outside = bench.root.parent / "bin"
    outside.mkdir()
    (outside / "toy").symlink_to(inside)
    (alias := bench.root.parent / "alias").symlink_to(inside.parent)
    (way_out := bench.root / "out").symlink_to(outside)
    monkeypatch.chdir(inside.parent)
    monkeypatch.setenv("PATH", f":.:bin:{inside.parent}:{alias}:{way_out}:{outside}")
    bench.serve(row={"command": ["toy"], "install": "get toy"})
    assert await bench.fails() == (
        "toy was not found. To install it: `get toy`. PATH is searched only outside the workspace."
    )
    assert await bench.write("fine") is None
    assert not bench.entries

    bench.serve(row={"command": ["bin/toy"]})
    assert await bench.says() == CLEAN
    assert bench.logged("environment")[0]["PATH"] == str(outside)


async def test_no_secret_reaches_a_server_and_no_code_reaches_the_log(bench, monkeypatch, caplog):
    for name in ("OPENAI_API_KEY", "ANY_PASSWORD", "TOY_HOME"):
        monkeypatch.setenv(name, "value")
    caplog.set_level(logging.DEBUG)
    bench.serve(row={"variables": ["TOY_HOME"]})
    await bench.says()
    (environment,) = bench.logged("environment")
    assert [name for name, value in environment.items() if value == "value"] == ["TOY_HOME"]
    assert "one two" not in caplog.text


async def test_status_covers_the_workspaces_languages_and_starts_nothing(bench, monkeypatch):
    program = install(bench, bench.root.parent / "bin/toy")
    monkeypatch.setenv("PATH", str(program.parent))
    toolset = LspToolset(
        [
            bench.server(name="preferred", command=["absent"]),
            bench.server(command=["toy"]),
            bench.server(name="go", command=["absent"], languages={".go": "go"}, install="get go"),
        ]
    )
    found = ToolsetStatus("toy", True, f"Found {program}.")
    assert await toolset.status(bench.root, trusted_files={}) == [found]
    untrusted, _ = await toolset.status(bench.root, trusted_files=None)
    assert (untrusted.ok, "runably trust" in untrusted.detail) == (False, True)
    _, missing = await toolset.status(None, trusted_files=None)
    assert (missing.name, missing.ok, "`get go`" in missing.detail) == ("go", False, True)
    assert not bench.entries


async def test_a_servers_own_questions_are_answered_and_it_changes_nothing(bench):
    sections = [{"section": "toy.strict"}, {"section": "toy.strict.no"}, {}]
    questions = [
        {"id": 1, "method": "workspace/configuration", "params": {"items": sections}},
        {"id": 2, "method": "workspace/workspaceFolders"},
        {"id": "3", "method": "window/workDoneProgress/create", "params": {"token": 1}},
        {"id": 4, "method": "workspace/applyEdit", "params": {"edit": {}}},
        {"method": "toy/news"},
    ]
    settings = {"toy": {"strict": True}}
    bench.serve({"initialize": [*questions, "usual"]}, row={"settings": settings})
    assert await bench.says() == CLEAN
    folder = {"uri": bench.root.as_uri(), "name": bench.root.name}
    assert bench.logged("result") == [[True, None, settings], [folder], None]
    assert [error["code"] for error in bench.logged("error")] == [-32601]


@pytest.mark.parametrize(
    ("steps", "complaint"),
    [
        (
            ["spawn", {"stderr": "oom", "times": 10**6}, {"exit": 3}],
            "code 3. The end of its stderr",
        ),
        ([{"raw": "Content-Length: 9\r\n\r\n{"}, "close"], "closed its output."),
        ([{"raw": "Content-Length: 1\r\n\r\n{"}], "a message that cannot be used"),
        ([{"raw": "Content-Length: 9999999999\r\n\r\n"}], "more than the 67,108,864 allowed"),
        ([{"error": {"code": -32603, "message": "It broke."}}], "refused: It broke."),
        ([{"result": {"items": 1}}], "an answer that is not LSP"),
    ],
)
async def test_a_fault_is_named_and_never_passes_for_a_clean_file(bench, steps, complaint):
    bench.serve({PULL: steps})
    failure = await bench.fails()
    assert (complaint in failure, len(failure) < 1200) == (True, True)
    assert (await bench.write("error")).startswith("[This was not checked for errors.")


async def test_a_server_that_cannot_start_is_named_with_how_to_install_it(bench):
    bench.serve({"initialize": [{"error": {"code": 1, "message": "No."}}]}, row={"install": "get"})
    assert (await bench.fails()).endswith("refused: No. To install it: `get`.")
    bench.put("not-a-program", "text").chmod(0o755)
    bench.serve(row={"command": ["./not-a-program"]})
    assert "toy could not be started" in await bench.fails()


async def test_a_request_that_the_server_dropped_is_made_again(bench):
    bench.serve({PULL: [{"once": [{"error": {"code": -32801, "message": "Modified."}}]}]})
    assert (await bench.says(), len(bench.heard(PULL))) == (CLEAN, 2)


async def test_a_hung_server_costs_a_bounded_wait_and_is_replaced(bench):
    bench.serve({"initialize": ["spawn", "hang"]}, timeout=1, write_timeout=0.1)
    assert "has not checked this yet" in await bench.write("error")
    async with asyncio.timeout(60):
        while len(bench.logged("pid")) < 2:
            assert "is not ready" in await bench.fails()
    await until(lambda: bench.logged("pid")[0] not in bench.running)


async def test_a_cancelled_call_is_withdrawn_and_the_server_stays(bench):
    bench.serve({PULL: [{"once": []}]})
    asking = asyncio.create_task(bench.says())
    await until(lambda: bench.heard(PULL))
    asking.cancel()
    await until(lambda: bench.heard("$/cancelRequest"))
    assert (await bench.says(), len(bench.logged("pid"))) == (CLEAN, 1)


async def test_closing_fails_the_calls_in_progress_and_the_next_starts_anew(bench):
    bench.serve({PULL: ["spawn", "hang"]})
    calls = [asyncio.create_task(bench.fails()) for _ in range(2)]
    slots = lambda: bench.toolset._pool._slots.values()  # noqa: E731
    await until(lambda: bench.logged("child") and [each.users for each in slots()] == [2])
    await asyncio.create_task(bench.toolset.aclose())
    assert await asyncio.gather(*calls) == ["The language server toy was stopped."] * 2
    await until(lambda: not bench.running)
    assert await bench.says("document_symbols") == "No symbols in a.toy."


async def test_an_idle_server_is_asked_to_leave(bench):
    bench.serve(idle_timeout=0.01)
    await bench.says()
    await until(lambda: not bench.running)
    assert bench.heard("shutdown") == [None]


async def test_a_server_outlasts_an_event_loop_and_each_workspace_has_its_own(bench):
    bench.serve()
    for _ in range(2):
        assert await asyncio.to_thread(asyncio.run, bench.says()) == CLEAN
    assert len(bench.running) == 1
    other = bench.put("other/a.toy", "error")
    note = await bench.toolset.after_write(other, ToolContext(context=None, root=other.parent))
    assert ("\na.toy:1:1: error" in note, len(bench.running)) == (True, 2)


HOST = """
import asyncio, os, sys
from pathlib import Path
from lsp_support import Bench
from runably_tools_lsp import LspToolset

bench = Bench(Path(sys.argv[1]))
bench.log = Path(sys.argv[2])
bench.put("a.toy")
bench.serve({"initialized": ["spawn"]})
assert "pygls" not in sys.modules
asyncio.run(bench.says())
if sys.argv[3] == "killed":
    os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize(("ending", "code"), [("exits", 0), ("killed", -9)])
async def test_a_host_that_never_closes_leaves_no_process(bench, ending, code):
    command = [sys.executable, "-c", HOST, bench.root, bench.log, ending]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    host = await asyncio.to_thread(subprocess.run, command, env=environment, capture_output=True)
    assert (host.returncode, host.stderr, len(bench.logged("child"))) == (code, b"", 1)
    await until(lambda: not bench.running)


@pytest.mark.parametrize(
    "wrong",
    [
        {"command": "ruby-lsp"},
        {"command": []},
        {"languages": {"rb": "r"}},
        {"languages": {".R": "r"}},
    ],
)
def test_a_row_that_cannot_work_is_refused(wrong):
    row = {"name": "ruby", "command": ["ruby-lsp"], "languages": {".rb": "ruby"}}
    assert msgspec.convert(row, LanguageServer) == LanguageServer(**row)
    with pytest.raises(ConfigurationError, match="ruby"):
        LanguageServer(**row | wrong)


def test_options_that_cannot_work_are_refused():
    row = LanguageServer(name="ruby", command=["ruby-lsp"], languages={})
    with pytest.raises(ConfigurationError, match="one name"):
        LspToolset([row, row])
    with pytest.raises(ConfigurationError, match="above 0"):
        LspToolset(write_timeout=0)
