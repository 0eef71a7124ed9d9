"""Undo through the SDK, on real files, and the core tools where they meet the runtime."""

import asyncio
import signal
import subprocess
import sys

import pytest
from harness import Probe, allow_all, calls, forever, until

from runably_sdk import (
    AgentDefinition,
    AgentTool,
    Answer,
    AskUserTool,
    BusyError,
    CaptureSnapshot,
    MemoryStorage,
    MockLlmClient,
    NoSnapshots,
    NotFoundError,
    PermissionMode,
    Question,
    SqliteStorage,
    UndoConflictError,
    UndoResult,
    UndoUnsafeError,
    WriteTool,
    file_tools,
    shell_tools,
)

ORIGINAL = {"a.txt": b"\xef\xbb\xbfone\r\ntwo\r\ncaf\xe9", "run.sh": b"exit 0\n"}


def write(path, content):
    return "write", {"path": path, "content": content}


def edit(path, old, new):
    return "edit", {"path": path, "old_string": old, "new_string": new}


def tree(root):
    return {
        str(path.relative_to(root)): path.read_bytes() if path.is_file() else None
        for path in root.rglob("*")
    }


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve() / "work"
    root.mkdir()
    for name, content in ORIGINAL.items():
        (root / name).write_bytes(content)
    return root


@pytest.fixture
def coder(rig, root):
    def make(*turns, tools=(), mode=PermissionMode.BYPASS, **options):
        session = {"workspace": root, "mode": mode}
        return rig(*turns, tools=[*file_tools(), *tools], session=session, **options)

    return make


async def undo(r, prompt="Go."):
    """Back to when the user said this."""
    [message] = [each for each in (await r.state()).messages if each.text == prompt]
    return await r.sdk.undo(r.conversation, to=message.id)


async def test_every_byte_is_restored_and_the_history_stays(coder, root):
    (root / "run.sh").chmod(0o755)
    first = calls(edit("a.txt", "one\n", "1\n"), write("new/b.txt", "b"), edit("run.sh", "0", "1"))
    r = coder(first, calls(edit("a.txt", "two", "2")), "Done.")
    await r.send()
    history = (await r.state()).messages
    result = await undo(r)
    assert tree(root) == ORIGINAL
    assert (root / "run.sh").stat().st_mode & 0o777 == 0o755
    assert result == UndoResult(
        restored=(str(root / "a.txt"), str(root / "run.sh")), removed=(str(root / "new/b.txt"),)
    )
    assert (await r.state()).messages[: len(history)] == history


async def test_it_goes_back_a_step_at_a_time_and_the_model_is_told(coder, root):
    def mentions(request):
        return str(sum("run.sh" in message.text for message in request.messages))

    look = calls(("read", {"path": "run.sh"}))
    r = coder(*(turn for n in "123" for turn in (look, calls(write("run.sh", n)), mentions)))
    await r.send("First.")
    assert (await r.send("Second.")).text == "0"
    await undo(r, "Second.")
    assert (root / "run.sh").read_text() == "1"
    assert await undo(r, "Second.") == UndoResult()
    assert (await r.send("Third.")).text == "1"
    await undo(r, "First.")
    assert tree(root) == ORIGINAL


async def test_a_later_change_by_someone_else_stops_it(coder, root):
    r = coder(calls(edit("a.txt", "one", "1"), edit("run.sh", "0", "2")), "Done.")
    await r.send()
    (root / "run.sh").write_text("theirs")
    with pytest.raises(UndoConflictError, match=r"run\.sh"):
        await undo(r)
    assert tree(root) == {"a.txt": ORIGINAL["a.txt"].replace(b"one", b"1"), "run.sh": b"theirs"}


async def test_subagents_that_took_turns_at_one_file_are_undone(coder, root):
    def reply(request):
        name = request.messages[0].text
        turn = sum(bool(message.finish) for message in request.messages)
        if name == "Go.":
            both = [("agent", {"agent": "helper", "prompt": each}) for each in "xy"]
            return "Done." if turn else calls(*both)
        return "Done." if turn == 3 else calls("take_turn", edit("run.sh", "\n", f"{name}\n"))

    barrier = asyncio.Barrier(2)

    async def take_turn(arguments, ctx):
        await barrier.wait()

    tools = [AgentTool(), Probe("take_turn", take_turn)]
    helper = AgentDefinition("helper", description="Helps.")
    r = coder(model=MockLlmClient(default=reply), tools=tools, agents=[helper])
    await r.send()
    assert sorted((root / "run.sh").read_text().removeprefix("exit 0")) == list("\nxxxyyy")
    await undo(r)
    assert tree(root) == ORIGINAL


