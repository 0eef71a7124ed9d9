"""Tools, hooks, permission decisions and user input that live in the client."""

import asyncio
import re
import signal
from pathlib import Path

import pytest
from server_support import call, refused, tool
from server_support import server as server
from server_support import servers as servers


def allow(run):
    return [{"wait": wait["id"], "verdict": "allow"} for wait in run["waits"]]


async def test_a_tool_is_called_back_and_reports_progress(server):
    sending = server.send([call("weather", city="Oslo")], "Coat.", tools=[tool("weather")])
    asked = await server.callback("call_tool")
    started, part = sending.events[0], (await sending.event("tool_started"))["part"]
    assert asked.params == {
        "call": {
            "request": sending.id,
            "session": server.session,
            "conversation": started["conversation"],
            "run": started["run"],
            "part": part,
            "tool": "weather",
        },
        "arguments": {"city": "Oslo"},
        "idempotency_key": part,
    }

    image = {"type": "image", "media_type": "image/png", "data": "AAEC"}
    result = {"text": "Snø", "data": {"kind": "map", "value": {"x": 1}}, "attachments": [image]}
    server.notify("progress", part=part, text="Halfway")
    asked.respond(**result)
    await sending
    server.notify("progress", part=part, text="Too late")
    assert sending.results == [{"type": "success", **result}]
    updates = [event["update"] for event in sending.of_type("tool_updated")]
    assert [each["text"] for each in updates if each["type"] == "tool_progress"] == ["Halfway"]


async def test_a_tool_that_fails_or_responds_badly_fails_its_call_alone(server):
    head = b'{"jsonrpc":"2.0","id":%d,"result":{"text":'
    responses = {
        "It broke": b'{"jsonrpc":"2.0","id":%d,"error":{"code":7,"message":"It broke"}}',
        "Expected `str`": head + b"7}}",
        "missing required field `text`": b'{"jsonrpc":"2.0","id":%d,"result":null}',
        "UTF-8": head + b'"\xff"}}',
        "surrogate": head + rb'"\ud83d and more"}}',
        "nested": head + b"[" * 200 + b"]" * 200 + b"}}",
        "longer than": head + b'"' + b"x" * server.greeting["max_message_bytes"] + b'"}}',
    }
    for text, response in responses.items():
        sending = server.send([call("t")], "Sorry.", tools=[tool("t")])
        server.write_raw(response % (await server.callback("call_tool")).id + b"\n")
        assert (await sending)["exit"] == "completed"
        assert sending.results[0]["type"] == "error"
        assert text in sending.results[0]["text"]


async def test_a_result_of_ten_megabytes_arrives_whole(server):
    text = "é\x01" * 3_400_000  # Just under the 10 MiB that are set aside.
    sending = server.send([call("dump")], "Read.", tools=[tool("dump")])
    (await server.callback("call_tool")).respond(text=text)
    assert (await sending)["exit"] == "completed"
    set_aside = Path(re.search(r"/\S+\.txt", sending.results[0]["text"])[0])
    assert (await asyncio.to_thread(set_aside.read_bytes)).replace(b"\n", b"") == text.encode()


async def test_arguments_and_modes_are_checked_before_the_client_is_called(server):
    strict = tool("strict", parameters={"type": "object", "required": ["id"]}, read_only=True)
    turns = [call("strict"), call("effect"), call("strict", id=1), call("strict", id=2)], "Done."
    sending = server.send(*turns, tools=[strict, tool("effect")], mode="read-only")
    for each in [await server.callback("call_tool") for _ in range(2)]:  # They overlap.
        each.respond(text=str(each.params["arguments"]["id"]))
    await sending
    assert [each["type"] for each in sending.results] == ["error", "aborted", "success", "success"]


async def test_a_tool_that_cannot_be_used_is_refused_at_once(server):
    mistakes = [
        ("invalid_params", "name", [tool("two words")]),
        ("invalid_params", "name", [tool("line\n")]),
        ("invalid_params", "Unknown field `aproval`", [tool("t", aproval=True)]),
        ("invalid_input", '"type": "object"', [tool("t", parameters={})]),
        ("invalid_input", "'t' cannot", [tool("t", parameters={"type": "object", "required": 1})]),
        ("invalid_input", "named 't'", [tool("t"), tool("t")]),
    ]
    for kind, text, tools in mistakes:
        with refused(kind, text):
            await server.send("Hi.", tools=tools)


