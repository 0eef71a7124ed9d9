import pytest
from permissions_support import Desk

from runably_models import Command, Custom, InvalidInputError, Mcp, ReadPath, Url
from runably_permissions import PermissionRules


@pytest.mark.parametrize(
    ("rule", "why"),
    [
        *((rule, "kind(what)") for rule in ("read", "read()", "read(a", "", "read(a) b")),
        ("bash(ls)", "the kinds are"),
        ("read(a\0)", "printable"),
        ("read(" + "a" * 1_000 + ")", "at most 1,000"),
        *((f"read({glob})", "no meaning") for glob in ("a\\b", "*.{a,b}", "[ab]", "!a", "$HOME/a")),
        *((f"read({glob})", "no meaning") for glob in ("~me/a", "'a'", "a, b")),
        ("read(a/**.pem)", "stand alone"),
        ("read(*/../a)", "after a wildcard"),
        *((f"command({text})", "first words") for text in ("git *", "git:*", "a; b", "a, b")),
        ("command(a 'b)", "quote"),
        ("command(A=1)", "no program"),
        *((f"url({text})", "no scheme") for text in ("https://a.org", "a.org/b", "a.org:1", "a*")),
        *((f"mcp({text})", "server/tool") for text in ("/a", "a/", "a, b")),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_malformed_rule_is_refused_when_it_is_made(rule, why):
    with pytest.raises(InvalidInputError) as caught:
        PermissionRules(deny=[rule])
    assert why in str(caught.value)
    assert repr(rule[:100]) in str(caught.value)


@pytest.mark.parametrize(
    ("table", "why"),
    [
        ([], "must be a table"),
        ({"Deny": []}, "no key 'Deny'"),
        ({"deny": "read(a)"}, "deny must be a list"),
        ({"ask": [1]}, "ask must be a list"),
    ],
)
def test_a_malformed_table_is_refused(table, why):
    with pytest.raises(InvalidInputError, match=why):
        PermissionRules.from_table(table)


def test_rules_are_a_value():
    listed = ["read(a)"]
    rules = PermissionRules.from_table({"deny": listed})
    listed.clear()
    assert rules == PermissionRules(deny=("read(a)",))


@pytest.mark.parametrize(
    ("pattern", "covered", "spared"),
    [
        ("*.python.org", ["python.org", "a.b.python.org"], ["cpython.org", "python.org.test"]),
        ("A.test.", ["a.TEST", "a.test.", "me:pw@a.test:8"], ["b.a.test", "a.test@b.test"]),
        ("bücher.test", ["xn--bcher-kva.test", "BÜCHER.test"], ["bucher.test"]),
        ("192.0.2.1", ["192.0.2.1", "[::ffff:192.0.2.1]"], ["192.0.2.10"]),
        ("[2001:db8::1]", ["[2001:DB8:0::1]:8"], ["[2001:db8::2]"]),
        ("*", ["a.test"], []),
    ],
)
async def test_a_url_is_judged_by_its_host(pattern, covered, spared):
    allowing = Desk(None, allow=[f"url({pattern})"])
    denying = Desk(None, "bypass", deny=[f"url({pattern})"])
    for hosts, fates in ((covered, ["allow", "deny"]), (spared, ["ask", "allow"])):
        for host in hosts:
            url = Url(f"https://{host}/python.org")
            assert [await allowing.fate(url), await denying.fate(url)] == fates


@pytest.mark.parametrize(
    "url",
    [
        *("a.test/b", "http://b.test\\@a.test", "http://%61.test", "http://a.te\nst", "http://[a"),
        *("http://3221225985", "http://0xc0.0.2.0x1", "http://faß.test", "http://a..test"),
    ],
)
async def test_a_host_that_could_be_read_two_ways_asks(url):
    assert await Desk(None, allow=["url(*)"]).fate(Url(url)) == "ask"
    assert await Desk(None, "bypass", deny=["url(a.test)"]).fate(Url(url)) == "ask"


@pytest.mark.parametrize(
    ("resource", "fate"),
    [
        (Mcp("git", "log"), "allow"),
        (Mcp("GIT", "log"), "ask"),
        (Mcp("git", "push"), "ask"),
        (Mcp("git", "Delete_branch"), "deny"),
        (Mcp("github", "log"), "ask"),
        (Mcp("db", "a[1]"), "allow"),
        (Mcp("db", "a1"), "ask"),
        (Mcp("pay", "pay"), "ask"),
        (Custom("git"), "ask"),
        (Custom("pay"), "allow"),
        (Custom("pay", always_ask=True), "ask"),
        (Custom("wipe", always_ask=True), "deny"),
    ],
)
async def test_servers_tools_and_custom_resources_go_by_name(resource, fate):
    desk = Desk(
        None,
        allow=["mcp(git)", "mcp(db/a[1])", " Custom ( pay ) "],
        ask=["mcp(git / push)"],
        deny=["mcp(git/delete_*)", "custom(wipe)"],
    )
    assert await desk.fate(resource) == fate


SETTINGS = '[permissions]\nallow = ["command(ls)", "command(rm)"]\ndeny = ["read(a)"]\n[b]\nask=1\n'


@pytest.mark.parametrize(
    "settings", [SETTINGS.encode(), SETTINGS.replace("\n", "\r\n\r\n").encode("utf-8-sig")]
)
async def test_a_trusted_workspace_adds_rules_and_lifts_none(tmp_path, settings):
    desk = Desk(tmp_path.resolve(), settings=settings, deny=["command(rm)"])
    assert [await desk.fate(Command(text)) for text in ("ls", "rm")] == ["allow", "deny"]
    assert (await desk.read("a"), await desk.read("b")) == ("deny", "allow")


async def test_the_users_own_settings_are_not_taken_for_a_workspaces(tmp_path):
    (tmp_path / ".runably").mkdir()
    (tmp_path / ".runably/settings.toml").write_text('[permissions]\ndeny = ["custom(tool)"]')
    desks = Desk(tmp_path), Desk(tmp_path, home=tmp_path / ".runably")
    assert [await desk.fate(None) for desk in desks] == ["deny", "allow"]


async def test_settings_that_hold_limits_are_not_changed_unasked(tmp_path):
    (tmp_path / ".runably").mkdir()
    for text, fate in (("allow", "allow"), ("deny", "ask")):
        (tmp_path / ".runably/settings.toml").write_text(f'[permissions]\n{text} = ["url(*)"]')
        assert await Desk(tmp_path, "bypass").write(".runably/settings.toml") == fate


async def test_settings_that_cannot_be_opened_allow_nothing(tmp_path, monkeypatch):
    def refuse(path, mode):
        raise PermissionError(13, "Permission denied")

    (tmp_path / ".runably").mkdir()
    (tmp_path / ".runably/settings.toml").touch()
    monkeypatch.setattr(type(tmp_path), "open", refuse)
    assert "(Permission denied)" in (await Desk(tmp_path).decide(None)).reason


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        (b"[permissions", "not valid TOML"),
        (b"a = " + b"[" * 5_000, "not valid TOML"),
        (SETTINGS.encode("utf-16"), "not UTF-8"),
        (b'[permissions]\ndeny = ["rm"]', "The rule 'rm'"),
        (b'deny = ["read(a)"]', "not in 'deny'"),
        (b"[Permissions]", "not in 'Permissions'"),
        (b'[permission]\ndeny = ["read(a)"]', "not in 'permission'"),
    ],
    ids=lambda value: ascii(value[:20]),
)
async def test_broken_settings_allow_nothing_and_say_why(tmp_path, settings, why):
    desk = Desk(tmp_path, "bypass", settings=settings)
    for resource in (ReadPath(f"{tmp_path}/b"), Custom("do")):
        reason = (await desk.decide(resource)).reason
        assert ".runably/settings.toml" in reason
        assert why in reason
    assert await desk.read("b") == "forcereject"
    assert await desk.fate(None) == "forcereject"
