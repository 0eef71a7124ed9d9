"""Permission requests, questions and modes."""

import asyncio

import pytest
from acp import RequestError, schema
from acp_support import ECHO, FORMS, call, script, started
from acp_support import editor as editor
from acp_support import folder as folder
from acp_support import thread as thread

from runably_sdk import Answer, MockLlmClient

pytestmark = pytest.mark.asyncio(loop_scope="module")

FIX = call("edit", path="notes.txt", old_string="Helo", new_string="Hello")
QUESTION = call("ask_user", question="Which colour?", options=["red", "blue"])


def write(content):
    return call("write", path="new.txt", content=content)


async def test_an_edit_is_shown_as_a_diff_and_runs_once_allowed(folder, thread):
    assert await thread.play([FIX], ECHO, choices=["allow"]) == "end_turn"
    [(asked, options)] = thread.requests
    [diff] = asked.content
    assert (asked.title, asked.kind, asked.status) == ("edit notes.txt", "edit", "pending")
    assert (diff.old_text, diff.new_text) == ("Helo\nworld\n", "Hello\nworld\n")
    assert [each.kind for each in options.values()] == [
        "allow_once",
        "allow_always",
        "allow_always",
        "reject_once",
    ]
    assert (folder / "notes.txt").read_text() == "Hello\nworld\n"
    assert thread.outline == [("edit notes.txt", "completed")]


async def test_once_is_once_and_a_rejected_call_never_runs(folder, thread):
    await thread.play([write("1")], [write("2")], ECHO, choices=["allow", "reject"])
    assert [status for _, status in thread.outline] == ["completed", "failed"]
    assert (folder / "new.txt").read_text() == "1"


async def test_always_covers_the_same_thing_in_this_batch_and_later_and_no_more(folder, thread):
    count, other = call("bash", command="echo 1 >> count"), call("bash", command="touch other")
    await thread.play([count, other, count], [count], ECHO, choices=["always", "reject"])
    assert len(thread.requests) == 2
    assert (folder / "count").read_text() == "1\n1\n1\n"
    assert not (folder / "other").exists()


async def test_a_request_says_all_that_it_would_allow(folder, thread):
    command = f"echo {'a' * 300}\necho hidden"
    outside = folder.parent / "outside"
    calls = [
        call("bash", command=command, timeout=5),
        call("read", path=str(outside)),
        call("fetch", url="http://127.0.0.1:9/page"),
        call("refund", cents=5),
        call("deploy"),
    ]
    await thread.play(calls, ECHO, choices=["reject"] * 5)
    assert thread.requests[0][0].content[0].content.text == (
        f"```\ncommand: {command}\ntimeout: 5\n```"
    )
    assert [(each := options.get("always")) and each.name for _, options in thread.requests] == [
        f"Allow the command {command!r} for this session",
        f"Allow reading {outside} for this session",
        "Allow every URL on http://127.0.0.1:9 for this session",
        None,
        "Allow every call of deploy for this session",
    ]


async def test_a_subagents_call_is_asked_about_and_its_text_is_only_a_result(folder, thread):
    task = call("agent", agent="code", prompt=script([FIX], [["text", "Child's word."]]))
    assert await thread.play([task], [["text", "Done."]], choices=["allow"]) == "end_turn"
    assert thread.outline == [("agent code", "completed"), ("edit notes.txt", "completed")]
    assert "Child's word." in str(next(iter(thread.calls.values()))["content"])
    assert thread.text() == "Done."
    assert (folder / "notes.txt").read_text() == "Hello\nworld\n"


@pytest.mark.parametrize(
    ("choice", "result"),
    [("retry", "Worked with None."), ("retry-1", "Worked with elsewhere."), ("reject", "is full")],
)
async def test_a_failure_that_may_be_retried_is_a_choice(thread, choice, result):
    await thread.play([call("flaky")], ECHO, choices=[choice])
    assert "The disk is full." in thread.requests[0][0].content[0].content.text
    assert result in thread.text()


async def test_a_cancel_needs_no_answer_to_the_open_request_and_continue_asks_again(folder, thread):
    turn = asyncio.create_task(thread.play([write("1")], ECHO))
    await thread.until(lambda: thread.requests)
    await thread.agent.cancel(thread.id)
    assert await turn == "cancelled"
    assert not (folder / "new.txt").exists()

    thread.choices = ["allow"]
    assert await thread.prompt(" /Continue\n") == "end_turn"
    assert (folder / "new.txt").read_text() == "1"


async def test_a_dismissed_request_ends_the_turn_and_the_next_message_declines_it(folder, thread):
    assert await thread.play([FIX, write("1")], choices=["allow", None]) == "cancelled"
    assert await thread.play([["text", "As you wish."]]) == "end_turn"
    assert [status for _, status in thread.outline] == ["failed", "failed"]
    assert (folder / "notes.txt").read_text() == "Helo\nworld\n"


async def test_a_choice_that_was_not_offered_allows_nothing(thread):
    with pytest.raises(RequestError, match="'always', which was not offered"):
        await thread.play([call("refund", cents=5)], choices=["always"])
    assert thread.outline == [("refund", "pending")]


async def test_without_forms_a_question_is_answered_by_the_next_message(folder, thread):
    assert await thread.play([QUESTION, write("1")], ECHO, choices=["allow"]) == "end_turn"
    assert "> Which colour?\n> - red\n> - blue\n" in thread.text()
    thread.updates.clear()
    assert await thread.prompt("Green") == "end_turn"
    assert thread.text() == "Green Created new.txt: 1 line."


