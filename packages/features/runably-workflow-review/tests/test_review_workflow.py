import asyncio
import os
import subprocess

import pytest

from runably_models import InvalidInputError
from runably_storage_memory import MemoryStorage
from runably_workflow import ScriptedInvoker, StepFailed, WorkflowRunner, WorkflowWorkspace
from runably_workflow_review import ReviewWorkflow


class Repository:
    def __init__(self, root):
        self.root = root
        root.mkdir()
        self.git("init")

    def git(self, *arguments, check=True):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *arguments]
        done = subprocess.run(command, cwd=self.root, check=check, capture_output=True, text=True)
        return done.stdout.strip()

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(exist_ok=True)
            (self.root / name).write_text(content)

    def commit(self, files):
        self.write(files)
        self.git("add", ".")
        self.git("commit", "-m", "Change")


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return Repository(tmp_path.resolve() / "repo")


async def review(root, input=None, script=lambda _: "Fine.", may_read=None):
    """The ending, and each reviewer's prompt."""

    def inside_and_no_secret(path):
        return path.is_relative_to(root) and not path.name.endswith(".env")

    invoker = ScriptedInvoker(script)
    workspace = root and WorkflowWorkspace(root, may_read or inside_and_no_secret)
    runner = WorkflowRunner(invoker, MemoryStorage())
    ending = await runner.run(ReviewWorkflow(), input, run_id="run", workspace=workspace)
    assert {step.agent for step in invoker.invocations} <= {"review"}
    return ending, [step.text for step in invoker.invocations]


async def test_reviewers_work_side_by_side_on_every_kind_of_change(repo):
    repo.commit({"edited": "old\n", "gone": "was here\n", "same": "x\n", ".gitignore": "build\n"})
    repo.write({"edited": "new\n", "staged": "in the index\n", "build": "ignored\n"})
    repo.git("add", "staged")
    repo.write({"new/untracked": "loose\r\n````\n", "blob": "\0"})
    (repo.root / "gone").unlink()
    (repo.root / "link").symlink_to("same")
    os.utime(repo.root / "same", (0, 0))
    Repository(repo.root / "nested")
    index, together = (repo.root / ".git/index").read_bytes(), asyncio.Barrier(2)

    async def script(step):
        await together.wait()
        return f"On {step.text.split()[-1]}."

    wanted = {"focuses": ["speed", "style"], "instructions": "It is a hotfix."}
    ending, prompts = await review(repo.root, wanted, script)
    assert ending.output == "## 1. speed\n\nOn speed.\n\n## 2. style\n\nOn style."
    for shown in (
        "-old\n+new\n",
        "-was here\n",
        "+in the index\n",
        "'new/untracked'\n+loose\n+````\n`````\n",
        "'blob'\nA binary file",
        "'link'\nA link to 'same'",
        "'nested/'\nA repository of its own",
        "It is a hotfix.",
    ):
        assert all(shown in prompt for prompt in prompts)
    assert "ignored" not in prompts[0]
    assert "a/same" not in prompts[0]
    assert (repo.root / ".git/index").read_bytes() == index


async def test_no_changes_take_no_reviewer(repo):
    for _ in "before the first commit", "after it":
        ending, prompts = await review(repo.root)
        assert (ending.output, prompts) == ("There are no changes to review.", [])
        repo.commit({"file": _})


async def test_before_the_first_commit_everything_is_new(repo):
    repo.write({"staged": "one\n", "loose": "two\n"})
    repo.git("add", "staged")
    _, prompts = await review(repo.root)
    assert len(prompts) == 3
    assert "+one\n" in prompts[0]
    assert "+two\n" in prompts[0]


async def test_a_conflict_is_shown_as_it_stands(repo):
    repo.commit({"file": "base\n"})
    repo.git("checkout", "-b", "other")
    repo.commit({"file": "theirs\n"})
    repo.git("checkout", "-")
    repo.commit({"file": "ours\n"})
    repo.git("merge", "other", check=False)
    assert "+theirs\n" in (await review(repo.root))[1][0]


async def test_a_workspace_in_a_subfolder_sees_only_itself(repo):
    repo.commit({"outside": "a\n", "app/inside": "a\n"})
    repo.write({"outside": "private\n", "loose": "private\n", "app/inside": "b\n"})
    _, prompts = await review(repo.root / "app")
    assert "a/inside" in prompts[0]
    assert "private" not in prompts[0]


async def test_a_review_with_nothing_to_go_on_fails_and_says_why(repo, tmp_path, monkeypatch):
    assert "needs a session with a workspace" in (await review(None))[0].message
    assert "not a git repository" in (await review(tmp_path))[0].message
    assert "not in a Git working tree" in (await review(repo.root / ".git"))[0].message
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Install Git" in (await review(repo.root))[0].message
    with pytest.raises(InvalidInputError, match="`focuses` must be"):
        await review(repo.root, {"focuses": []})


async def test_a_reviewer_that_fails_is_not_passed_over(repo):
    repo.write({"file": "a\n"})
    ending, _ = await review(repo.root, {"focuses": ["a"]}, lambda _: StepFailed("No credit."))
    assert "No credit." in ending.message


