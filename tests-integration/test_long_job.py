"""A coding agent's long job in a real repository, through the SDK alone.

Run as a script, this file is the process that starts the job and is killed.
"""

import asyncio
import random
import signal
import subprocess
import sys
from contextlib import aclosing
from pathlib import Path

import pytest
from harness import calls, until

from runably_sdk import (
    AbortReason,
    AllowAll,
    Answer,
    BlobFsAttachments,
    BusyError,
    CompactionConfig,
    CompactionEnded,
    ExitReason,
    ImagePart,
    InvalidInputError,
    LoopConfig,
    MockLlmClient,
    PermissionMode,
    PermissionRules,
    Remember,
    RunablySDK,
    SqliteStorage,
    TextPart,
    ToolSuccess,
    Turn,
    WritePath,
    default_tools,
)

pytestmark = pytest.mark.slow

TURNS, STEERED_AT, KILLED_AT = 300, 100, 200
TASK, STEER = "Count up in every file.", "Leave the changelog alone."
FILES = {
    ".gitignore": b"*.log\n",
    "src/plain.py": b"count = 0\n" + b"# A line that makes this file worth dropping.\n" * 60,
    "src/windows.py": b"\xef\xbb\xbfcount = 0\r\nmixed = 1\n\tno_final_newline = 2",
    "src/latin.py": b"# caf\xe9\ncount = 0\n",
    "run.sh": b"#!/bin/sh\ncount = 0\n",
}
COUNTERS = ["src/plain.py", "src/windows.py", "src/latin.py", "link.sh"]


def call_at(step):
    """Ten steps are a round, in which one counter goes up."""
    if step == STEERED_AT:
        return "bash", {"command": "echo >../waiting; until [ -e ../steered ]; do sleep 0.1; done"}
    if step == KILLED_AT:
        return "bash", {"command": "echo once >> ../effects; sleep 600"}
    lap, place = divmod(step, 10)
    count, which = divmod(lap, len(COUNTERS))
    counter = COUNTERS[which]
    change = {"old_string": f"count = {count}\n", "new_string": f"count = {count + 1}\n"}
    return [
        ("list", {"glob": "*.py"}),
        ("search", {"pattern": "count"}),
        ("read", {"path": counter}),
        ("edit", {"path": counter, **change}),
        ("write", {"path": f"notes/{lap}/done.md", "content": f"Round {lap}.\n"}),
        ("read", {"path": ".gitignore"}),
        ("write", {"path": ".gitignore", "content": f"*.log\n*.{lap}\n"}),
        ("bash", {"command": "git status --short"}) if lap % 5 == 0 else ("list", {}),
        ("read", {"path": "src/plain.py"}),
        ("search", {"pattern": "Round", "path": "notes"}),
    ][place]


def play(request):
    """It keeps no state, so the job goes on only if each request holds the latest turn."""
    if "Write one summary" in request.messages[-1].text:
        return "The counters are going up."
    done = [each.text for each in request.messages if each.text.startswith("Step ")]
    step = int(done[-1].split()[1]) + 1 if done else 1
    if step == TURNS:
        return "All done."
    return Turn().text(f"Step {step} " + "and so on " * 30).tool_call(*call_at(step))


def runtime(folder, model, store=None):
    return (
        RunablySDK.builder()
        .with_model(model)
        .with_toolsets(default_tools())
        .with_storage(store or SqliteStorage(folder / "agent.db"))
        .with_attachments(BlobFsAttachments(folder / "blobs"))
        .with_compaction(CompactionConfig(context_limit=12_000))
        .with_config(LoopConfig(max_turns=TURNS))
        .build()
    )


async def start_the_job(folder):
    async with runtime(folder, MockLlmClient(default=play)) as sdk:
        session = await sdk.create_session(folder / "repo", mode=PermissionMode.BYPASS)
        await sdk.send(session, TASK, conversation="job")


def git(repo, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=repo, text=True)


