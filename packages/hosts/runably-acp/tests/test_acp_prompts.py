"""Prompts, what streams back, and how a turn ends."""

import asyncio
from base64 import b64decode, b64encode

import pytest
from acp import RequestError, schema
from acp_support import ECHO, call, script, text_block
from acp_support import editor as editor
from acp_support import folder as folder
from acp_support import thread as thread

from runably_acp._updates import Updates
from runably_sdk import CompactionStarted, HookError, HookFailed, TextWithdrawn

pytestmark = pytest.mark.asyncio(loop_scope="module")

PNG = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)


def resource(**fields):
    return schema.EmbeddedResourceContentBlock.model_validate({"resource": fields})


def shown(call):
    return [item["content"]["text"] for item in call["content"] if item["type"] == "content"]


async def test_it_says_what_it_can_do(editor):
    can = editor.hello.agent_capabilities
    assert (editor.hello.protocol_version, editor.hello.agent_info.name) == (1, "runably")
    assert (can.load_session, can.mcp_capabilities.http) == (True, True)
    prompts = can.prompt_capabilities
    assert (prompts.image, prompts.embedded_context, prompts.audio) == (True, True, False)
    assert (await editor.agent.initialize(7)).protocol_version == 1
    with pytest.raises(RequestError, match="Method not found"):
        await editor.agent.list_sessions()


async def test_thoughts_and_text_stream_under_the_stored_id(editor, thread):
    assert await thread.play([["reasoning", "Hm."], ["text", "Hel", "lo\u2028"]]) == "end_turn"
    commands, *chunks = thread.updates
    assert [command.name for command in commands.available_commands] == ["continue"]
    assert (thread.text("agent_thought_chunk"), thread.text()) == ("Hm.", "Hello\u2028")
    async with editor.store() as sdk:
        _, reply = (await sdk.state(thread.id)).messages
    assert {each.message_id for each in chunks} == {reply.id}


async def test_images_and_resources_reach_the_model_and_come_back_in_a_replay(
    editor, folder, thread
):
    image = schema.ImageContentBlock(mime_type="image/png", data=b64encode(PNG).decode())
    link = schema.ResourceContentBlock(name="b.py", uri="file:///b.py")
    source, blob = resource(uri="file:///a.py", text="é"), resource(uri="z:c", blob="AA\nE=")
    await thread.prompt(script(ECHO), image, link, source, blob)
    for piece in [
        f"ImagePart(media_type='image/png', data={PNG!r}",
        "[b.py](file:///b.py)",
        r"FilePart(name='file:///a.py', media_type='text/plain', data=b'\xc3\xa9'",
        r"FilePart(name='z:c', media_type='application/octet-stream', data=b'\x00\x01'",
    ]:
        assert piece in thread.text()

    again = await editor.load(folder, thread.id)
    blocks = [each.content for each in again.updates if each.session_update == "user_message_chunk"]
    assert (blocks[1].data, blocks[3].uri, blocks[4].size) == (image.data, "file:///a.py", 2)


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        (schema.AudioContentBlock(mime_type="audio/wav", data=""), "cannot hold audio"),
        (schema.ImageContentBlock(mime_type="image/png", data="data:é"), "not base64"),
        (text_block(" "), "empty"),
    ],
)
async def test_a_bad_prompt_is_refused_and_the_session_goes_on(thread, block, complaint):
    with pytest.raises(RequestError, match=complaint) as refusal:
        await thread.agent.prompt(thread.id, [block])
    assert refusal.value.code == -32602
    assert await thread.play([["text", "Fine."]]) == "end_turn"


async def test_a_call_has_a_kind_a_place_and_a_life(folder, thread):
    (folder / "dot.png").write_bytes(PNG)
    calls = [
        call("read", path="sub/../notes.txt", offset=2),
        call("search", pattern="Helo"),
        call("read", path="~nobody-at-all/x"),
        call("read", path="dot.png"),
    ]
    await thread.play(calls, [["text", "Done."]])
    read, search, missing, image = thread.calls.values()
    assert (read["kind"], search["kind"], missing["status"]) == ("read", "search", "failed")
    assert read["locations"] == [{"path": str(folder / "notes.txt"), "line": 2}]
    assert read["raw_input"] == {"path": "sub/../notes.txt", "offset": 2}
    assert "world" in shown(read)[0]
    assert image["title"] == "read dot.png"
    assert image["content"][1]["content"]["data"] == b64encode(PNG).decode()
    own = [each for each in thread.updates if getattr(each, "title", "").startswith("search")]
    assert [each.status for each in own if each.status] == ["pending", "in_progress", "completed"]


