"""Opening, loading and closing sessions, and the ways that a process can end."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from acp import RequestError, schema
from acp_support import ECHO, call, script, started
from acp_support import editor as editor
from acp_support import folder as folder
from acp_support import thread as thread

from runably_sdk import MAX_ARGUMENT_DEPTH, ConversationStatus, MockLlmClient, PermissionMode

pytestmark = pytest.mark.asyncio(loop_scope="module")

FIX = call("edit", path="notes.txt", old_string="Helo", new_string="Hello")
PROBE = str(Path(__file__).with_name("acp_mcp_server.py"))


async def lingering(editor, folder):
    thread = await editor.new(folder)
    turn = asyncio.create_task(thread.play([call("linger")], ECHO))
    await thread.until(lambda: thread.calls and "content" in thread.last_call)
    return thread, turn


async def test_a_replay_shows_what_was_shown_live(editor, folder, thread):
    first = [["reasoning", "Hm."], ["text", "Looking. "], call("read", path="notes.txt"), FIX]
    await thread.play(first, [["text", "Done."]], choices=["allow"])
    again = await editor.load(folder, thread.id)
    assert again.text("user_message_chunk") == script(first, [["text", "Done."]])
    assert (again.text("agent_thought_chunk"), again.text()) == ("Hm.", "Looking. Done.")
    assert again.calls == thread.calls
    assert await again.play([["text", "More."]]) == "end_turn"


async def test_a_retry_is_told_of_and_the_runtimes_own_messages_are_not_replayed(
    editor, folder, thread
):
    await thread.play([["text", "Half"], ["error", "server", "Overloaded."]], [["text", "way."]])
    assert "Trying again in 5 s.\n> ```\n> Overloaded." in thread.text()
    again = await editor.load(folder, thread.id)
    assert "The reply broke off.\n> ```\n> Overloaded." in again.text()
    assert [each.session_update for each in again.updates].count("user_message_chunk") == 1


async def test_any_arguments_can_be_shown_and_replayed(editor, folder, thread):
    depth = MAX_ARGUMENT_DEPTH - 1
    raw = ['{"path": "\\ud800\\u0000", "offset": true}', '{"path": 1e999}', '{"path":']
    raw.append(f'{{"path": {"[" * depth}{"]" * depth}}}')
    calls = [["tool_call", "read", arguments] for arguments in raw]
    assert await thread.play(calls, [["text", "\ud800"]]) == "end_turn"
    again = await editor.load(folder, thread.id)
    assert [status for _, status in again.outline] == ["failed"] * len(raw)


async def test_a_session_that_never_had_a_prompt_loads(editor, folder, thread):
    again = await editor.load(folder, thread.id)
    assert await again.play([["text", "Hi."]]) == "end_turn"


async def test_a_mode_that_another_host_set_is_shown_and_can_be_changed(editor, folder, thread):
    await thread.play([["text", "Hi."]])
    async with editor.store() as sdk:
        model, mode = MockLlmClient(default="Hi."), PermissionMode.BYPASS
        await sdk.send(thread.id, "Hello", conversation=thread.id, model=model, mode=mode)
    again = await editor.load(folder, thread.id)
    assert again.modes.current_mode_id == "bypass"
    await again.agent.set_session_mode(again.id, "read-only")
    await again.play([FIX], ECHO)
    assert again.outline == [("edit notes.txt", "failed")]


async def test_what_cannot_be_opened_is_refused_with_the_reason(editor, folder, thread):
    inner = schema.AcpMcpServer(name="inner", server_id="1")
    for attempt, code, reason in [
        (lambda: editor.new("project"), -32602, "absolute path"),
        (lambda: editor.new(folder / "absent"), -32602, "absent"),
        (lambda: editor.new(folder, [inner]), -32602, "Use stdio, http or sse"),
        (lambda: editor.load(folder, "nothing"), -32002, "no session 'nothing'"),
        (lambda: editor.load(folder.parent, thread.id), -32602, "its own folder"),
    ]:
        with pytest.raises(RequestError, match=reason) as refusal:
            await attempt()
        assert refusal.value.code == code


async def test_a_line_that_is_not_json_does_no_harm(editor, thread):
    editor.process.stdin.write(b"{oops\n\xff\n\r\n")
    assert await thread.play([["text", "Fine."]]) == "end_turn"


async def test_closing_a_session_cancels_its_turn_alone(editor, folder):
    (one, turn), (other, other_turn) = [await lingering(editor, folder) for _ in range(2)]
    await editor.agent.close_session(one.id)
    assert (await turn, other_turn.done()) == ("cancelled", False)
    with pytest.raises(RequestError, match="no open session"):
        await one.prompt("Hello?")
    await editor.agent.cancel(other.id)
    await other_turn


async def test_the_editors_servers_belong_to_the_session(editor, folder):
    own = {"command": sys.executable, "args": [PROBE]}
    (folder / ".mcp.json").write_text(json.dumps({"mcpServers": {"own": own}}))
    async with editor.store() as sdk:
        await sdk.trust(folder)
    env = [schema.EnvVariable(name="COLOUR", value="red")]
    probe = schema.McpServerStdio(name="probe", command=sys.executable, args=[PROBE], env=env)
    broken = schema.McpServerStdio(name="broken", command="false", args=[], env=[])
    thread, other = await editor.new(folder, [probe, broken]), await editor.new(folder.parent)

    await thread.play([call("mcp__probe__facts")], [["text", "Done."]], choices=["always"])
    pid, *facts = thread.last_call["content"][0]["content"]["text"].strip("`\n").split()
    assert facts == [str(folder), "red"]
    assert "'facts' on 'probe'" in thread.requests[0][1]["always"].name
    assert "broken" in thread.text()
    assert "mcp__own__" not in thread.text(), "The workspace's server was offered twice."

    await other.play([call("mcp__probe__facts")], ECHO)
    assert (other.last_call["status"], other.requests) == ("failed", [])
    await editor.agent.close_session(thread.id)
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)


@pytest.fixture
def http_probe():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        descriptor = listener.fileno()
        command = [sys.executable, PROBE, str(descriptor)]
        with subprocess.Popen(command, pass_fds=[descriptor]) as server:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            server.kill()


@pytest.mark.parametrize(
    ("kind", "path"), [(schema.HttpMcpServer, "/mcp"), (schema.SseMcpServer, "/sse")]
)
async def test_a_server_on_http_gets_its_headers(editor, folder, http_probe, kind, path):
    headers = [schema.HttpHeader(name="X-Colour", value="red")]
    probe = kind(name="probe", url=http_probe + path, headers=headers)
    thread = await editor.new(folder, [probe])
    await thread.play([call("mcp__probe__header")], ECHO, choices=["allow"])
    assert thread.text() == "red"


async def test_after_a_crash_nothing_is_lost_and_nothing_runs_twice(editor, folder):
    async with started(editor.home) as doomed:
        cut, turn = await lingering(doomed, folder)
        waiting, asking = await doomed.new(folder), await doomed.new(folder)
        task = call("agent", agent="code", prompt=script([FIX], ECHO))
        request = asyncio.create_task(waiting.play([task], [["text", "Done."]]))
        await waiting.until(lambda: waiting.requests)
        await asking.play([call("ask_user", question="Which?")], ECHO)
        assert "Another process is running this" in (await editor.load(folder, cut.id)).text()
        doomed.process.kill()
        await asyncio.gather(turn, request, doomed.process.wait(), return_exceptions=True)

    cut = await editor.load(folder, cut.id)
    assert "cut short. Send /continue" in cut.text()
    assert await cut.prompt("/continue") == "end_turn"
    assert cut.outline == [("linger", "failed")]
    assert (folder / "effects").read_text() == "once\n"

    waiting = await editor.load(folder, waiting.id)
    assert waiting.outline == [("agent code", "pending"), ("edit notes.txt", "pending")]
    assert ("waiting for you" in waiting.text(), waiting.requests) == (True, [])
    waiting.choices = ["allow"]
    assert await waiting.prompt("/continue") == "end_turn"
    assert waiting.outline == [("agent code", "completed"), ("edit notes.txt", "completed")]

    asking = await editor.load(folder, asking.id)
    assert "> Which?" in asking.text()
    await asking.prompt("That one")
    assert asking.text().endswith("That one")


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "status"), [("close", 0), ("terminate", 130)])
async def test_when_the_editor_goes_its_runs_are_interrupted(tmp_path, folder, ending, status):
    async with started(tmp_path / "home") as editor:
        running, turn = await lingering(editor, folder)
        waiting = await editor.new(folder)
        request = asyncio.create_task(waiting.play([FIX]))
        await waiting.until(lambda: waiting.requests)
        (editor.process.stdin.close if ending == "close" else editor.process.terminate)()
        assert await editor.process.wait() == status
        await asyncio.gather(turn, request, return_exceptions=True)
    async with editor.store() as sdk:
        [stopped] = (await sdk.state(running.id)).messages[-1].calls
        assert stopped.result.reason == "interrupted"
        assert (await sdk.state(waiting.id)).status is ConversationStatus.WAITING


async def test_the_todo_list_is_the_editors_plan_even_after_a_load(editor, thread, folder):
    items = [{"text": "Read", "status": "completed"}, {"text": "Fix", "status": "in_progress"}]
    await thread.play([call("todo", items=items)], ECHO)
    for each in (thread, await editor.load(folder, thread.id)):
        [plan] = [update for update in each.updates if update.session_update == "plan"]
        assert [{"text": step.content, "status": step.status} for step in plan.entries] == items
