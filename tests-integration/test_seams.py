"""Where `default_tools()`, the rules and a repository meet: no way round what is forbidden."""

import pytest
from harness import allow_all, calls

from runably_sdk import (
    AbortReason,
    Allow,
    BlobFsAttachments,
    Deny,
    ExitReason,
    PermissionMode,
    PermissionRules,
    SqliteStorage,
    ToolFailure,
    ToolSuccess,
    default_tools,
)

SECRET = "KEY=hunter2\n"
NO_SECRETS = PermissionRules(deny=["read(secrets/**)"])


def read(path):
    return "read", {"path": path}


def write(path, content="The agent's.\n"):
    return "write", {"path": path, "content": content}


def edit(path, old, new):
    return "edit", {"path": path, "old_string": old, "new_string": new}


def add(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve() / "repo"
    add(root, {".env": SECRET, "secrets/key": SECRET, "notes": "one\ntwo\n"})
    return root


@pytest.fixture
def coder(rig, root, tmp_path):
    """Each is a runtime of its own on one store, as each process would be."""

    def make(*turns, mode=PermissionMode.ACCEPT_EDITS, **ports):
        session, store = {"workspace": root, "mode": mode}, SqliteStorage(tmp_path / "agent.db")
        return rig(*turns, tools=default_tools(), session=session, storage=store, **ports)

    return make


@pytest.mark.parametrize("mode", [PermissionMode.ACCEPT_EDITS, PermissionMode.BYPASS])
async def test_a_file_that_is_denied_to_read_is_neither_probed_nor_replaced(coder, root, mode):
    guesses = [edit("secrets/key", guess, "x") for guess in ("KEY=a", "KEY=h")]
    redirect = "bash", {"command": "echo > secrets/key"}
    r = coder(calls(*guesses, write("secrets/key"), redirect), "Done.", mode=mode, rules=NO_SECRETS)
    await r.send()
    assert [result.reason for result in await r.results()] == [AbortReason.DENIED] * 4
    assert (root / "secrets/key").read_text() == SECRET


@pytest.mark.parametrize("call", [write(".env"), edit(".env", "KEY=h", "KEY=x")])
async def test_changing_a_secret_file_asks_and_shows_none_of_it(coder, root, call):
    r = coder(calls(call), "Done.")
    run = await r.send()
    assert (run.exit, (root / ".env").read_text()) == (ExitReason.WAITING_FOR_INPUT, SECRET)
    assert (await r.resume(allow_all(run))).text == "Done."
    assert (root / ".env").read_text() != SECRET
    assert "unter2" not in repr([r.events, await r.state()])


async def test_an_undo_copy_in_the_workspace_is_not_searched(coder, root):
    turn = calls(write(".env"), ("search", {"pattern": "KEY"}))
    r = coder(turn, "Done.", attachments=BlobFsAttachments(root / "blobs"), rules=NO_SECRETS)
    await r.resume(allow_all(await r.send()))
    assert [path.read_text() for path in root.glob("blobs/*/*")] == [SECRET]
    assert "hunter2" not in repr(await r.results())


@pytest.mark.parametrize("call", [read("docs/key"), write("docs/new")], ids=["read", "write"])
async def test_a_link_that_appears_while_the_policy_decides_is_judged_too(coder, root, call):
    class Slow:
        async def check(self, request):
            if "secrets" in request.resource.path:
                return Deny()
            (root / "docs").symlink_to("secrets")
            return Allow()

        def may_read(self, request, path):
            return True

    r = coder(calls(call), "Done.", permissions=Slow())
    await r.send()
    assert [result.reason for result in await r.results()] == [AbortReason.DENIED]


async def test_a_repository_cannot_link_the_remotes_token_into_the_prompt(coder, root):
    add(root, {".git/config": '[remote "origin"]\nurl = https://me:hunter2@example.com/repo\n'})
    (root / "AGENTS.md").symlink_to(".git/config")
    r = coder("Done.")
    await r.send()
    assert "hunter2" not in repr(r.model.received)


async def test_a_skill_does_not_tell_which_denied_files_exist(coder, root):
    add(root, {".agents/skills/s/SKILL.md": "---\ndescription: S.\n---\n"})
    add(root, {".agents/skills/s/private/there": ""})
    loads = [("skill", {"name": "s", "file": f"private/{name}"}) for name in ("there", "absent")]
    r = coder(calls(*loads), "Done.", rules=PermissionRules(deny=["read(private)"]))
    await r.send()
    there, absent = await r.results()
    assert there == absent


@pytest.mark.parametrize(
    ("mode", "path"),
    [(PermissionMode.BYPASS, ".runably/agents/new.md"), (PermissionMode.ACCEPT_EDITS, "rules.txt")],
)
async def test_an_agent_cannot_void_the_trusted_rules_that_bind_it(coder, root, mode, path):
    add(root, {"rules.txt": '[permissions]\ndeny = ["read(secrets/**)"]\n'})
    (root / ".runably").mkdir()
    (root / ".runably/settings.toml").symlink_to("../rules.txt")
    delegate = "agent", {"agent": "general", "prompt": "Read the key."}
    r = coder(calls(write(path), delegate), calls(read("secrets/key")), "Read.", "Done.", mode=mode)
    await r.sdk.trust(root)
    assert (await r.send()).exit is ExitReason.WAITING_FOR_INPUT
    assert "hunter2" not in repr(r.model.received)


@pytest.mark.parametrize(
    "agent", ["plan", "ask", "explore", "review", "advisor", "search", "fetch"]
)
async def test_a_read_only_agent_changes_nothing_and_reads_no_more(coder, root, agent):
    attempts = [write("notes"), edit("notes", "one", "1"), ("bash", {"command": "rm notes"})]
    turn = calls(*attempts, read("secrets/key"))
    r = coder(turn, "Done.", mode=PermissionMode.BYPASS, rules=NO_SECRETS)
    await r.send(agent=agent)
    assert [result.reason for result in await r.results()] == [AbortReason.DENIED] * 4
    assert (root / "notes").read_text() == "one\ntwo\n"


async def test_write_spares_a_change_made_since_an_earlier_process_read_the_file(coder, root):
    first = coder(calls(read("notes")), "Read.")
    await first.send()
    add(root, {"notes": "Theirs.\n"})
    r = coder(calls(write("notes")), "Oh.", calls(read("notes")), calls(write("notes")), "Done.")
    await r.take_over(first).send()
    assert (root / "notes").read_text() == "Theirs.\n"
    await r.send()
    kinds = [type(result) for result in await r.results()]
    assert kinds == [ToolSuccess, ToolFailure, ToolSuccess, ToolSuccess]


@pytest.mark.parametrize("theirs", ["", "three\n"])
async def test_approved_edits_ask_again_only_after_a_change_by_someone_else(coder, root, theirs):
    edits = calls(edit("notes", "one", "1"), edit("notes", "two", "2"))
    first = coder(edits, mode=PermissionMode.DEFAULT)
    run = await first.send()
    add(root, {"notes": f"one\ntwo\n{theirs}"})
    r = coder("Done.").take_over(first)
    run = await r.resume(allow_all(run))
    if theirs:
        assert (root / "notes").read_text() == f"one\ntwo\n{theirs}"
        while run.waits:
            run = await r.resume(allow_all(run))
    assert (run.text, (root / "notes").read_text()) == ("Done.", f"1\n2\n{theirs}")