async def test_an_approval_of_a_clients_tool_never_runs_the_built_in_one(server, tmp_path):
    server.session = (await server("create_session", folder=str(tmp_path)))["id"]
    tools = [tool("bash", approval=True)]
    run = await server.send([call("bash", command="touch ran")], "Done.", tools=tools)
    assert run["waits"][0]["request"]["resource"]["type"] == "custom"

    again = await server("resume", conversation=run["conversation"], answers=allow(run))
    assert again["waits"][0]["request"]["resource"]["type"] == "command"
    assert not (tmp_path / "ran").exists()


async def test_an_approval_is_answered_after_a_restart(servers):
    scenario, tools = {"turns": [[call("pay", sum=5)], "Paid."]}, [tool("pay", approval=True)]
    first = await servers(scenario=scenario)
    run = await first.send(tools=tools, conversation="c")
    assert run["exit"] == "waiting_for_input"
    first.process.kill()
    await first.exit()

    second = await servers(scenario=scenario)
    assert await second("waits") == {"waits": run["waits"]}
    resuming = second("resume", conversation="c", answers=allow(run), tools=tools)
    asked = await second.callback("call_tool")
    asked.respond(text="ok")
    assert asked.params["idempotency_key"] == run["waits"][0]["part"]
    assert (await resuming)["partial_text"] == "Paid."
    assert resuming.of_type("wait_answered")
    with refused("wait_not_open"):
        await second("resume", conversation="c", answers=allow(run), tools=tools)


async def test_an_interrupted_call_ends_as_the_client_says(server):
    async def interrupted(definition, **params):
        sending = server.send([call("t")], "Done.", tools=[definition], **params)
        asked = await server.callback("call_tool")
        await server("interrupt", conversation=asked.params["call"]["conversation"])
        await asked.cancelled.wait()
        return sending, asked

    sending, asked = await interrupted(tool("t"), config={"stop_grace": 100})
    asked.fail("Stopped.")
    assert ((await sending)["exit"], sending.results[0]["reason"]) == ("interrupted",) * 2

    sending, asked = await interrupted(tool("t"), config={"stop_grace": 100})
    asked.respond(text="Done anyway.")
    assert ((await sending)["exit"], sending.results[0]["text"]) == ("interrupted", "Done anyway.")

    sending, asked = await interrupted(tool("t"), config={"stop_grace": 0.01})
    await sending
    assert sending.results[0]["reason"] == "still_running"
    asked.respond(text="Too late.")

    sending, asked = await interrupted(tool("t", read_only=True))
    assert ((await sending)["exit"], sending.results[0]["reason"]) == ("interrupted",) * 2


async def test_one_call_is_cancelled_and_the_run_goes_on(server):
    sending = server.send([call("t")], "Done.", tools=[tool("t")], conversation="c")
    asked = await server.callback("call_tool")
    await server("cancel_call", conversation="c", part=asked.params["call"]["part"])
    await asked.cancelled.wait()
    asked.fail("Stopped.")
    assert (await sending)["exit"] == "completed"


@pytest.mark.parametrize("how", ["end of input", signal.SIGTERM, signal.SIGKILL])
async def test_an_effect_that_nobody_saw_end_is_not_repeated_unasked(servers, how):
    scenario, tools = {"turns": [[call("pay")], [call("pay")], "Paid."]}, [tool("pay")]
    first = await servers(scenario=scenario, tools=tools, handles=["post_tool"])
    first.send(conversation="c")
    key = (await first.callback("call_tool")).params["idempotency_key"]
    first.process.stdin.close() if isinstance(how, str) else first.process.send_signal(how)
    await first.exit()

    second = await servers(scenario=scenario, tools=tools)
    run = await second("resume", conversation="c")
    assert "twice" in run["waits"][0]["request"]["reason"]
    second("resume", conversation="c", answers=allow(run))
    assert (await second.callback("call_tool")).params["idempotency_key"] == key


