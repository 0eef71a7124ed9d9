"""A change by someone else is not replaced unseen, and an approval does not outlast one."""

import pytest
from file_tools_support import workspace_fixture  # noqa: F401
from msgspec.structs import replace

READ = "read", {}
WRITE = "write", {"content": "one two\n"}
EDIT = "edit", {"old_string": "one", "new_string": "1"}


@pytest.fixture(autouse=True)
def scratch(ws, tmp_path):
    ws.ctx = replace(ws.ctx, scratch=tmp_path / "home/scratch/chat")
    ws.add({"a": "one two\n"})
    return ws.ctx.scratch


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
@pytest.mark.parametrize("theirs", ["one TWO\n", "", "\0"])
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
    assert_refused_until_read(ws)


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
    do(ws, EDIT, WRITE, EDIT)
    assert basis() == approved
    ws.add({"a": "1 two three\n"})
    assert basis() != approved


def test_the_notes_are_private(ws, scratch):
    do(ws, READ)
    made = [scratch.parent.parent, scratch.parent, scratch, *scratch.iterdir()]
    assert [path.stat().st_mode & 0o077 for path in made] == [0] * 4


def test_the_tools_work_where_no_note_can_be_kept(ws, scratch):
    scratch.parent.parent.touch()
    do(ws, READ, EDIT, WRITE)
    assert (ws / "a").read_text() == "one two\n"
