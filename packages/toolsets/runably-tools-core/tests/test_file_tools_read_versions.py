"""A change by someone else is not replaced unseen, and an approval does not outlast one."""

import pytest
from file_tools_support import workspace_fixture  # noqa: F401
from msgspec.structs import replace

READ = "read", {}
WRITE = "write", {"content": "one two\n"}
EDIT = "edit", {"old_string": "one", "new_string": "1"}


@pytest.fixture(autouse=True)
def file(ws):
    ws.add({"a": "one two\n"})


def do(ws, *steps):
    for tool, arguments in steps:
        ws.ok(tool, path="a", **arguments)


def assert_refused_until_read(ws):
    theirs = (ws / "a").read_bytes()
    assert "has changed since" in ws.failure("write", path="a", content="mine")
    assert (ws / "a").read_bytes() == theirs
    ws.call("read", path="a")
    do(ws, WRITE)


@pytest.mark.parametrize("steps", [[READ], [WRITE], [READ, EDIT]])
@pytest.mark.parametrize("theirs", ["one TWO\n", ""])
def test_write_refuses_a_file_that_changed_since_the_model_knew_it(ws, steps, theirs):
    do(ws, *steps)
    ws.add({"a": theirs})
    assert_refused_until_read(ws)


def test_an_edit_does_not_pass_for_a_look_at_the_change(ws):
    do(ws, READ)
    ws.add({"a": "one two three\n"})
    do(ws, EDIT)
    assert_refused_until_read(ws)


def test_a_file_that_appeared_or_was_reached_by_a_link_is_spared_too(ws):
    (ws / "a").unlink()
    (ws / "link").symlink_to("a")
    ws.failure("read", path="link")
    ws.add({"a": "theirs"})
    ws.failure("write", path="a", content="mine")
    ws.ok("read", path="link")
    do(ws, WRITE)


def test_its_own_changes_a_touch_and_a_removal_stop_no_write(ws):
    do(ws, READ, EDIT, WRITE, EDIT)
    (ws / "a").touch()
    do(ws, WRITE)
    (ws / "a").unlink()
    do(ws, WRITE)


def test_the_basis_of_an_edit_moves_only_with_a_change_by_someone_else(ws):
    def basis():
        return ws.preview("edit", path="a", old_string="two", new_string="2").basis

    approved = basis()
    do(ws, READ, EDIT, WRITE, EDIT)
    assert basis() == approved
    ws.add({"a": "1 two three\n"})
    assert basis() != approved


def test_write_needs_every_line_of_the_present_version(ws):
    ws.add({"a": "1\n2\n3\n"})
    for window in ({"limit": 1}, {"offset": 3}, {"offset": 2, "limit": 1}):
        assert "not seen all of it" in ws.failure("write", path="a", content="mine")
        do(ws, ("read", window))
    do(ws, WRITE)
    ws.add({"a": "one two\ntheirs\n"})
    do(ws, ("read", {"limit": 1}), EDIT)
    assert "not seen all of it" in ws.failure("write", path="a", content="mine")


def test_a_line_that_was_cut_has_not_been_read(ws):
    ws.add({"a": "x" * 60_000 + "\nend\n"})
    do(ws, READ, ("read", {"offset": 2}))
    assert "not seen all of it" in ws.failure("write", path="a", content="mine")


def test_reading_one_file_says_nothing_of_its_copy(ws):
    ws.add({"b": "one two\n"})
    do(ws, READ)
    assert "not seen all of it" in ws.failure("write", path="b", content="mine")


@pytest.mark.parametrize("readable", [True, False])
def test_an_approval_stands_for_a_read_of_the_version_that_was_shown(ws, readable):
    ws.policy(lambda path: readable)
    ws.add({"b": "other\n"})
    ws.ctx = replace(ws.ctx, approved=ws.preview("write", path="a", content="mine"))
    ws.failure("write", path="b", content="mine")
    ws.ok("write", path="a", content="mine")


@pytest.mark.parametrize(
    ("old", "content", "new"),
    [
        (b"\xef\xbb\xbfa\r\nb\r\n", "a\nc\n", b"\xef\xbb\xbfa\r\nc\r\n"),
        (b"\xef\xbb\xbfa\n", "\ufeffb\n", b"\xef\xbb\xbfb\n"),
        (b"a\r\nb\nc\r\nd", "0\na\nB\nc\nd\ne", b"0\r\na\r\nB\nc\r\nd\r\ne"),
        (b"a\r\n", "a\r\nb\n", b"a\r\nb\n"),
    ],
)
def test_write_keeps_what_read_hid(ws, old, content, new):
    ws.add({"a": old})
    do(ws, READ, ("write", {"content": content}))
    assert (ws / "a").read_bytes() == new


def test_write_refuses_a_file_that_is_not_utf8(ws):
    ws.add({"a": b"caf\xe9\n"})
    do(ws, READ)
    assert "not UTF-8" in ws.failure("write", path="a", content="caf\ufffd!\n")
    assert (ws / "a").read_bytes() == b"caf\xe9\n"
