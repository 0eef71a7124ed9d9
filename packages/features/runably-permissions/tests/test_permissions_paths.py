import pytest
from permissions_support import Desk

from runably_models import Command, PermissionMode, ReadPath, WritePath


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "repo").mkdir()
    return tmp_path.resolve() / "repo"


@pytest.mark.parametrize(
    ("glob", "covered", "spared"),
    [
        ("secrets/**", ["secrets", "secrets/a/b", "SECRETS/a"], ["secrets2", "a/secrets/b"]),
        ("secrets", ["secrets/a", "a/secrets/b", "../secrets"], ["my-secrets"]),
        ("Secrets/", ["secrets/a", "a/secrets"], ["secret"]),
        ("./secrets", ["secrets/a"], ["a/secrets"]),
        ("a//b/./c/", ["a/b/c/d"], ["a/b"]),
        ("*.db", ["a.db", "a/.b.DB", "../a.db", "a\nb.db"], ["a.dbx", "adb"]),
        ("**/a/*/b?", ["a/x/b1", "z/a/a/x/b1/c"], ["a/b1", "a/x/y/b1", "a/x/b"]),
        ("a/**/b/**/*x*y", ["a/b/xy", "a/1/b/2/xxyy"], ["a/xy", "a/b/x/y", "a/b/yx"]),
        ("~/repo/a", ["a"], ["b"]),
        ("~", ["a", "../a"], ["../../a"]),
        ("../other/*", ["../other/a"], ["other/a"]),
        (".", ["a", "."], ["../a"]),
        ("/", ["a", "/a"], []),
        ("**", ["a", "/a"], []),
        ("caf\u00e9/a", ["CAFE\u0301/a"], ["cafe/a"]),
        ("repo", ["a/repo"], ["a"]),
        ("a (1)+b", ["a (1)+b"], ["a 11b"]),
    ],
)
async def test_what_a_deny_covers(root, glob, covered, spared):
    desk = Desk(root, "bypass", deny=[f"read({glob})"])
    assert [await desk.read(path) for path in covered] == ["deny"] * len(covered)
    assert [await desk.read(path) for path in spared] == ["allow"] * len(spared)


@pytest.mark.parametrize(
    ("glob", "covered", "spared"),
    [
        ("docs/**", ["docs/a/b"], ["DOCS/a", "docs2/a", "a/docs/b"]),
        ("*.md", ["a.md", "a/b.md"], ["a.MD", "../a.md"]),
        ("**", ["a/b"], ["../a", ".git/config", ".mcp.json"]),
        ("~/out", ["../out/a"], ["out/a"]),
        ("../out/**", ["../out/a"], ["../a"]),
        (".git/info/*", [".git/info/exclude"], [".git/config"]),
    ],
)
async def test_what_an_allow_covers(root, glob, covered, spared):
    desk = Desk(root, allow=[f"write({glob})"])
    assert [await desk.write(path) for path in covered] == ["allow"] * len(covered)
    assert [await desk.write(path) for path in spared] == ["ask"] * len(spared)


@pytest.mark.parametrize("mode", PermissionMode)
async def test_deny_wins_and_then_ask(root, mode):
    desk = Desk(root, mode, allow=["read(**)"], ask=["read(a/**)"], deny=["read(a/b)"])
    assert [await desk.read(path) for path in ("a/b", "a/c", "d")] == ["deny", "ask", "allow"]


async def test_an_allow_rule_is_for_reads_or_for_writes(root):
    desk = Desk(root, allow=["read(../a)", "write(../b)"])
    assert (await desk.write("../a"), await desk.read("../b")) == ("ask", "ask")


async def test_a_rule_may_reach_the_root_through_a_link(root):
    link = root.with_name("link")
    link.symlink_to(root)
    desk = Desk(root, allow=[f"write({link}/docs/**)"], deny=[f"read({link}/secrets/**)"])
    assert (await desk.read("secrets/a"), await desk.write("docs/a")) == ("deny", "allow")