@pytest.mark.slow
async def test_with_forms_a_question_is_one(tmp_path, folder):
    async with started(tmp_path / "home", FORMS) as editor:
        thread = await editor.new(folder)
        choices = [
            schema.AcceptElicitationResponse(content={"answer": "Green"}),
            schema.DeclineElicitationResponse(),
            schema.CancelElicitationResponse(),
        ]
        assert await thread.play([QUESTION], choices=choices) == "cancelled"
    message, form = thread.requests[0]
    assert (message, form.tool_call_id) == ("Which colour?", next(iter(thread.calls)))
    assert form.requested_schema.properties["answer"].description == "For example: red, blue"
    assert [status for _, status in thread.outline] == ["completed", "failed", "pending"]
    assert "Green" in str(next(iter(thread.calls.values()))["content"])


async def test_a_mode_holds_for_the_next_run_and_after_a_load(editor, folder, thread):
    ids = [mode.id for mode in thread.modes.available_modes]
    assert (thread.modes.current_mode_id, *ids) == (
        *("default", "default", "accept-edits", "read-only", "bypass"),
    )
    with pytest.raises(RequestError, match="no mode 'wild'"):
        await thread.agent.set_session_mode(thread.id, "wild")
    await thread.agent.set_session_mode(thread.id, "read-only")
    await thread.play([FIX], ECHO)
    assert (thread.outline, thread.requests) == ([("edit notes.txt", "failed")], [])
    assert (await editor.load(folder, thread.id)).modes.current_mode_id == "read-only"


async def test_a_stricter_mode_holds_at_once_for_the_run_under_way(folder, thread):
    await thread.agent.set_session_mode(thread.id, "bypass")
    gate = call("bash", command="echo waiting; until [ -e go ]; do sleep 0.05; done")
    turn = asyncio.create_task(thread.play([gate], [FIX], [["text", "Done."]]))
    await thread.until(lambda: thread.calls and "content" in thread.last_call)
    await thread.agent.set_session_mode(thread.id, "read-only")
    (folder / "go").touch()
    assert await turn == "end_turn"
    assert (folder / "notes.txt").read_text() == "Helo\nworld\n"
    assert thread.text().endswith("Done.")


async def test_a_stricter_mode_right_behind_a_prompt_does_not_lose_it(editor, folder, thread):
    await thread.agent.set_session_mode(thread.id, "bypass")
    turns = [["text", "Hm."], call("bash", command="until [ -e go ]; do sleep 0.05; done")], ECHO
    ending, _ = await asyncio.gather(
        thread.play(*turns), thread.agent.set_session_mode(thread.id, "read-only")
    )
    again = await editor.load(folder, thread.id)
    assert (ending, again.modes.current_mode_id) == ("end_turn", "read-only")
    assert again.text("user_message_chunk") == script(*turns)


async def test_a_looser_mode_cuts_no_call_short(folder, thread):
    gate = call("bash", command="echo waiting; until [ -e go ]; do sleep 0.05; done")
    turn = asyncio.create_task(thread.play([gate], ECHO, choices=["allow"]))
    await thread.until(lambda: thread.calls and thread.last_call["status"] == "in_progress")
    await thread.agent.set_session_mode(thread.id, "bypass")
    (folder / "go").touch()
    assert (await turn, thread.last_call["status"]) == ("end_turn", "completed")


async def test_a_question_that_was_answered_elsewhere_swallows_no_message(editor, thread):
    await thread.play([QUESTION])
    async with editor.store() as sdk:
        [wait] = await sdk.waits(thread.id)
        model = MockLlmClient(default="Never mind.")
        await sdk.resume(thread.id, [Answer.deny(wait.id)], model=model)
    assert await thread.play([["text", "Next."]]) == "end_turn"
    assert thread.text().endswith("Next.")


async def test_continue_before_any_prompt_says_so(thread):
    with pytest.raises(RequestError, match="nothing to carry on"):
        await thread.prompt("/continue")


async def test_all_edits_are_for_the_session_and_a_prefix_is_for_the_project(
    editor, thread, folder
):
    writes = [call("write", path=name, content="x") for name in "abc"]
    touches = [call("bash", command=f"touch {name}") for name in "def"]
    await thread.play([*writes[:2], *touches[:2]], [writes[2]], ECHO, choices=["edits", "prefix"])
    assert thread.requests[1][1]["prefix"].name == "Always allow 'touch …' in this project"
    other = await editor.new(folder)
    await other.play([touches[2], call("write", path="g", content="x")], ECHO, choices=["reject"])
    assert (len(thread.requests), len(other.requests)) == (2, 1)
    assert {path.name for path in folder.iterdir()} == {*"abcdef", "notes.txt"}


async def test_all_edits_approves_no_unseen_diff_that_replaces_a_file(thread, folder):
    writes = [call("write", path=name, content="x") for name in ("a", "notes.txt")]
    await thread.play(writes, ECHO, choices=["edits", "reject"])
    assert (len(thread.requests), (folder / "notes.txt").read_text()) == (2, "Helo\nworld\n")


async def test_a_result_from_elsewhere_is_not_asked_of_the_person(thread):
    assert await thread.play([call("locate")], ECHO) == "end_turn"
    assert (thread.requests, thread.last_call["status"]) == ([], "pending")
    assert "runs elsewhere" in str(thread.last_call["content"])


async def test_a_sleep_says_when_it_ends_and_can_be_cut_short(thread):
    assert (
        await thread.play([call("sleep", seconds=86_400)], ECHO, choices=["reject"]) == "end_turn"
    )
    assert "Asleep until" in str(thread.requests[0][0].content)