async def test_a_custom_tool_is_covered_by_a_capture(coder, root):
    class Remove(Probe):
        def on_early_param(self, name, value):
            return CaptureSnapshot(value)

    remove = Remove("remove", lambda arguments, ctx: (ctx.root / arguments["path"]).unlink())
    r = coder(calls(("remove", {"path": "a.txt"})), "Done.", tools=[remove])
    await r.send()
    assert not (root / "a.txt").exists()
    await undo(r)
    assert tree(root) == ORIGINAL


async def test_an_approved_change_is_undone_by_another_runtime(coder, root, tmp_path):
    options = {"storage": SqliteStorage(tmp_path / "agent.db"), "mode": PermissionMode.DEFAULT}
    r = coder(calls(edit("a.txt", "one", "1")), "Done.", **options)
    await r.resume(allow_all(await r.send()))
    result = await undo(coder(storage=SqliteStorage(tmp_path / "agent.db")).take_over(r))
    assert (result.restored, tree(root)) == ((str(root / "a.txt"),), ORIGINAL)


async def test_it_is_refused_during_a_run_and_for_an_unknown_message(coder, root):
    hang = Probe("hang", forever)
    r = coder(calls(edit("a.txt", "one", "1"), "hang"), tools=[hang])
    run = r.start()
    await until(lambda: hang.invocations)
    with pytest.raises(BusyError):
        await undo(r)
    await r.sdk.interrupt(r.conversation)
    await run
    with pytest.raises(NotFoundError):
        await r.sdk.undo(r.conversation, to="msg_unknown")
    assert tree(root) != ORIGINAL


async def test_deleting_a_conversation_drops_its_records(coder):
    store = MemoryStorage()
    r = coder(calls(edit("a.txt", "one", "1")), "Done.", storage=store)
    await r.send()
    assert await store.list_records(f"snapshots/{r.conversation}")
    await r.sdk.delete_conversation(r.conversation)
    assert not await store.list_records(f"snapshots/{r.conversation}")


KILLED_AT_A_RENAME = """
import asyncio, os, signal, sys
from runably_sdk import MockLlmClient, PermissionMode, RunablySDK, SqliteStorage, Turn, file_tools

database, root, renames = sys.argv[1:]
rename, allowed = os.replace, iter(range(int(renames)))

def replace(*paths):
    if next(allowed, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    rename(*paths)

async def main():
    turn = Turn()
    for path, old in [("a.txt", "one"), ("new/b.txt", ""), ("a.txt", "two"), ("run.sh", "0")]:
        texts = {"old_string": old, "new_string": "x"} if old else {"content": "x"}
        turn = turn.tool_call("edit" if old else "write", {"path": path, **texts})
    builder = RunablySDK.builder().with_model(MockLlmClient.from_turns(turn, "Done."))
    sdk = builder.with_toolsets(file_tools()).with_storage(SqliteStorage(database)).build()
    session = await sdk.create_session(root, mode=PermissionMode.BYPASS)
    os.replace = replace
    await sdk.send(session, "Go.", conversation="killed")
    await sdk.undo("killed", to=(await sdk.state("killed")).messages[0].id)

asyncio.run(main())
"""


@pytest.mark.parametrize("renames", range(6))
async def test_a_kill_during_any_write_or_the_undo_loses_nothing(coder, root, tmp_path, renames):
    database = tmp_path / "agent.db"
    command = [sys.executable, "-c", KILLED_AT_A_RENAME, database, root, str(renames)]
    assert await asyncio.to_thread(subprocess.call, command) == -signal.SIGKILL
    assert tree(root) != ORIGINAL
    r = coder(storage=SqliteStorage(database))
    r.conversation = "killed"
    await undo(r)
    assert tree(root) == ORIGINAL


READS_THE_RECORDS = """
import asyncio, sys
from runably_sdk import SqliteStorage

print(*(record.key for record in asyncio.run(SqliteStorage(sys.argv[1]).list_records("test"))))
"""


async def test_a_store_inside_the_workspace_loses_no_write(coder, root):
    async def keys_seen_by_another_process():
        command = [sys.executable, "-c", READS_THE_RECORDS, root / "agent.db"]
        return (await asyncio.to_thread(subprocess.check_output, command, text=True)).split()

    store = SqliteStorage(root / "agent.db")
    names = ["agent.db", "agent.db-wal", "agent.db-shm"]
    touches = [call for name in names for call in (("read", {"path": name}), write(name, ""))]
    r = coder(calls(("search", {"pattern": "one"}), *touches), "Done.", storage=store)
    await r.send()
    for key in "12":
        await store.put_record("test", key, b"", expected=0)
        assert key in await keys_seen_by_another_process()


ASKING = calls(("ask_user", {"question": "Which?", "options": ["a", "b"]}))