@pytest.mark.parametrize("glob", ["docs/**", "docs", "~/repo/docs/**"])
async def test_a_link_in_the_workspace_extends_a_deny_and_not_an_allow(root, glob):
    desk = Desk(root, deny=[f"read({glob})"])
    assert await desk.read("../elsewhere/a") == "ask"
    (root / "docs").symlink_to("../elsewhere")
    assert await desk.read("docs/a") == "deny"
    assert await Desk(root, allow=[f"write({glob})"]).write("docs/a") == "ask"


async def test_a_path_that_a_tool_did_not_resolve_does_not_slip_past(root):
    desk = Desk(root, "bypass", deny=["read(secrets/**)"])
    assert await desk.fate(ReadPath(f"{root}/a/../secrets/b")) == "deny"
    assert await desk.fate(ReadPath(f"{root}/a/../b")) == "allow"
    assert await Desk(root).fate(ReadPath(f"{root}/a/../b")) == "ask"


async def test_without_a_workspace_a_relative_rule_allows_nothing(root):
    desk = Desk(None, allow=["read(**)", "read(a/b)", "read(~/c)"], deny=["read(*.db)"])
    paths = [root / "a/b", root.parent / "c", root / "d.db"]
    assert [await desk.fate(ReadPath(str(path))) for path in paths] == ["ask", "allow", "deny"]


async def test_no_path_makes_a_glob_backtrack(root):
    desk = Desk(root, deny=["read(" + "**/a*a*a*a*a/" * 20 + "b)"])
    assert desk.may_read(root.joinpath(*["a" * 30] * 120))


@pytest.mark.parametrize(
    "name",
    [
        *(".env", ".ENV", "app/.env.local", ".env.production.local", "prod.env", ".envrc"),
        *(".env.example.bak", "tls/a.pem", "a.KEY", "id_rsa", "id_ed25519_work", ".ssh/x"),
        *(".netrc", ".aws/credentials", ".git/config", ".git/modules/a/b/config"),
        *("token.json", "prod.tfvars.json", "site/wp-config.php", ".bundle/config"),
        f"blobs/{'a' * 64}/{'0' * 64}",
    ],
)
async def test_secrets_ask_except_in_bypass_mode(root, name):
    fates = [await Desk(root, mode, allow=["read(**)"]).read(name) for mode in PermissionMode]
    assert fates == ["ask", "ask", "ask", "allow"]
    fates = [await Desk(root, mode, allow=["write(**)"]).write(name) for mode in PermissionMode]
    assert fates == ["ask", "ask", "ask", "allow"]


@pytest.mark.parametrize("limit", ["ask", "deny"])
async def test_a_limit_on_reading_binds_writing_and_not_the_other_way(root, limit):
    desk = Desk(root, "bypass", allow=["write(a)"], **{limit: ["read(a)", "write(b)"]})
    assert (await desk.write("a/file"), await desk.read("b/file")) == (limit, "allow")


async def test_a_denial_names_its_rule(root):
    desk = Desk(root, "accept-edits", deny=["write(b)"])
    assert (await desk.decide(WritePath(f"{root}/b"))).feedback == "The rule write(b) forbids it."


async def test_a_write_rule_that_names_a_secret_opens_it_for_writing_alone(root):
    desk = Desk(root, allow=["write(.env)", "write(.runably)"])
    fates = await desk.write(".env"), await desk.read(".env"), await desk.write(".runably/a.pem")
    assert fates == ("allow", "ask", "ask")


async def test_a_write_that_would_end_the_trust_always_asks(root):
    desk = Desk(root, "bypass", settings=b"", allow=["write(.runably)"])
    for name in (".runably/settings.toml", ".runably/agents/new.md", ".mcp.json"):
        assert (await desk.write(name), await desk.read(name)) == ("ask", "allow")
    assert await desk.write(".runably/skills/new/SKILL.md") == "allow"


