import pytest
from permissions_support import Desk

from runably_models import (
    Answer,
    AnsweredWait,
    Approval,
    Command,
    Custom,
    InvalidInputError,
    Mcp,
    ReadPath,
    Remember,
    Url,
    Wait,
    WritePath,
)


async def approve(desk, resource, remember=Remember.SESSION, arguments=None):
    wait = Wait("wait", "chat", "part", "tool", {"a": 1}, Approval("a", resource))
    answer = Answer.allow("wait", remember=remember, arguments=arguments)
    await desk.grants.remember(desk.session, AnsweredWait(wait, answer))


@pytest.mark.parametrize(
    ("shown", "also", "others"),
    [
        (Command("git log"), [], [Command("git log -p"), Command("git log; ls"), Command("git")]),
        (Command("ls $X"), [], [Command("ls $Y")]),
        (ReadPath("/a/.env"), [], [ReadPath("/a"), WritePath("/a/.env")]),
        (WritePath("/a"), [], [WritePath("/a/b"), ReadPath("/a")]),
        (Mcp("git", "log"), [], [Mcp("git", "push")]),
        (
            Url("https://me:pw@A.test/a?b"),
            [Url("https://a.test/c")],
            [Url("http://a.test/a"), Url("https://a.test:8/a"), Url("https://b.a.test/a")],
        ),
        (Url("http://[2001:db8::1]:8/a"), [Url("http://[2001:db8::1]:8/b")], []),
        (Url("https://a.test:x/a"), [], [Url("https://a.test:x/b")]),
    ],
)
async def test_what_a_remembered_answer_covers(shown, also, others):
    desk = Desk(None)
    await approve(desk, shown)
    assert {await desk.fate(resource) for resource in (shown, *also)} == {"allow"}
    assert [await desk.fate(resource) for resource in others] == ["ask"] * len(others)


@pytest.mark.parametrize(
    ("command", "limits", "fate"),
    [("ls", "deny", "deny"), ("ls", "ask", "ask"), ("$X", "deny", "ask")],
)
async def test_limits_win_over_a_remembered_answer(command, limits, fate):
    desk = Desk(None, **{limits: ["command(ls)"]})
    await approve(desk, Command(command))
    assert await desk.fate(Command(command)) == fate


async def test_only_a_call_that_was_approved_as_shown_is_remembered():
    desk = Desk(None)
    await approve(desk, Command("a"), remember=None)
    await approve(desk, Command("b"), arguments={"a": 2})
    await approve(desk, Command("c"), arguments={"a": 1})
    assert await desk.grants.list("session") == [Command("c")]


async def test_rules_are_kept_listed_and_revoked_by_owner():
    desk, rules = Desk(None), ["command(make)", "url(a.test)"]
    with pytest.raises(InvalidInputError):
        await desk.grants.add_rules("session", ["command(ls)", "make"])
    await desk.grants.add_rules("workspace", rules * 2)
    assert (await desk.grants.rules("workspace"), await desk.grants.rules("session")) == (rules, [])
    await desk.grants.remove_rule("workspace", "url(a.test)")
    fates = await desk.fate(Command("make all")), await desk.fate(Url("https://a.test"))
    assert fates == ("allow", "ask")
    await desk.grants.forget("workspace")
    assert await desk.fate(Command("make all")) == "ask"


async def test_grants_are_listed_and_revoked_by_owner():
    desk, page = Desk(None), Url("https://me:pw@a.test/a")
    for resource in (page, Command("ls"), Command("ls")):
        await approve(desk, resource)
    await approve(desk, Custom("do"), Remember.WORKSPACE)
    assert await desk.grants.list("session") == [Command("ls"), Url("https://a.test")]
    for resource in (page, page, Custom("do")):
        await desk.grants.revoke("session", resource)
    assert (await desk.fate(page), await desk.fate(Custom("do"))) == ("ask", "allow")
    await desk.grants.forget("workspace")
    assert await desk.grants.list("workspace") == []
    assert await desk.grants.list("session") == [Command("ls")]


@pytest.mark.parametrize(
    "damage",
    [b"", b"{}", b'{"type":"custom","name":"\xff"}', b'{"type":"custom","name":"other"}'],
)
async def test_a_damaged_record_allows_nothing_and_is_mended_by_the_next_answer(damage):
    desk = Desk(None)
    await approve(desk, Custom("do"))
    [record] = await desk.storage.list_records("permission-grants")
    await desk.storage.put_record("permission-grants", record.key, damage, expected=record.version)
    assert (await desk.fate(Custom("do")), await desk.fate(Custom("other"))) == ("ask", "ask")
    assert await desk.grants.list("session") == []
    await approve(desk, Custom("do"))
    assert await desk.fate(Custom("do")) == "allow"
