"""Naming a symbol, and how places, outlines and hovers are put."""

import os
import sqlite3
from contextlib import asynccontextmanager, closing
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lsp_support import Bench, bench, place, progress, span

from runably_models import ConfigurationError
from runably_tool import ToolContext
from runably_tool.conformance import ToolSuite
from runably_tools_lsp._positions import line_and_column, occurrences

__all__ = ["bench"]

DEFINITION, HOVER = "textDocument/definition", "textDocument/hover"


@given(st.text(st.sampled_from("a é😀\t\u2028\x0c")))
def test_a_column_survives_the_trip_through_utf_16(before):
    lines = [f"{before} name"]
    (position,) = occurrences("name", lines, None)
    assert position.character == len(before) + before.count("😀") + 1
    assert line_and_column(position, lines) == f"1:{len(before) + 2}"


@pytest.mark.parametrize(
    ("arguments", "asked"),
    [
        ({"symbol": "run"}, [(0, 2), (1, 7), (1, 18)]),
        ({"symbol": "run", "line": 2.0}, [(1, 7), (1, 18)]),
        ({"symbol": " self.run( ", "line": None}, [(1, 18)]),
        ({"symbol": "$run"}, [(2, 0)]),
        ({"symbol": "x"}, [(3, 2 * each) for each in range(20)]),
    ],
)
async def test_each_place_that_spells_a_name_is_tried(bench, arguments, asked):
    bench.put("a.toy", "# run rerun runs\n😀 def run = self.run()\n$run\n" + "x " * 30)
    bench.serve()
    assert "has no definition for it at" in await bench.fails("definition", **arguments)
    assert [tuple(each["position"].values()) for each in bench.heard(DEFINITION)] == asked


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"symbol": "+"}, "must hold a name"),
        ({"symbol": "three"}, "`three` is not in the file"),
        ({"symbol": "tw", "line": 1}, "`tw` is not on line 1"),
        ({"symbol": "one", "line": 2}, "has 1 line."),
    ],
)
async def test_a_name_that_is_not_there_is_explained(bench, arguments, complaint):
    bench.serve()
    assert complaint in await bench.fails("hover", **arguments)


async def test_a_path_that_is_no_source_file_starts_nothing(bench):
    bench.serve()
    bench.put("wide.toy", "one".encode("utf-16"))
    bench.put("huge.toy", "x" * 3_000_000)
    os.mkfifo(bench.root / "pipe.toy")
    (bench.root / "loop.toy").symlink_to("loop.toy")
    (bench.root / "out.toy").symlink_to(bench.log)
    complaints = {
        "missing\n.toy": 'Cannot read "missing\\n.toy": No such file',
        "wide.toy": "Convert it to UTF-8",
        "huge.toy": "has over 2,097,152 bytes",
        "pipe.toy": "not a source file",
        "live.toy": "not a source file",
        "out.toy": "outside the workspace",
        "\udcff.toy": "not UTF-8",
        "loop.toy": "Cannot read loop.toy",
        "a\0.toy": "no NUL",
        "notes.txt": "No language server is set up",
    }
    with closing(sqlite3.connect(bench.root / "live.toy")) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t(x);")
        for path, complaint in complaints.items():
            assert complaint in await bench.fails(path=path)
    assert await bench.write("error", "notes.txt") is None
    assert not bench.entries


async def test_places_are_sorted_and_reveal_only_what_may_be_read(bench):
    other, secret = bench.put("b.toy", "\n😀 two " + "x" * 500), bench.put("secret.txt", "hunter2")
    (link := bench.root / "link.txt").symlink_to(secret)
    found = [place(other, 1, 3), place(link), place(bench.root / "a.toy"), place(other, 1, 3)]
    found += [place(bench.root / "gone.toy", 4), {"uri": "jdt://contents/A.class"}]
    bench.put("a.toy", "two two")
    bench.serve({"textDocument/references": [{"result": found}]})
    text = await bench.says("references", symbol="two", may_read=lambda path: path != secret)
    assert text.split("\n") == [
        "a.toy:1:1: two two",
        f"b.toy:2:3: 😀 two {'x' * 394}…",
        "gone.toy:5:1: ",
        "[This is for the one at 1:1. For another, give its `line`.]",
        "[Left out: 2 in files that you may not read.]",
    ]


@pytest.mark.parametrize(
    "contents", ["A\n\nB", {"kind": "markdown", "value": "A\n\nB"}, ["A", {"value": "B"}]]
)
async def test_each_form_of_hover_reads_the_same(bench, contents):
    bench.serve({HOVER: [{"result": {"contents": contents}}]})
    assert await bench.says("hover", symbol="one") == "A\n\nB"


async def test_a_hover_is_capped_and_never_comes_from_a_file_that_may_not_be_read(bench):
    hover, origin = {"contents": "x" * 9000}, place(bench.log)
    bench.serve({HOVER: [{"result": hover}], DEFINITION: [{"result": origin}]})
    assert (await bench.says("hover", symbol="one")).startswith("x" * 8000 + "\n[Cut at 8,000")
    refusal = await bench.fails("hover", symbol="one", may_read=lambda path: path != bench.log)
    assert refusal == "It is defined in a file that you may not read."


async def test_symbols_come_as_an_outline_or_with_the_exact_match_first(bench):
    path = bench.root / "a.toy"
    method = {"name": "run", "kind": 6, "selectionRange": span(2)}
    outline = [
        {"name": "flat", "kind": 99, "location": place(path, 5)},
        {"name": "Job", "kind": 5, "selectionRange": span(1), "children": [method]},
    ]
    matches = [
        {"name": "rerun", "kind": 12, "location": place(path)},
        {"name": "run", "kind": 6, "location": place(path, 0, 4), "containerName": "Job"},
    ]
    bench.serve(
        {
            "textDocument/documentSymbol": [{"once": [{"result": outline}]}],
            "workspace/symbol": [{"once": [{"result": matches}]}],
        }
    )
    assert await bench.says("document_symbols") == "2\tclass Job\n3\t  method run\n6\tsymbol flat"
    assert await bench.says("workspace_symbols", query="run") == (
        "a.toy:1:5: method run in Job\na.toy:1:1: function rerun"
    )
    assert await bench.says("document_symbols") == "No symbols in a.toy."
    assert await bench.says("workspace_symbols", query="run") == "No symbols to show."


async def test_an_answer_given_while_the_server_loads_says_so(bench):
    bench.serve({"textDocument/documentSymbol": [progress("begin"), "usual"]})
    await bench.start_then_limit(1)
    for _ in range(60):  # On a busy machine the whole call may time out.
        if "not ready" not in (text := (await bench.call("document_symbols")).text):
            break
    assert text.endswith("[The server is still loading, so this may be incomplete. Ask again.]")


async def test_there_is_nothing_without_a_workspace(bench):
    bench.serve()
    offer = await bench.toolset.offer(SimpleNamespace(root=None), ())
    assert (offer.tools, offer.problems) == ((), ())
    with pytest.raises(ConfigurationError, match="need a workspace"):
        await (await bench.offer()).tools[0].invoke({"path": "a.toy"}, ToolContext(context=None))


class TestConformance(ToolSuite):
    examples = ({"path": "a.toy", "symbol": "one"},)

    @asynccontextmanager
    async def open_tool(self, root):
        (root / "a.toy").write_text("one")
        bench = Bench(root)
        bench.log = os.devnull
        bench.serve({HOVER: [{"result": {"contents": "A number."}}]})
        try:
            yield (await bench.offer()).tools[-1]
        finally:
            await bench.toolset.aclose()