async def test_a_question_with_nobody_there_is_a_durable_wait(rig):
    store = MemoryStorage()
    asker = rig(ASKING, tools=[AskUserTool()], storage=store)
    [wait] = (await asker.send()).waits
    assert wait.request == Question("Which?", ("a", "b"))
    r = rig("Done.", tools=[AskUserTool()], storage=store).take_over(asker)
    await r.resume([Answer.reply(wait.id, "b")])
    assert [result.text for result in await r.results()] == ["b"]


async def test_a_question_goes_to_the_person_who_is_there(rig):
    class Person:
        async def ask(self, call, question):
            return question.options[0]

    r = rig(ASKING, "Done.", tools=[AskUserTool()], user_input=Person())
    assert (await r.send()).text == "Done."
    assert [result.text for result in await r.results()] == ["a"]


async def test_a_host_can_keep_no_copies(rig, tmp_path):
    class Touch(Probe):
        def on_early_param(self, name, value):
            return CaptureSnapshot(value)

    turn = calls(("write", {"path": "a", "content": "new"}), ("touch", {"path": "a"}))
    session = {"workspace": tmp_path, "mode": "bypass"}
    tools = [WriteTool(), Touch("touch")]
    r = rig(turn, "Done.", tools=tools, session=session, snapshots=NoSnapshots())
    await r.send()
    undone = await r.sdk.undo(r.conversation, (await r.state()).messages[0].id)
    assert (undone.removed, (tmp_path / "a").read_text()) == ((), "new")


async def test_write_goes_by_the_record_so_a_fork_knows_what_was_read(coder, root):
    look, rewrite = ("read", {"path": "run.sh"}), write("run.sh", "mine")
    r = coder(calls(look, rewrite), "Refused.", calls(rewrite), "Done.")
    await r.send()
    assert tree(root) == ORIGINAL, "the text was written before the read came back"
    r.conversation = (await r.sdk.fork(r.conversation)).id
    await r.send()
    assert (root / "run.sh").read_text() == "mine"


async def test_a_person_can_approve_the_replacement_of_an_unread_file(coder, root):
    r = coder(calls(write("run.sh", "mine")), "Done.", mode=PermissionMode.DEFAULT)
    await r.resume(allow_all(await r.send()))
    assert (root / "run.sh").read_text() == "mine"


async def test_redo_takes_back_one_undo_at_a_time_and_spares_a_later_change(coder, root):
    r = coder(calls(write("new/b", "b")), "One.", calls(edit("run.sh", "0", "1")), "Two.")
    await r.send("First.")
    first = tree(root)
    await r.send("Second.")
    second = tree(root)
    await undo(r, "Second.")
    await undo(r, "First.")
    await r.sdk.redo(r.conversation)
    assert tree(root) == first
    (root / "run.sh").write_text("theirs")
    with pytest.raises(UndoConflictError):
        await r.sdk.redo(r.conversation)
    (root / "run.sh").write_bytes(ORIGINAL["run.sh"])
    await r.sdk.redo(r.conversation)
    assert (tree(root), await r.sdk.redo(r.conversation)) == (second, UndoResult())
    await undo(r, "First.")
    assert tree(root) == ORIGINAL


MOVE = calls(write("moved.sh", "exit 0\n"), ("bash", {"command": "rm run.sh"}))
DELEGATE = calls(("agent", {"agent": "general", "prompt": "Move it."}))


@pytest.mark.parametrize("where", ["itself", "fork", "orphaned fork"])
@pytest.mark.parametrize("turns", [[MOVE], [DELEGATE, MOVE, "Moved."]], ids=["own", "subagent"])
async def test_after_a_command_it_takes_force_to_remove_a_file(coder, root, turns, where):
    r = coder(*turns, "Done.", tools=[*shell_tools(), AgentTool()])
    await r.send()
    original = r.conversation
    if where != "itself":
        r.conversation = (await r.sdk.fork(original)).id
    if where == "orphaned fork":
        await r.sdk.delete_conversation(original)
    with pytest.raises(UndoUnsafeError, match=r"moved\.sh"):
        await undo(r)
    await r.sdk.undo(r.conversation, (await r.state()).messages[0].id, force=True)
    assert list(tree(root)) == ["a.txt"]
    await r.sdk.redo(r.conversation)
    assert (root / "moved.sh").read_bytes() == ORIGINAL["run.sh"]


async def test_a_command_does_not_stop_the_undo_of_an_edit_in_a_fork(coder, root):
    turn = calls(edit("run.sh", "0", "1"), ("bash", {"command": "sh run.sh"}))
    r = coder(turn, "Done.", tools=shell_tools())
    await r.send()
    original, r.conversation = r.conversation, (await r.sdk.fork(r.conversation)).id
    await r.sdk.delete_conversation(original)
    await undo(r)
    assert tree(root) == ORIGINAL