@pytest.mark.parametrize(
    "name",
    [".env.example", ".env.local.sample", "id_rsa.pub", ".env/lib/a.py", "env.py", "key.py"],
)
async def test_what_only_looks_like_a_secret_is_read_freely(root, name):
    assert await Desk(root).read(name) == "allow"


async def test_a_rule_that_names_a_secret_opens_it_alone(root):
    desk = Desk(root, allow=["read(.env*)"])
    fates = [await desk.read(name) for name in (".env", "a/.env.x", "a.pem")]
    assert fates == ["allow", "allow", "ask"]


@pytest.mark.parametrize(
    "name",
    [
        ".git",
        ".git/hooks/a",
        "a/.Git/config",
        ".runably/settings.toml",
        ".mcp.json",
        ".zshrc.local",
    ],
)
async def test_writing_settings_asks_in_accept_edits(root, name):
    assert await Desk(root, "accept-edits").write(name) == "ask"
    assert await Desk(root, "bypass").write(name) == "allow"


async def test_the_defaults_follow_links_at_the_root_and_ignore_folders_above_it(root):
    root = root / ".runably" / ".ssh" / "work"
    root.mkdir(parents=True)
    (root / ".env").symlink_to("local.conf")
    (root / ".runably").symlink_to("conf")
    desk = Desk(root, "accept-edits")
    assert (await desk.read(".env"), await desk.write(".runably/settings.toml")) == ("ask", "ask")
    assert (await desk.read(".gitignore"), await desk.write(".github/a")) == ("allow", "allow")


@pytest.mark.parametrize("mode", PermissionMode)
@pytest.mark.parametrize("home", ["repo/state", "state"])
async def test_the_home_folder_always_asks_but_for_reads_of_scratch_and_skills(root, mode, home):
    home = root.parent / home
    desk = Desk(root, mode, home=home, allow=["read(/)", "write(/)"])
    assert await desk.read(home / "scratch/mine/output") == "allow"
    for path in (home, home / "credentials/a", home / "scratch/other/a", home.with_name("STATE")):
        assert (await desk.read(path), await desk.write(path)) == ("ask", "ask")
    assert await desk.read(home / "skills/one/SKILL.md") == "allow"
    assert await desk.read(home / "skills/one/.env") == "ask"
    assert await desk.write(home / "skills/one/SKILL.md") == "ask"
    assert await desk.write(home / "scratch/mine/output") == "ask"


async def test_an_approved_folder_opens_only_ordinary_files(root):
    outer = root.with_name("outer")
    desk = Desk(root, home=outer / "state", ask=["read(~/outer/a)"], deny=["read(~/outer/d)"])
    names = ["plain", ".env", "a", "d", "state/runably.db", "../outer2", "../x/../y"]
    opened = [name for name in names if desk.may_read(outer / name, ReadPath(str(outer)))]
    assert opened == ["plain"]
    opened = [
        name for name in names[:5] if desk.may_read(outer / name, ReadPath(f"{outer}/{name}"))
    ]
    assert opened == ["plain", ".env", "a", "state/runably.db"]
    assert not desk.may_read(root / ".env", WritePath(f"{root}/.env"))


async def test_no_mode_opens_a_guarded_file_to_the_sandbox_but_a_rule_that_names_it_does(root):
    desk = Desk(root, "bypass", allow=["read(a.pem)"], deny=["read(b)"])
    names = ["plain", "../plain", "a.pem", "b", ".env", "../.ssh/key"]
    opened = [name for name in names if desk.may_read((root / name).resolve(), Command("make"))]
    assert opened == names[:3]


async def test_a_run_is_judged_alike_after_many_others(root):
    desk = Desk(root, deny=["read(a)"])
    first = desk.run
    for _ in range(300):
        assert desk.may_read(root / "b")
        desk.new_run()
    desk.run = first
    assert (desk.may_read(root / "a"), desk.may_read(root / "b")) == (False, True)
