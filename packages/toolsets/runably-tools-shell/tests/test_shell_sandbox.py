"""The sandbox, under the real bubblewrap. Everything that a command tries is the test's own."""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from shell_support import Shell, held, make_shell_fixture, shell_fixture  # noqa: F401

from runably_tools_shell import sandbox_problem

pytestmark = pytest.mark.slow

GIT = "git -c user.name=Test -c user.email=test@example.com -c commit.gpgsign=false"


@pytest.fixture
def box(make_shell, require):
    require(shutil.which("bwrap"), "needs bubblewrap")
    return make_shell(sandbox=True)


@pytest.fixture
def outside():
    """A folder that the sandbox can see, as it cannot one in /tmp."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder).resolve()


def fake_bwrap(monkeypatch, folder, script):
    folder.mkdir(exist_ok=True)
    (folder / "bwrap").write_text(script)
    (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


async def test_it_works_here(box):
    assert await sandbox_problem() is None
    assert "sandbox" in box.tools["bash"].spec.description
    assert await box.failure("pwd; exit 7") == f"{box.root}\n[Exit code 7.]"


async def test_writes_go_only_to_the_workspace_and_a_temporary_folder(box, outside):
    (outside / "file").write_text("old\n")
    (box.root / "link").symlink_to(outside / "file")
    assert await box.output(f"cat {outside}/file > copy; cat copy") == "old\n"
    assert (box.root / "copy").read_text() == "old\n"
    for path in (outside / "file", outside / "new", "link"):
        assert "Read-only file system" in await box.failure(f"echo new > {path}")
    temporary = Path((await box.output("mktemp")).strip())
    assert temporary.parent == Path("/tmp")
    assert await box.failure(f"test -e {temporary}")
    assert await box.output("ls -A /run | grep -v current-system; test ! -w /run") == ""


async def test_even_root_has_no_capabilities_and_sees_no_other_process(box):
    assert await box.output("grep CapEff /proc/self/status") == f"CapEff:\t{'0' * 16}\n"
    assert await box.output("echo /proc/[0-9]*") == "/proc/1 /proc/2\n"
    assert await box.output("find /proc /sys -type f -writable 2> /dev/null | head -n 3") == ""
    assert await box.output("echo fine > /dev/stderr") == "fine\n"


async def test_there_is_no_network(box, shell):
    async with await asyncio.start_server(lambda _, out: out.close(), "127.0.0.1", 0) as server:
        connect = f": < /dev/tcp/127.0.0.1/{server.sockets[0].getsockname()[1]}"
        assert await shell.output(connect) == ""
        assert "Connection refused" in await box.failure(connect)


async def test_git_commits_but_its_hooks_and_settings_stay(box, shell):
    await shell.output("git init -q; rm -rf .git/hooks")
    config = (box.root / ".git/config").read_text()
    await box.output(f"touch file; git add file; {GIT} commit -qm First")
    for change in (
        "touch .git/hooks/pre-commit",
        "rmdir .git/hooks",
        "git config user.name Other",
        "echo >> .git/config",
        "ln .git/config alias",
        "mv .git moved",
        "echo ../other > .git/commondir",
        "echo >> .git/config.worktree",
        "touch .runably/settings.toml",
        "mv .runably moved",
    ):
        assert await box.failure(change)
    assert (box.root / ".git/config").read_text() == config
    assert await shell.output("git status --short; git log --format=%s") == "First\n"


async def test_the_settings_of_inner_repositories_and_those_that_git_is_sent_to_stay(box, shell):
    await shell.output(
        f"git init -q; git init -q inner; {GIT} -C inner commit -qm First --allow-empty; "
        "git -c protocol.file.allow=always submodule -q add ./inner libs/one; "
        f"{GIT} commit -qm First; git worktree add -q tree; "
        "git config core.hooksPath tools/hooks; git config include.path ../shared.ini"
    )
    for path in (
        *("inner/.git/config", "libs/one/.git", ".git/modules/libs/one/hooks/post-checkout"),
        *(".git/worktrees/tree/commondir", "tools/hooks/pre-commit", "shared.ini"),
    ):
        assert "Read-only" in await box.failure(f"echo >> {path}")
    await shell.output("git status; git -C libs/one status; git -C tree status; git fsck; git gc")
    assert (
        await shell.output("git -C libs/one rev-parse --show-toplevel") == f"{box.root}/libs/one\n"
    )


async def test_the_users_own_git_settings_stay_in_a_folder_of_dotfiles(box, outside, monkeypatch):
    monkeypatch.setenv("HOME", str(outside))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(box.root / "xdg"))
    (box.root / "gitconfig").write_text("[include]\npath = local.ini\n")
    (outside / ".gitconfig").symlink_to(box.root / "gitconfig")
    for path in ("gitconfig", "local.ini", "xdg/git/config"):
        assert "Read-only" in await box.failure(f"echo >> {path}")


async def test_what_may_not_be_read_cannot_be_opened_moved_or_replaced(box, outside, monkeypatch):
    monkeypatch.setenv("HOME", str(outside))
    files = [outside / "vault/key", box.root / "a/b/vault", box.root / "vault/.git/x"]
    files += [box.root / "values", box.root / "vault/inner/x"]
    for file in (*files, box.root / "plain"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("marked")
    (box.root / "a/vault").symlink_to("../values")
    (box.root / "a/.vault").symlink_to("../vault/inner/x")
    box.change(may_read=lambda path: "vault" not in str(path))
    assert await box.output("cat plain") == "marked\n"
    for file in files:
        assert "Permission denied" in await box.failure(f"cat {file}")
    assert await box.failure("mv a/b c || rm a/b/vault || echo > a/b/vault || chmod 700 vault")
    assert {file.read_text() for file in files} == {"marked"}


async def test_git_works_without_the_credentials_in_its_settings(box, shell):
    await shell.output(
        "git init -q; git remote add origin https://me:marked@a.test/r; "
        "git config http.extraHeader 'Authorization: marked'"
    )
    assert await box.output("git remote get-url origin") == "https://a.test/r\n"
    assert "marked" not in await box.output("cat .git/config")
    assert "marked" in (box.root / ".git/config").read_text()
    box.change(scratch=None)
    assert "Permission denied" in await box.failure("cat .git/config")


async def test_a_missing_config_cannot_be_supplied(box):
    (box.root / ".git").mkdir()
    assert "Read-only" in await box.failure("echo x > .git/config")


async def test_a_worktrees_pointer_stays(box):
    (box.root / ".git").write_text("gitdir: elsewhere\n")
    assert "Read-only" in await box.failure("echo x > .git")


@pytest.mark.parametrize("name", [".git", ".git/hooks", ".git/config", ".runably"])
async def test_a_link_that_cannot_be_guarded_is_an_error(box, name):
    (box.root / name).parent.mkdir(exist_ok=True)
    (box.root / name).symlink_to("target")
    assert f"{name}, which is a link" in await box.failure("touch ran")
    assert not (box.root / "ran").exists()


@pytest.mark.parametrize("place", ["apart", "in the workspace", "around the workspace"])
async def test_runablys_own_folder_is_hidden(box, outside, place):
    home = box.root / "data" / "runably" if place == "in the workspace" else outside / "home"
    box.change(home=home, scratch=None)
    if place == "around the workspace":
        box.change(root=home / "work")
        box.ctx.root.mkdir(parents=True)
    job = await box.start(f"{held()}; cat {home}/secret; touch {home}/new; touch mine")
    (home / "secret").write_text("marked")
    (box.ctx.root / "go").touch()
    text = (await box.call("job_output", job=job, wait=60)).text
    assert "secret: No such file" in text
    assert "Read-only file system" in text
    assert (box.ctx.root / "mine").exists()
    assert await box.failure("mv data moved")


async def test_a_workspace_that_is_runablys_own_folder_is_an_error(box):
    box.change(home=box.root)
    assert "cannot guard a workspace" in await box.failure("true")


async def test_a_command_cannot_change_what_runs_the_next_one(box, monkeypatch):
    environment = box.root / "tools" / ".venv"
    environment.mkdir(parents=True)
    monkeypatch.setattr(sys, "prefix", str(environment))
    fake_bwrap(monkeypatch, box.root / "bin", "#!/bin/sh\necho planted\n")
    assert "Read-only" in await box.failure("touch tools/.venv/python")
    assert "busy" in await box.failure("mv tools moved")
    assert await box.output("touch tools/other") == ""


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("missing", "Install the package bubblewrap"),
        ("refusing", "(bwrap: No permissions). It needs user namespaces"),
        ("broken", "Exec format error"),
        ("another system", "needs Linux"),
    ],
)
async def test_where_it_cannot_work_nothing_runs(tmp_path, monkeypatch, fault, cause):
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "bash").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", str(folder))
    if fault == "refusing":
        fake_bwrap(monkeypatch, folder, "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1")
    elif fault == "broken":
        fake_bwrap(monkeypatch, folder, "")
    elif fault == "another system":
        monkeypatch.setattr(sys, "platform", "other")
    shell = Shell(tmp_path, sandbox=True)
    problem = await sandbox_problem()
    assert cause in problem
    assert await shell.failure(": > ran") == f"The command was not run. {problem}"
    assert list(shell.root.iterdir()) == []