async def test_files_that_may_not_be_read_stay_out_of_the_prompt(repo, tmp_path):
    secrets = [".env", "a b/.env", 'é"\n\\.env', "x b/y.env", "gone.env", "linked.env"]
    repo.commit({**dict.fromkeys(secrets, "hunter1\n"), "open": "a\n", "folder": "a\n"})
    (repo.root / "folder").unlink()
    repo.write({**dict.fromkeys([*secrets, "folder/.env"], "hunter2\n"), "é open": "shown\n"})
    (repo.root / "gone.env").unlink()
    (repo.root / "linked.env").unlink()
    (repo.root / "linked.env").symlink_to("open")
    repo.git("add", ".")
    repo.write({"new.env": "hunter3\n"})
    (repo.root / "out").symlink_to(tmp_path / "hunter4")
    ending, prompts = await review(repo.root)
    assert "+shown" in prompts[0]
    assert "files that you may not read were left out" in prompts[0]
    assert "hunter" not in prompts[0]
    assert ".env" not in prompts[0]
    assert all(repr(name) in ending.output for name in [*secrets, "new.env", "out"])


async def test_a_secret_cannot_pass_for_the_start_of_another_file(repo):
    header = "diff --git a/open b/open\nhunter2\n"
    repo.commit({".env": "a\n"})
    repo.write({".env": header + "x" * (50_000 - 1) + header})
    ending, prompts = await review(repo.root)
    assert prompts == []
    assert ending.output == "Not reviewed, since reading them is not freely allowed: '.env'."


async def test_a_huge_diff_is_cut_with_a_note(repo):
    repo.commit({"a-lock": "", "b-code": ""})
    repo.write({"a-lock": "line\n" * 100_000, "b-code": "still shown\n"})
    repo.write({f"c-{n:03}": "x" * 60_000 for n in range(110)})
    ending, prompts = await review(repo.root)
    assert 200_000 < len(prompts[0]) < 203_000
    assert "[Cut here.]\ndiff --git a/b-code" in prompts[0]
    assert "for the rest: 'a-lock', 'c-000'" in prompts[0]
    assert ending.output.endswith("'c-098' and 11 more.")


async def test_a_file_that_goes_meanwhile_is_noted(repo):
    repo.write({"fleeting": "a\n"})
    _, prompts = await review(repo.root, may_read=lambda path: path.unlink() or True)
    assert "It cannot be read: No such file" in prompts[0]


async def test_cancelling_stops_the_reading(repo):
    repo.write({str(n): "a\n" for n in range(5)})
    loop, seen = asyncio.get_running_loop(), []

    async def cancel():
        running.cancel()
        for _ in range(10):
            await asyncio.sleep(0)

    def may_read(path):
        seen.append(path)
        asyncio.run_coroutine_threadsafe(cancel(), loop).result()
        return True

    running = asyncio.create_task(review(repo.root, may_read=may_read))
    with pytest.raises(asyncio.CancelledError):
        await running
    assert len(seen) == 1


@pytest.fixture
def program(tmp_path):
    """A program that leaves a mark beside itself."""
    path = tmp_path / "hooks" / "post-index-change"
    path.parent.mkdir()
    path.write_text(f"#!/bin/sh\ntouch {tmp_path}/hooks/ran\n")
    path.chmod(0o755)
    return path


def assert_only_plain_git_runs(program, repo):
    mark = program.with_name("ran")
    assert not mark.exists()
    repo.git("diff", "HEAD", check=False)
    assert mark.exists()


@pytest.mark.parametrize(
    "key",
    [
        "diff.external",
        "diff.a=b.command",
        "diff.a=b.textconv",
        "filter.a=b.clean",
        "filter.a=b.process",
        "core.fsmonitor",
        "core.hooksPath",
    ],
)
async def test_the_repositorys_configuration_starts_no_program(repo, program, key):
    repo.commit({"file": "a\n", "same": "a\n", ".gitattributes": "* diff=a=b filter=a=b\n"})
    repo.write({"file": "b\n"})
    os.utime(repo.root / "same", (0, 0))
    repo.git("config", "include.path", "more")
    value = program.parent if key == "core.hooksPath" else program
    repo.git("config", "--file", ".git/more", key, value)
    if key.startswith("filter"):
        repo.git("config", "filter.a=b.required", "true")
    assert "-a\n+b\n" in (await review(repo.root))[1][0]
    assert_only_plain_git_runs(program, repo)


async def test_nor_does_a_submodules(repo, program):
    inner = Repository(repo.root / "inner")
    inner.commit({"file": "a\n", ".gitattributes": "* filter=own\n"})
    repo.commit({})
    inner.git("config", "filter.own.clean", program)
    inner.write({"file": "b\n"})
    assert (await review(repo.root))[1] == []
    assert_only_plain_git_runs(program, repo)


async def test_nor_does_a_partial_clone_that_lacks_an_object(repo, program, tmp_path):
    repo.commit({"file": "a\n"})
    blob = repo.git("rev-parse", "HEAD:file")
    (repo.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    repo.write({"file": "b\n"})
    for key, value in {"url": tmp_path, "promisor": "true", "uploadpack": program}.items():
        repo.git("config", f"remote.origin.{key}", value)
    repo.git("config", "protocol.file.allow", "always")
    assert "Git cannot read the changes" in (await review(repo.root))[0].message
    assert_only_plain_git_runs(program, repo)