async def test_hooks_change_a_call_its_result_and_the_end(servers):
    server = await servers(handles=["pre_tool", "post_tool", "on_stop"], tools=[tool("t")])
    sending = server.send([call("t", n=1)], [call("t", n=2)], "Draft.", "Final.")
    (await server.callback("pre_tool")).respond(arguments={})
    asked = await server.callback("call_tool")
    assert asked.params["arguments"] == {}
    asked.respond(text="secret")
    after = await server.callback("post_tool")
    assert after.params["result"] == {"type": "success", "text": "secret"}
    after.respond(result={"type": "success", "text": "hidden"})
    (await server.callback("pre_tool")).respond(denial="Enough.")
    stop = await server.callback("on_stop")
    assert (stop.params["text"], stop.params["request"]) == ("Draft.", sending.id)
    stop.respond(feedback="Again.")
    (await server.callback("on_stop")).respond()

    assert (await sending)["partial_text"] == "Final."
    assert sending.results[0]["text"] == "hidden"
    assert "Enough." in sending.results[1]["text"]

    sending = server.send([call("t")])
    (await server.callback("pre_tool")).respond(denail="Misspelt.")
    run = await sending
    assert (run["error"]["kind"], sending.results[0]["reason"]) == ("hook", "denied")

    sending = server.send([call("t")])
    (await server.callback("pre_tool")).respond()
    (await server.callback("call_tool")).respond(text="secret")
    (await server.callback("post_tool")).fail("No scanner.")
    assert "No scanner." in (await sending)["error"]["message"]
    assert "withheld" in sending.results[0]["text"]

    sending = server.send([call("t")], conversation="c")
    unanswered = await server.callback("pre_tool")
    await server("interrupt", conversation="c")
    await unanswered.cancelled.wait()
    assert (await sending)["exit"] == "interrupted"


async def test_a_result_that_the_client_left_without_clearing_is_withheld(servers):
    server = await servers(handles=["post_tool"], tools=[tool("t")])
    sending = server.send([call("t")], "Done.")
    (await server.callback("call_tool")).respond(text="secret")
    await server.callback("post_tool")
    assert await server.close() == 0
    assert "withheld" in sending.results[0]["text"]


async def test_the_client_decides_on_calls(servers):
    tools = [tool("pay", approval=True), tool("look", read_only=True)]
    server = await servers(handles=["check_permission"], tools=tools)

    async def checking(name):
        return server.send([call(name)], "Done."), await server.callback("check_permission")

    for name, proposed in [("pay", "ask"), ("look", "allow")]:
        sending, check = await checking(name)
        assert (check.params["proposed"], check.params["read_only"]) == (proposed, name == "look")
        check.respond(decision="allow")
        (await server.callback("call_tool")).respond(text="ok")
        assert (await sending)["exit"] == "completed"

    sending, check = await checking("look")
    check.respond(decision="ask", reason="Private.")
    assert (await sending)["waits"][0]["request"]["reason"] == "Private."

    sending, check = await checking("look")
    check.respond(decision="deny", reason="Not today.")
    assert (await sending)["exit"] == "completed"
    assert "Not today." in sending.results[0]["text"]

    for refuse in (lambda c: c.respond(decision="reject", reason="No."), lambda c: c.fail("No.")):
        sending, check = await checking("look")
        refuse(check)
        error = (await sending)["error"]
        assert (error["kind"], error["message"][-3:]) == ("rejected", "No.")


async def test_the_client_cannot_lift_what_the_server_denies(servers, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "open.txt").write_text("needle")
    (project / "closed.txt").write_text("needle")
    (tmp_path / "home").mkdir()
    (tmp_path / "home/settings.toml").write_text('[permissions]\ndeny = ["read(closed.txt)"]')
    server = await servers(handles=["check_permission"])
    session = await server("create_session", folder=str(project))
    turns = [call("read", path="closed.txt")], [call("search", pattern="needle")], "Done."
    sending = server.send(*turns, session=session["id"])
    check = await server.callback("check_permission")
    check.respond(decision="allow")
    await sending

    assert check.params["call"]["tool"] == "search"
    assert sending.results[0]["reason"] == "denied"
    assert "open.txt" in sending.results[1]["text"]
    assert "closed.txt" not in sending.results[1]["text"]


async def test_a_question_is_answered_on_the_spot_or_waits(servers):
    server = await servers(handles=["ask_user"])
    turns = [call("ask_user", question="Which?", options=["a", "b"])], "Thanks."
    sending = server.send(*turns)
    asked = await server.callback("ask_user")
    assert asked.params["question"] == {"kind": "question", "text": "Which?", "options": ["a", "b"]}
    asked.respond(answer="The blue one")
    assert (await sending)["exit"] == "completed"
    assert "The blue one" in sending.results[0]["text"]

    for leave in (lambda asked: asked.respond(), lambda asked: asked.fail("No screen.")):
        sending = server.send(*turns)
        leave(await server.callback("ask_user"))
        assert (await sending)["waits"][0]["request"]["text"] == "Which?"
