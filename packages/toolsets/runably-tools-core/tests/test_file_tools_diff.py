import random

import pytest
from file_tools_support import fresh_workspace, workspace_fixture  # noqa: F401
from hypothesis import assume, given
from hypothesis import strategies as st


def diff_of(ws, old, new):
    ws.add({"a": old})
    return ws.preview("write", path="a", content=new).data.value


def assert_git_applies(ws, old, new):
    diff = diff_of(ws, old, new)
    ws.git("apply", "--whitespace=nowarn", stdin=diff["diff"].encode())
    assert (ws / "a").read_bytes() == new.encode()
    marks = [row[:1] for row in diff["diff"].split("\n")[2:]]
    assert (diff["added"], diff["removed"]) == (marks.count("+"), marks.count("-"))


PIECE = st.lists(st.sampled_from(["a\n", "b\n", "b\r\n", "é", "\n", "c\n" * 7]), max_size=4)


@given(st.lists(st.tuples(PIECE, PIECE, PIECE), min_size=1, max_size=3))
def test_git_can_apply_every_diff(parts):
    old = "".join("".join(shared + removed) for shared, removed, _ in parts)
    new = "".join("".join(shared + added) for shared, _, added in parts)
    assume(old != new and ("\r" in new or "\r" not in old))
    with fresh_workspace() as ws:
        assert_git_applies(ws, old, new)


def test_distant_changes_in_a_long_file_get_a_small_hunk_each(ws):
    old = "".join(f"line {n}\n" for n in range(500_000))
    new = old.replace("line 200000\n", "").replace("line 230000\n", "changed\n")
    rows = diff_of(ws, old, new)["diff"].splitlines()
    assert len(rows) == 19
    assert [row for row in rows if row.startswith("@@")] == [
        "@@ -199998,7 +199998,6 @@",
        "@@ -229998,7 +229997,7 @@",
    ]


@pytest.mark.slow
def test_a_diff_too_costly_to_minimise_is_still_true(ws):
    lines = [f"{n % 150}\n" for n in range(9000)]
    old = "".join(lines)
    random.Random(0).shuffle(lines)
    assert_git_applies(ws, old, "".join(lines))


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ("a" * 5_000_000, "b", "cut at 100,000 bytes"),
        ("\n" * 5_000_000, "b", "too many to show"),
        ("\0", "b", "not shown"),
        (
            "".join(f"{n}\n" for n in range(90_000)),
            "".join(f"{n}\n" if n % 2 else "x\n" for n in range(90_000)),
            "cut at 100,000 bytes",
        ),
    ],
    ids=["one line", "many lines", "binary", "every other line"],
)
def test_a_diff_is_bounded_and_says_so(ws, old, new, note):
    diff = diff_of(ws, old, new)
    assert len(diff["diff"]) <= 100_000
    assert note in diff["note"]


def test_lines_that_a_file_often_repeats_are_not_marked(ws):
    old = "".join(f"/**\n *\n */\nold({n})\n\n" for n in range(3000))
    diff = diff_of(ws, old, old.replace("old", "new"))
    assert (diff["added"], diff["removed"]) == (3000, 3000)


@given(*[st.lists(st.sampled_from(["a\n", "b\n", "c\n"]), max_size=9)] * 2)
def test_no_diff_could_be_shorter(old, new):
    longest = [0] * (len(new) + 1)
    for line in old:
        above = longest[:]
        for j, other in enumerate(new):
            longest[j + 1] = above[j] + 1 if line == other else max(above[j + 1], longest[j])
    with fresh_workspace() as ws:
        assert diff_of(ws, "".join(old), "".join(new))["removed"] == len(old) - longest[-1]
