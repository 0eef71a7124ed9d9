import os
import shutil
import subprocess
from pathlib import Path

import pytest
from tooling_support import TOOLS, run_tool, wheel, workspace, write

pytestmark = pytest.mark.slow

LOCK = """\
version = 1

[[package]]
name = "app"
version = "0.1.0"
source = { editable = "packages/app" }
dependencies = [
    { name = "idna", version = "3.10", source = { registry = "https://index.example/simple" } },
]

[package.optional-dependencies]
all = [
    { name = "idna" },
]

[package.metadata]
requires-dist = [
    { name = "idna", specifier = ">=3" },
]
provides-extras = ["all"]

[package.metadata.requires-dev]
dev = [{ name = "idna" }]

[[package]]
name = "idna"
version = "3.10"
source = { registry = "https://index.example/simple" }
sdist = { url = "https://files.example/idna-3.10.tar.gz", hash = "sha256:00" }
wheels = [
    { url = "https://files.example/idna-3.10-py3-none-any.whl", hash = "sha256:11" },
]
"""

NEUTRAL = """\
version = 1

[[package]]
name = "app"
version = "0.1.0"
source = { editable = "packages/app" }
dependencies = [
    { name = "idna", version = "3.10", source = { registry = "." } },
]

[package.optional-dependencies]
all = [
    { name = "idna" },
]

[[package]]
name = "idna"
version = "3.10"
source = { registry = "." }
"""


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


def commit():
    git("add", ".")
    git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Change")


@pytest.fixture
def clone(tmp_path, monkeypatch, require):
    require(shutil.which("git"), "needs git")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for variable in git("rev-parse", "--local-env-vars").split():
        monkeypatch.delenv(variable, raising=False)
    git("init")
    write("tools/neutral_lock.py", (TOOLS / "neutral_lock.py").read_text())
    shutil.copy(TOOLS.parent / ".gitattributes", ".")


@pytest.fixture
def locked(clone, require):
    require(shutil.which("uv"), "needs uv")
    workspace()
    subprocess.run(["uv", "lock"], check=True)
    run_tool("neutral_lock.py", "--install")
    commit()


@pytest.mark.parametrize(
    "lock", [LOCK, LOCK.replace("\n", "\r\n"), NEUTRAL], ids=["fresh", "crlf", "already neutral"]
)
def test_the_filter_keeps_versions_and_drops_addresses(lock):
    assert run_tool("neutral_lock.py", stdin=lock.encode()) == (0, NEUTRAL, "")


def test_git_commits_the_neutral_form_and_leaves_the_file_alone(clone):
    write("uv.lock", LOCK)
    assert run_tool("neutral_lock.py", "--install") == (0, "", "")
    commit()
    assert git("show", "HEAD:uv.lock") == NEUTRAL
    assert Path("uv.lock").read_text() == LOCK

    Path("uv.lock").unlink()
    git("checkout", "uv.lock")
    assert Path("uv.lock").read_text() == NEUTRAL


def test_a_lock_whose_address_cannot_be_dropped_is_refused(clone):
    lock = LOCK.replace('editable = "packages/app"', 'git = "https://git.example/app"')
    status, output, errors = run_tool("neutral_lock.py", stdin=lock.encode())
    assert (status, output) == (1, "")
    assert "git.example/app" in errors

    write("uv.lock", lock)
    run_tool("neutral_lock.py", "--install")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        git("add", "uv.lock")
    assert errors in refusal.value.stderr


def test_the_check_passes_a_fresh_neutral_lock(locked):
    assert run_tool("neutral_lock.py", "--check")[:2] == (0, "uv.lock is neutral and up to date.\n")


def test_the_check_fails_on_a_committed_address(clone):
    write("uv.lock", LOCK)
    commit()
    status, _, errors = run_tool("neutral_lock.py", "--check")
    assert status == 1
    assert "holds download addresses" in errors


def test_the_check_shows_how_a_stale_lock_differs(locked):
    wheel("ports/tool", "models")
    commit()
    status, _, errors = run_tool("neutral_lock.py", "--check")
    assert status == 1
    assert '+name = "runably-tool"' in errors
    assert "out of date" in errors


def test_the_check_fails_when_uv_cannot_lock(locked):
    write("packages/ports/runably-llm/pyproject.toml", "[project")
    status, _, errors = run_tool("neutral_lock.py", "--check")
    assert status == 1
    assert errors.endswith("`uv lock` failed.\n")
