"""One call gives what would otherwise take a second, or a wrong "No matches"."""

import re

import pytest
from file_tools_support import fresh_workspace, workspace_fixture  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st

ATOMS = [
    r"\b",
    r"\w",
    r"\W",
    r"\w+",
    r"[\w-]",
    r"[^\W\d]",
    "é",
    "a",
    "я",
    ".",
    " ",
    "(?:a|я)*",
    "$",
]


@given(
    st.lists(st.sampled_from(ATOMS), min_size=1, max_size=4).map("".join),
    st.lists(st.text("aéя日1_ -—", max_size=5), min_size=1, max_size=8),
)
def test_words_are_as_pythons_own(pattern, lines):
    with fresh_workspace() as ws:
        ws.add({"a": "\n".join(lines) + "\n"})
        expected = [("a", n) for n, line in enumerate(lines, 1) if re.search(pattern, line)]
        assert ws.found(pattern) == expected


def test_a_whole_word_is_found_in_any_script_and_its_start_is_no_word(ws):
    ws.add({"a": "le cafe\u0301\nЮЛЯ мир\ncafés\nहिन्दी.\n" + "é " * 900 + "naïve\n"})
    assert ws.found(r"\bcafé\b") == [("a", 1)]
    assert ws.found(r"(?i)\b(юля)\b") == [("a", 2)]
    assert ws.found(r"\bcaf\b") == []
    assert ws.found(r"^\w+\Q.\E$") == [("a", 4)]
    assert ws.text("search", pattern=r"\bnaïve\b").splitlines()[0].endswith("é naïve")


def test_search_gives_context_files_or_counts(ws):
    ws.add({"a": "hit\n2\n3\n4\nhit\nhit\n7\n8\n", "b": "hit\n" * 300, "c": "no\n"})
    rows = ws.text("search", pattern="hit", path="a", context=1).splitlines()
    assert rows == ["a:1:hit", "a-2-2", "--", "a-4-4", "a:5:hit", "a:6:hit", "a-7-7"]
    assert "Stopped at 9 matching lines" in ws.text("search", pattern="hit", context=50)
    assert ws.text("search", pattern="hit", output="files") == "a\nb"
    assert ws.text("search", pattern="hit", output="counts") == "a:3\nb:300"


@pytest.mark.parametrize("folder", ["[id]", "[...slug]", "[[...slug]]", "[user-id]"])
def test_a_glob_finds_a_name_in_brackets(ws, folder):
    ws.add({f"app/{folder}/page.ts": "", "app/other/page.ts": ""})
    assert ws.listed(glob=f"app/{folder}/*.[jt]s") == [f"app/{folder}/page.ts"]


@pytest.mark.parametrize("real", ["é a's", "e\u0301 a's", "é\u202fa\u2019s", "é\u200b a's "])
def test_a_name_that_only_looks_the_same_is_found(ws, real):
    ws.add({f"{real}/x": "found\n"})
    text = ws.text("read", path="é a's/x")
    assert text.startswith("1\tfound")
    assert ("differs invisibly" in text) == (real != "é a's")


def test_no_guess_is_made_between_two_lookalikes_or_for_a_new_file(ws):
    ws.add({"a\xa0b": "", "a\u202fb": "", "c\xa0d": "theirs"})
    assert "does not exist" in ws.failure("read", path="a b")
    assert "Not a directory" in ws.failure("read", path="c\xa0d/below")
    assert ws.text("write", path="c d", content="x").startswith("Created c d")


@pytest.mark.parametrize(
    ("old", "told"),
    [
        ("twice()", "lines 1, 5."),
        ("  if ready:\n    start(now)", "line 2:\n2\t\tif ready:\n3\t\t\tstart(now)"),
        ("start(new)", "line 3:\n3\t\t\tstart(now)"),
        ("something else", "line numbers."),
    ],
)
def test_a_failed_edit_says_where_unless_the_file_may_not_be_read(ws, old, told):
    ws.add({"a": "twice()\r\n\tif ready:\r\n\t\tstart(now)\r\n\r\ntwice()\r\n"})
    assert ws.failure("edit", path="a", old_string=old, new_string="x").endswith(told)
    ws.policy(lambda path: False)
    assert "starts on" not in ws.failure("edit", path="a", old_string=old, new_string="x")
