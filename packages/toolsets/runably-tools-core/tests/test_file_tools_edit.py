import re

import pytest
from file_tools_support import fresh_workspace, workspace_fixture  # noqa: F401
from hypothesis import assume, given
from hypothesis import strategies as st


def edited(ws, content, old, new, **more):
    ws.add({"a": content})
    ws.ok("edit", path="a", old_string=old, new_string=new, **more)
    return (ws / "a").read_bytes()


def refused(ws, content, old, new, **more):
    ws.add({"a": content})
    message = ws.failure("edit", path="a", old_string=old, new_string=new, **more)
    assert (ws / "a").read_bytes() == content
    return message


@pytest.mark.parametrize(
    ("content", "old", "new", "expected"),
    [
        (b"a\n\tb \nc", "b", "x\ny", b"a\n\tx\ny \nc"),
        (b"\xef\xbb\xbfa\nb\n", "a\nb", "x", b"\xef\xbb\xbfx\n"),
        (b"caf\xe9\nb\n", "b", "x", b"caf\xe9\nx\n"),
        (b"\xff \xc3\xa9a", "\xe9a", "\xe9b", b"\xff \xc3\xa9b"),
        (b"a.*b", ".*", r"\1$&\g<0>", rb"a\1$&\g<0>b"),
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "a\n", "x\r\ny\n", b"x\r\ny\r\nb\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd\n", "a\nx\ny\nc\nd\n", b"a\r\nx\ny\nc\r\nd\n"),
        (b"a\nb\r\nc\n", "a\nb\nc\n", "a\nx\nc\n", b"a\nx\r\nc\n"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
    ],
)
def test_every_other_byte_stays(ws, content, old, new, expected):
    assert edited(ws, content, old, new) == expected


def test_replace_all_gives_each_place_its_own_line_end(ws):
    ws.add({"a": b"x x\r\nx\n"})
    result = ws.ok("edit", path="a", old_string="x", new_string="x\nx", replace_all=True)
    assert result.text == "Edited a: 3 replacements."
    assert (ws / "a").read_bytes() == b"x\r\nx x\r\nx\r\nx\nx\n"


TEXT = st.text("ab\n", max_size=6)


@given(TEXT, TEXT.filter(bool), TEXT, TEXT, st.randoms())
def test_line_ends_never_change_what_an_edit_does(head, old, tail, new, random):
    assume(old != new)
    text = f"\n{head}{old}{tail}{old}"
    expected = text.replace(old, new).encode()
    mixed = re.sub("\n", lambda _: random.choice(["\n", "\r\n"]), text)
    with fresh_workspace() as ws:
        crlf = edited(ws, text.replace("\n", "\r\n"), old, new, replace_all=True)
        assert crlf == expected.replace(b"\n", b"\r\n")
        assert edited(ws, mixed, old, new, replace_all=True).replace(b"\r\n", b"\n") == expected


@pytest.mark.parametrize(
    ("content", "old", "new", "cause"),
    [
        (b"a", "", "x", "is empty"),
        (b"a", "a", "a", "are the same"),
        (b"\ta\n", "    a", "x", "white space"),
        (b"a\xc2\xa0b \nc", "a b\nc", "x", "white space"),
        (b"e\xcc\x81", "\xe9", "x", "accents"),
        (b"a\rb\r", "a\nb", "x", "bare CR"),
        (b"a", "1\ta", "x", "without the line numbers"),
        (b"a\r\nb", "b\n", "", "no final newline"),
        (b"a a", "a", "x", "found 2 times"),
        (b"a\nb a\r\nb", "a\nb", "x", "found 2 times"),
        (b"aaa", "aa", "x", "overlap"),
        (b"a\0", "a", "x", "binary"),
        ("a".encode("utf-16"), "a", "x", "encoded as UTF-16"),
        (b"caf\xe9", "caf\ufffd", "x", "not UTF-8"),
        (b"caf\xe9", "caf", "th\xe9", "would be garbled"),
    ],
)
def test_a_refusal_says_why(ws, content, old, new, cause):
    assert cause in refused(ws, content, old, new)


def test_replace_all_has_limits(ws):
    assert "at most 100,000" in refused(ws, b"a" * 100_001, "a", "b", replace_all=True)
    assert "too large" in refused(ws, b"a" * 100_000, "a", "b" * 100_000, replace_all=True)


def test_the_preview_is_the_diff_that_the_edit_then_makes(ws):
    ws.add({"a": "".join(f"{n}\n" for n in range(1, 10))})
    arguments = {"path": str(ws / "a"), "old_string": "5", "new_string": "five"}
    preview = ws.preview("edit", **arguments)
    assert preview.text == "--- a/a\n+++ b/a\n@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n 7\n 8"
    assert preview.data.kind == "diff"
    assert preview.data.value == {
        "path": "a",
        "diff": preview.text + "\n",
        "added": 1,
        "removed": 1,
        "note": None,
    }
    assert ws.ok("edit", **arguments).data.value.items() > preview.data.value.items()


@pytest.mark.parametrize("path", ["not-written-yet", "not-edited-yet", "minified"])
def test_a_preview_always_shows_the_old_and_new_text(ws, path):
    ws.add({"not-edited-yet": "other", "minified": "x" * 500_000 + "old"})
    preview = ws.preview("edit", path=path, old_string="old", new_string="new", replace_all=True)
    assert "\n-old\n+new\n[Only the old and new text are shown." in preview.text
    assert "every place" in preview.text
