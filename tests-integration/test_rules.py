"""Rules and trust, with the real tools on a real folder."""

import pytest
from harness import Probe, allow_all, calls

from runably_sdk import (
    Answer,
    Command,
    ErrorKind,
    PermissionMode,
    PermissionRules,
    Remember,
    TrustState,
    file_tools,
)


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve() / "repo"
    for name in ("src/app.py", "secrets/token", ".env", ".env.example", "state/credentials/a"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"needle in {name}\n")
    return root


@pytest.fixture
def shell():
    return Probe("shell", resource=lambda arguments: Command(arguments["command"]))


@pytest.fixture
def ruled(rig, root, shell):
    def make(*wanted, mode="default", **rules):
        return rig(
            *map(calls, wanted),
            "Done.",
            tools=[*file_tools(), shell],
            session={"workspace": root, "mode": mode},
            home=root / "state",
            rules=PermissionRules(**rules),
        )

    return make


@pytest.mark.parametrize("mode", PermissionMode)
async def test_a_denied_file_is_not_read_by_any_spelling(ruled, root, mode):
    (root / "src/link").symlink_to("../secrets/token")
    paths = ["secrets/token", "src/../secrets/token", "src/link", f"{root}/Secrets/token"]
    r = ruled(*(("read", {"path": path}) for path in paths), mode=mode, deny=["read(secrets/**)"])
    assert (await r.send()).text == "Done."
    told = [result.text.endswith("read(secrets/**) forbids it.") for result in await r.results()]
    assert told == [True] * len(paths)


async def test_a_search_leaves_out_what_read_would_not_open_freely(ruled):
    r = ruled(("search", {"pattern": "needle"}), deny=["read(secrets/**)"])
    await r.send()
    [result] = await r.results()
    found = {line.partition("needle in ")[2] for line in result.text.splitlines()}
    assert found - {""} == {"src/app.py", ".env.example"}


async def test_a_secret_is_read_once_a_person_allows_it(ruled):
    r = ruled(("read", {"path": ".env"}))
    paused = await r.send()
    assert "secrets" in paused.waits[0].request.reason
    await r.resume(allow_all(paused))
    assert "needle in .env" in (await r.results())[0].text


@pytest.mark.parametrize("path", [".git/hooks/pre-commit", ".mcp.json", "state/settings.toml"])
async def test_accept_edits_stops_at_settings(ruled, root, path):
    writes = (("write", {"path": name, "content": "x"}) for name in ("a.txt", path))
    [wait] = (await ruled(*writes, mode="accept-edits").send()).waits
    assert wait.arguments["path"] == path
    assert ((root / "a.txt").exists(), (root / path).exists()) == (True, False)


async def test_neither_a_rule_nor_an_answer_stretches_over_another_command(ruled, shell):
    commands = ["git status -s", "make", "make", "git status; env rm x", "git status; make clean"]
    r = ruled(
        *(("shell", {"command": command}) for command in commands),
        allow=["command(git status)"],
        deny=["command(rm)"],
    )
    [wait] = (await r.send()).waits
    [wait] = (await r.resume([Answer.allow(wait.id, remember=Remember.SESSION)])).waits
    assert [arguments["command"] for arguments in shell.invocations] == commands[:3]
    assert wait.arguments["command"] == commands[4]


def save_settings(root, text):
    (root / ".runably").mkdir(exist_ok=True)
    (root / ".runably/settings.toml").write_text(text)


@pytest.mark.parametrize("then", ["nothing", "edit", "distrust"])
async def test_a_repositorys_rules_count_while_it_is_trusted_and_unchanged(ruled, root, then):
    save_settings(root, '[permissions]\nallow = ["command(make)"]')
    r = ruled(*[("shell", {"command": "make"})] * 2)
    paused = await r.send()
    assert len(paused.waits) == 1
    assert await r.sdk.trust(root) == [".runably/settings.toml"]
    if then == "edit":
        save_settings(root, '[permissions]\nallow = ["command(*)"]')
    elif then == "distrust":
        await r.sdk.distrust(root)
    trusted = (await r.sdk.trust_status(root)).state is TrustState.TRUSTED
    asks_again = bool((await r.resume(allow_all(paused))).waits)
    assert (trusted, asks_again) == (then == "nothing", then != "nothing")


async def test_broken_settings_end_the_run_before_anything_runs(ruled, root, shell):
    save_settings(root, '[permissions]\ndeny = ["rm"]')
    r = ruled(("shell", {"command": "rm x"}), mode="bypass")
    await r.sdk.trust(root)
    error = (await r.send()).error
    assert (error.kind, shell.invocations) == (ErrorKind.REJECTED, [])
    assert ".runably/settings.toml is broken. The rule 'rm'" in error.message
