import os
import re
from unittest.mock import patch

import pytest
from file_tools_support import fresh_workspace, workspace_fixture  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st

from runably_models import ToolData
from runably_tools_core import SearchTool

MIB = 2**20


def test_each_matching_line_comes_once(ws):
    ws.add({"b.py": "x\nÉ é é\n", "a/c.py": "\ufeffé\r\n"})
    assert ws.text("search", pattern="é") == "a/c.py:1:é\nb.py:2:É é é"
    assert ws.ok("search", pattern="(?i)^é$", path="a").data == ToolData(
        "matches",
        {
            "path": "a",
            "matches": [{"path": "a/c.py", "line": 1, "text": "é", "cut": False}],
            "complete": True,
            "truncated": False,
            "left_out": {},
        },
    )


PATTERNS = [
    "a",
    "^a",
    "b$",
    "^$",
    "",
    "$",
    r"a\s+b",
    "a[^a]*b",
    r"\Ab",
    r"a\Z",
    r"\ba\b",
    "(?s)a.b",
]
LINE = st.text("ab ", max_size=4) | st.sampled_from(["b" * 65_530, "a" + " " * 70_000 + "b"])


@given(
    st.sampled_from(PATTERNS),
    st.lists(st.tuples(LINE, st.sampled_from(["\n", "\r\n"])), max_size=8),
    st.text("ab", max_size=2),
)
def test_matching_blocks_gives_the_same_as_matching_each_line(pattern, ended, last):
    lines = [line for line, _ in ended] + ([last] if last else [])
    expected = [("a", number) for number, line in enumerate(lines, 1) if re.search(pattern, line)]
    # A block is as large as the longest line may be, so a lower limit gives these files several.
    with fresh_workspace() as ws, patch("runably_tools_core._scanner._MAX_LINE_BYTES", 70_010):
        ws.add({"a": "".join(line + end for line, end in ended) + last})
        assert ws.found(pattern) == expected


def test_quoted_text_is_literal(ws):
    ws.add({"a": r"C:\Apps\z"})
    assert ws.found(r"\QC:\Apps\E\\z\z") == [("a", 1)]


def test_an_empty_result_explains_itself(ws):
    ws.add({"a": "a\nb\n"})
    assert ws.text("search", pattern="c") == "No matches."
    assert "cannot span lines" in ws.text("search", pattern=r"a\nb")
    assert "No file fits the glob" in ws.text("search", pattern="a", glob="*.py")


def test_it_stops_at_200_lines(ws):
    ws.add({"a": "x\n" * 200})
    assert ws.ok("search", pattern="x").data.value["complete"]
    ws.add({"b": "x\n"})
    result = ws.ok("search", pattern="x")
    assert "a:200:x\n[Stopped at 200 matching lines. For the rest, narrow" in result.text
    assert result.data.value["truncated"]


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (0, 900, "X" + "é" * 499 + "…"),
        (900, 900, "…" + "é" * 100 + "X" + "é" * 399 + "…"),
        (900, 0, "…" + "é" * 499 + "X"),
    ],
    ids=["start", "middle", "end"],
)
def test_a_long_line_is_shown_around_its_match(ws, before, after, shown):
    ws.add({"a": "é" * before + "X" + "é" * after})
    assert ws.text("search", pattern="X").startswith(f"a:1:{shown}\n[… marks a line cut")


def test_one_mebibyte_of_a_line_is_searched(ws):
    ws.add({"a": f"{'.' * (MIB - 1)}x\n{'.' * MIB}x\nx{'.' * 3 * MIB}x\nx\n"})
    assert ws.found("x") == [("a", 1), ("a", 3), ("a", 4)]
    assert ws.found(r"\.$") == []
    note = "incomplete. 2 lines too long, and searched only at the start: a:2, a:3."
    assert note in ws.text("search", pattern="x")


def test_a_catastrophic_pattern_finishes(ws):
    ws.add({"a": "a" * 500_000 + "!"})
    assert ws.text("search", pattern="(a+)+$") == "No matches."


def test_out_of_time_is_incomplete(ws):
    ws.add({"a": "x"})
    text = ws.text(SearchTool(timeout=0), pattern="x")
    assert text.startswith("Nothing matched in the part that could be searched.\n[Stopped after 0")


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("main(", "missing ): main("),
        ("(?<=a)b", "no lookaround"),
        (r"(a)\1", "backreference"),
        ("*.py", "not a valid"),
        ("\ud800", "surrogate"),
        ("[ab]{1000}" * 40, "too large"),
        ("a" * 10_001, "Shorten"),
    ],
    ids=["open", "lookbehind", "backreference", "glob", "surrogate", "large", "long"],
)
def test_a_bad_pattern_is_refused_quietly(ws, capfd, pattern, cause):
    assert cause in ws.failure("search", pattern=pattern)
    assert capfd.readouterr().err == ""


def test_what_is_not_text_is_counted(ws):
    ws.add({"bin": b"x\0"})
    os.mkfifo(ws / "pipe")
    assert (
        ws.text("search", pattern="x")
        == "No matches.\n[2 files not searched, being binary (with a NUL byte) or special.]"
    )


def test_a_named_binary_is_an_error(ws):
    ws.add({"bin": b"x\0"})
    assert "NUL bytes" in ws.failure("search", pattern="x", path="bin")


def test_an_accent_is_found_however_it_is_stored(ws):
    ws.add({"a": "caf\xe9\ncafe\u0301\ncafe\n"})
    assert ws.found("caf\xe9$") == [("a", 1), ("a", 2)]
    assert ws.found("caf[]\xe9]$") == [("a", 1)]


def test_another_encoding_never_passes_for_no_matches(ws):
    ws.add({"latin1": b"un caf\xe9 noir\n", "wide": "café".encode("utf-16")})
    assert ws.text("search", pattern="caf", path="latin1") == "latin1:1:un caf\ufffd noir"
    assert ws.found("caf.*noir") == [("latin1", 1)]
    result = ws.ok("search", pattern="café")
    assert result.data.value["left_out"] == {"not_utf8": 1, "wide": 1}
    assert not result.data.value["complete"]
