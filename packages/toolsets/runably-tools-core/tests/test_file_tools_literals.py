"""A search looks for a pattern's literal text first, and that never changes what it finds."""

import os

import pytest
from file_tools_support import workspace_fixture  # noqa: F401
from hypothesis import given, settings
from hypothesis import strategies as st

from runably_models import InvalidInputError
from runably_tools_core._literals import literals
from runably_tools_core._regex import line_regex


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"\w+Error\(", [r"Error\("]),
        (r"^\s*(def|func) \w+", ["def", "func"]),
        (r"(?P<name>ab|cd)longer", ["longer"]),
        ("colou?r", ["colo"]),
        ("(optional)?x", ["x"]),
        ("abc{0,2}", ["ab"]),
        ("a{,2}", [r"a\{,2\}"]),
        ("ab(?s)*", ["a"]),
        (r"[]|(]ab[^]\]x]", ["ab"]),
        (r"\x41\x{42}\103\pL\p{Greek}z", ["z"]),
        ("(?i)session|key", ["(?i)ion", "(?i)ey"]),
        ("a(?i:bc)", ["(?i)bc"]),
        ("abc|", []),
        (r"abc|\d", []),
        ("a|b|c|d", []),
        (r"ab\Q\E*", []),
        ("[[:alpha:]]b", []),
        ("café", []),
        ("-" * 10_000, [r"\-" * 64]),
        ("(" * 999 + "a" + ")" * 999, ["a"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_only_what_every_match_holds_is_a_needle(pattern, expected):
    line_regex(pattern)
    assert literals(pattern) == expected


PIECES = [*"aabBks-{}],1.^$", "ab", "[ab]", "[^a]", "[]a]", "[(|]", r"\x61", r"\141", r"\pL"]
PIECES += [rf"\{escaped}" for escaped in ".bw|\\"]
REPEATS = ["", "", "", "?", "*", "+", "*?", "{0}", "{0,1}", "{2}", "{,1}", "{01}", "(?i)", "(?-i)?"]


def sequences(atoms):
    repeated = st.tuples(atoms, st.sampled_from(REPEATS)).map("".join)
    branch = st.lists(repeated, min_size=1, max_size=3).map("".join)
    return st.lists(branch, min_size=1, max_size=2).map("|".join)


def groups(atoms):
    return st.builds("{}{})".format, st.sampled_from(["(", "(?:", "(?i:"]), sequences(atoms))


PATTERNS = sequences(st.recursive(st.sampled_from(PIECES), groups, max_leaves=4))
LETTERS = "abABks\N{KELVIN SIGN}\N{LATIN SMALL LETTER LONG S}-{}],1.|\\ "
LINES = [first + second + end for first in LETTERS for second in LETTERS for end in ("", "b")]
LINES += ["", *LETTERS]


@pytest.mark.slow
@settings(max_examples=150)
@given(PATTERNS)
def test_a_line_that_matches_holds_a_needle(pattern):
    try:
        regex = line_regex(pattern)
    except InvalidInputError:
        return
    any_needle = line_regex("|".join(f"(?:{needle})" for needle in literals(pattern)))
    for line in map(str.encode, LINES):
        assert any_needle.search(line, 0, len(line)) or not regex.search(line, 0, len(line))


def test_lines_are_counted_through_blocks_that_have_no_needle(ws):
    filler = "nothing here\r\n" * 80_000
    ws.add({"a": f"an Error\n{filler}Error alone\n{filler}an Error\n{filler}an Error"})
    assert ws.found(r"\w Error") == [("a", 1), ("a", 160_003), ("a", 240_004)]


def test_a_letter_that_folds_to_ascii_is_found(ws):
    ws.add({"a": "\N{KELVIN SIGN}ey", "b": "\N{LATIN SMALL LETTER LONG S}et"})
    assert ws.found("(?i)key|set") == [("a", 1), ("b", 1)]


def test_a_short_read_is_not_the_end_of_a_file(ws, monkeypatch):
    ws.add({"a": "nothing here\n" * 3 + "needle\n"})
    read = os.read
    monkeypatch.setattr(os, "read", lambda descriptor, size: read(descriptor, min(size, 10)))
    assert ws.found("needle") == [("a", 4)]