async def test_an_edit_is_a_diff_for_each_hunk_and_a_new_file_has_no_old_text(folder, thread):
    (folder / "long.txt").write_text("".join(f"{n}\n" for n in ["x", *range(20), "x"]))
    await thread.agent.set_session_mode(thread.id, "accept-edits")
    edit = call("edit", path="long.txt", old_string="x", new_string="y", replace_all=True)
    await thread.play([edit, call("write", path="new.txt", content="Hi")], [["text", "Done."]])
    edited, written = thread.calls.values()
    assert [(each["path"], each["old_text"], each["new_text"]) for each in edited["content"]] == [
        (str(folder / "long.txt"), "x\n0\n1\n2\n", "y\n0\n1\n2\n"),
        (str(folder / "long.txt"), "17\n18\n19\nx\n", "17\n18\n19\ny\n"),
    ]
    assert (edited["kind"], [each["line"] for each in edited["locations"]]) == ("edit", [1, 19])
    diff = {"type": "diff", "path": str(folder / "new.txt"), "new_text": "Hi"}
    assert written["content"] == [diff]


async def test_a_commands_output_streams_and_stays_text(thread):
    await thread.agent.set_session_mode(thread.id, "bypass")
    await thread.play([call("bash", command="echo '```'; echo '![x](y)'")], [["text", "Done."]])
    *progress, end = [each for each in thread.updates if getattr(each, "content", None)][:-1]
    assert progress[-1].content[0].content.text == "````\n```\n![x](y)\n````"
    assert (end.kind, end.status) == ("execute", "completed")


async def test_a_stray_print_goes_to_standard_error(editor, thread):
    assert await thread.play([call("noisy")], ECHO) == "end_turn"
    assert thread.text() == "Read ''."
    assert "from print\nfrom the descriptor\nfrom a child\n" in editor.stderr


async def test_a_failed_hook_and_a_summary_are_told_of():
    events = [HookFailed("c", HookError("No lint.")), *map(CompactionStarted, ["c", "child"])]
    told = [each.content.text for event in events for each in Updates("c", "/").of_event(event)]
    assert [text.strip() for text in told] == [
        "> A hook failed.\n> ```\n> No lint.\n> ```",
        "> Summarising the conversation to make room.",
    ]


async def test_an_editor_that_falls_behind_is_told(thread):
    await thread.play([call("flood")], ECHO)
    assert "missed updates" in thread.text()
    assert thread.last_call["status"] == "completed"


@pytest.mark.parametrize(
    ("turn", "reason"),
    [
        ([call("list")], "max_turn_requests"),
        ([["text", "No."], ["completed", "content_filter"]], "refusal"),
        ([["text", "And"], ["completed", "length"]], "max_tokens"),
        ([["error", "context_overflow", "Too long."]], "max_tokens"),
    ],
)
async def test_stop_reasons(thread, turn, reason):
    assert await thread.play(turn) == reason


async def test_any_other_ending_is_an_error_in_its_own_words(thread):
    with pytest.raises(RequestError, match="Out of credit") as failure:
        await thread.play([["error", "quota", "Out of credit."]])
    assert (failure.value.code, failure.value.data) == (-32603, {"kind": "quota"})


async def test_a_cancel_stops_the_reply_and_the_session_goes_on(thread):
    turn = asyncio.create_task(thread.play([["text", "Well"], ["hang"]]))
    await thread.until(thread.text)
    with pytest.raises(RequestError, match="is running"):
        await thread.prompt("Meanwhile")
    await thread.agent.cancel(thread.id)
    assert await turn == "cancelled"
    await thread.agent.cancel(thread.id)
    await thread.agent.cancel("no-such-session")
    assert await thread.play([["text", ", then."]]) == "end_turn"
    assert thread.text() == "Well, then."


async def test_a_cancelled_call_is_shown_as_failed_before_the_turn_ends(thread):
    turn = asyncio.create_task(thread.play([call("linger")]))
    await thread.until(lambda: thread.calls and "content" in thread.last_call)
    await thread.agent.cancel(thread.id)
    assert await turn == "cancelled"
    assert thread.outline == [("linger", "failed")]


async def test_a_cancel_right_behind_its_prompt_is_not_lost(thread):
    for _ in range(2):
        reason, _ = await asyncio.gather(thread.play([["hang"]]), thread.agent.cancel(thread.id))
        assert reason == "cancelled"


async def test_a_template_is_a_command_before_the_first_prompt(editor, folder):
    (commands := folder / ".claude/commands").mkdir(parents=True)
    body = script([["text", "Hello, $1."]])
    (commands / "greet.md").write_text(f"---\nargument-hint: NAME\n---\n{body}")
    thread = await editor.new(folder)
    await thread.until(lambda: thread.updates)
    _, greet = thread.updates[0].available_commands
    assert (greet.name, greet.input.root.hint) == ("greet", "NAME")
    await thread.prompt("/greet Ada")
    await thread.prompt("/tmp is full")
    assert thread.text() == "Hello, Ada." * 2


@pytest.mark.slow
async def test_the_editor_is_told_of_text_that_is_withdrawn():
    [told] = Updates("c", "/").of_event(TextWithdrawn("c", "m", "Half"))
    assert "do not count" in told.content.text
    assert not [*Updates("c", "/").of_event(TextWithdrawn("child", "m", "Half"))]