def tree(repo):
    return {
        path: (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in repo.rglob("*")
        if ".git" not in path.parts
    }


def blobs(folder):
    return [path.read_bytes() for path in folder.glob("blobs/*/*")]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    repo = tmp_path.resolve() / "repo"
    (repo / "src").mkdir(parents=True)
    for name, content in FILES.items():
        (repo / name).write_bytes(content)
    (repo / "run.sh").chmod(0o755)
    (repo / "link.sh").symlink_to("run.sh")
    for command in ("init -q", "add .", "commit -qm Start"):
        git(repo, *command.split())
    return repo.parent


async def steer_and_kill(sdk, folder):
    async def reach(name):
        async with asyncio.timeout(120):
            while not ((folder / name).exists() and (folder / name).read_text()):
                assert job.returncode is None
                await asyncio.sleep(0.05)

    job = await asyncio.create_subprocess_exec(sys.executable, __file__, folder)
    try:
        await reach("waiting")
        await sdk.steer("job", STEER)
        (folder / "steered").touch()
        await reach("effects")
    finally:
        if job.returncode is None:
            job.kill()
        await job.wait()
    assert job.returncode == -signal.SIGKILL


async def test_300_turns_survive_compaction_a_steer_and_a_kill_and_are_undone(folder):
    repo, model, events = folder / "repo", MockLlmClient(default=play), []
    original, store = tree(repo), SqliteStorage(folder / "agent.db")
    async with runtime(folder, model, store) as sdk:
        sdk.subscribe(events.append)
        await steer_and_kill(sdk, folder)
        assert [each.id for each in await sdk.unfinished()] == ["job"]
        assert (await sdk.resume("job")).text == "All done."

        messages = (await sdk.state("job")).messages
        said = [each.text.removesuffix("and so on " * 30) for each in messages]
        steps = [f"Step {step} " for step in range(1, TURNS)]
        assert said == [TASK, *steps[:STEERED_AT], STEER, *steps[STEERED_AT:], "All done."]
        results = [call.result for message in messages for call in message.calls]
        assert results.pop(KILLED_AT - 1).reason is AbortReason.OUTCOME_UNKNOWN
        assert [each for each in results if not isinstance(each, ToolSuccess)] == []
        assert (folder / "effects").read_text() == "once\n"

        compactions = [each.error for each in events if isinstance(each, CompactionEnded)]
        assert len(compactions) >= 3
        assert not any(compactions)
        first, last = model.received[0].messages, model.received[-1].messages
        assert len(first) < KILLED_AT / 2
        for history in (first, last):
            assert [each.text for each in history[:2]] == [TASK, STEER]
            assert sum("counters are going up" in each.text for each in history) == 1

        assert (repo / "src/windows.py").read_bytes() == FILES["src/windows.py"].replace(b"0", b"8")
        assert (repo / "run.sh").read_bytes() == FILES["run.sh"].replace(b"0", b"7")
        assert set(FILES.values()) <= set(blobs(folder))
        undone = await sdk.undo("job", to=messages[0].id, force=True)
        assert (len(undone.restored), len(undone.removed)) == (len(FILES), TURNS / 10)
        assert tree(repo) == original
        assert git(repo, "status", "--porcelain", "--ignored") == ""

        assert await store.list_records("journal-bookmarks")
        await sdk.delete_conversation("job")
        assert (blobs(folder), list(await store.list_records("journal-bookmarks"))) == ([], [])


async def test_a_large_image_lives_in_the_blob_folder_until_its_conversations_go(folder):
    image = ImagePart("image/png", b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(500_000))
    prompt = (TextPart("What is this?"), image)
    async with runtime(folder, MockLlmClient(default="Noise.")) as sdk:
        await sdk.send(await sdk.create_session(), prompt, conversation="chat")
    assert blobs(folder) == [image.data]
    assert sum(path.stat().st_size for path in folder.glob("agent.db*")) < len(image.data)

    model = MockLlmClient(default="Still noise.")
    async with runtime(folder, model) as sdk:
        assert (await sdk.state("chat")).messages[0].parts == prompt
        async with aclosing(sdk.watch("chat")) as watching:
            assert (await anext(watching)).messages[0].parts == prompt
        fork = await sdk.fork("chat")
        await sdk.delete_conversation("chat")
        assert blobs(folder) == [image.data]
        await sdk.send(fork.session, "And now?", conversation=fork.id)
        assert model.received[0].messages[0].parts == prompt
        await sdk.delete_session(fork.session)
    assert blobs(folder) == []


async def test_undo_is_refused_while_a_subagent_runs(folder):
    working, go_on = asyncio.Event(), asyncio.Event()
    model = MockLlmClient.from_turns(
        calls(("agent", {"agent": "worker", "prompt": "Add a file."})),
        calls(("write", {"path": "new.txt", "content": "New."})),
        Turn().wait(working.set).wait(go_on).text("Added."),
        "Done.",
    )
    async with runtime(folder, model) as sdk, runtime(folder, model) as other:
        session = await sdk.create_session(folder / "repo", mode=PermissionMode.ACCEPT_EDITS)
        run = asyncio.create_task(sdk.send(session, "Delegate.", conversation="parent"))
        await until(working.is_set)
        start = (await sdk.state("parent")).messages[0].id
        for each in (sdk, other):
            with pytest.raises(BusyError):
                await each.undo("parent", to=start)
        go_on.set()
        await run
        assert (await other.undo("parent", to=start)).removed == (str(folder / "repo/new.txt"),)


async def test_problems_names_what_is_skipped_and_a_repositorys_agents_once_trusted(folder):
    repo = folder / "repo"
    skill, agent = ".agents/skills/broken", ".runably/agents/odd.md"
    async with runtime(folder, MockLlmClient()) as sdk:
        assert await sdk.problems(repo) == []
        for name, text in {f"{skill}/SKILL.md": "Bare.", agent: "---\nmood: odd\n---\n"}.items():
            (repo / name).parent.mkdir(parents=True)
            (repo / name).write_text(text)
        [of_skill] = await sdk.problems(repo)
        assert f"{skill}: it needs front matter" in of_skill
        await sdk.trust(repo)
        of_agent, _ = await sdk.problems(repo)
        assert f"{agent}: 'mood' is no setting" in of_agent


@pytest.mark.parametrize("remember", Remember)
async def test_a_remembered_approval_is_listed_and_can_be_revoked(folder, remember):
    turns = [calls(("write", {"path": "new.txt", "content": "New."})), "Done."]
    async with runtime(folder, MockLlmClient.from_turns(*turns, by_history=True)) as sdk:
        session = await sdk.create_session(folder / "repo")
        owner = session.id if remember is Remember.SESSION else session.workspace
        run = await sdk.send(session, "Go.")
        await sdk.resume(run.conversation, [Answer.allow(run.waits[0].id, remember=remember)])
        [grant] = await sdk.list_grants(owner)
        assert grant == WritePath(str(folder / "repo/new.txt"))
        assert (await sdk.send(session, "Again.")).exit is ExitReason.COMPLETED
        await sdk.revoke_grant(owner, grant)
        assert await sdk.list_grants(owner) == []
        assert (await sdk.send(session, "Once more.")).exit is ExitReason.WAITING_FOR_INPUT


def test_rules_and_a_permission_port_refuse_each_other():
    rules, port = PermissionRules(deny=["command(rm)"]), AllowAll()
    with pytest.raises(InvalidInputError, match="one or the other"):
        RunablySDK.builder().with_rules(rules).with_permissions(port)
    with pytest.raises(InvalidInputError, match="one or the other"):
        RunablySDK.builder().with_permissions(port).with_rules(rules)


if __name__ == "__main__":
    asyncio.run(start_the_job(Path(sys.argv[1])))
