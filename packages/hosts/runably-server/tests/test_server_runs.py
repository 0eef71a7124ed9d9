"""Sending, events, steering, stopping and watching."""

import asyncio
import base64

from server_support import HANG, call, refused, tool
from server_support import server as server
from server_support import servers as servers


async def test_a_reply_streams_under_the_ids_that_are_stored(server):
    image = {"type": "image", "media_type": "image/png", "data": base64.b64encode(b"\xff").decode()}
    sending = server.send(["Hé\n", "\u2028🙂"], prompt="Größe?", attachments=[image])
    run = await sending

    assert (run["exit"], run["partial_text"]) == ("completed", "Hé\n\u2028🙂")
    assert [e["delta"]["text"] for e in sending.of_type("message_updated")] == ["Hé\n", "\u2028🙂"]
    assert sending.events[0]["type"] == "run_started"
    assert sending.events[-1]["result"] == run
    state = await server("state", conversation=run["conversation"])
    assert state["messages"] == [event["message"] for event in sending.of_type("message_ended")]
    assert state["messages"][0]["parts"] == [{"type": "text", "text": "Größe?"}, image]

    quiet = server.send("Seen.", prompt="", attachments=[image], quiet=True)
    assert ((await quiet)["partial_text"], quiet.events) == ("Seen.", [])


async def test_fifty_conversations_and_their_subagents_are_told_apart(server):
    rules = [
        {"when": {"last_user_contains": "Below", "turn_index": 0}, "reply": [call("look")]},
        {"when": {"last_user_contains": "Below"}, "reply": "Found."},
    ]
    model = server.model([call("agent", agent="helper", prompt="Below")], "Done.", rules=rules)
    await server("save_agent", agent={"id": "helper", "description": "Helps."})
    sends = [server.send(model=model, tools=[tool("look")]) for _ in range(50)]
    calls = [await server.callback("call_tool") for _ in sends]  # All at once, or this would hang.
    for each in reversed(calls):
        each.respond(text=str(each.params["call"]["request"]))

    for sending in sends:
        run = await sending
        root, child, *_ = sending.of_type("run_started")
        assert run["partial_text"] == "Done."
        assert root["conversation"] == child["parent"]["conversation"] == run["conversation"]
        seen = {event["conversation"] for event in sending.events}
        assert seen == {root["conversation"], child["conversation"]}
        assert sending.results[0]["text"] == str(sending.id)


async def test_a_running_conversation_is_busy_and_takes_queued_messages(server):
    turns = [call("slow")], "First.", "Second."
    sending = server.send(*turns, conversation="c", tools=[tool("slow")])
    slow = await server.callback("call_tool")
    second = server.send("No.", conversation="c")
    with refused("busy", "'c' is running"):
        await second
    assert second.events == []

    steer = await server("steer", conversation="c", prompt="Left.")
    later = await server("follow_up", conversation="c", prompt="Then this.")
    mistake = await server("follow_up", conversation="c", prompt="Oops.")
    assert await server("withdraw", conversation="c", **mistake) == {"applied": True}
    queued = (await server("queued", conversation="c"))["queued"]
    assert [each["id"] for each in queued] == [steer["message"], later["message"]]
    slow.respond(text="ok")

    assert (await sending)["partial_text"] == "Second."
    delivered = [event["message"] for event in sending.of_type("queue_delivered")]
    assert delivered == [steer["message"], later["message"]]
    assert await server("withdraw", conversation="c", **steer) == {"applied": False}


async def test_a_run_stops_by_conversation_by_turn_or_by_request(server):
    sending = server.send(["One", HANG], ["Two", HANG], conversation="c")
    await sending.event("message_updated")
    assert await server("cancel_turn", conversation="c") == {"applied": True}
    await sending.until(lambda: len(sending.of_type("message_updated")) == 2)
    assert await server("interrupt", conversation="c") == {"applied": True}
    assert (await sending)["exit"] == "interrupted"
    assert await server("interrupt", conversation="c") == {"applied": False}

    resuming = server("resume", conversation="c")
    await resuming.event("message_updated")  # It is asked afresh, so this script hangs again.
    server.notify("cancel", request=resuming.id)
    with refused("cancelled"):
        await resuming
    assert resuming.events[-1]["result"]["exit"] == "interrupted"
    assert (await server("unfinished"))["conversations"] == []
    assert (await server("state", conversation="c"))["status"] == "stopped"

    server.notify("cancel", request=resuming.id)  # It has crossed with the response.
    assert (await server("resume", conversation="c", model=server.model(default="Done.")))[
        "exit"
    ] == "completed"
    assert server.unaddressed.empty()


async def test_a_cancel_in_the_same_write_as_its_request_is_heeded(server):
    sending = server.expect("send")
    params = f'{{"session":"{server.session}","prompt":"Go","model":"{server.model([HANG])}"}}'
    server.write_raw(
        f'{{"jsonrpc":"2.0","id":{sending.id},"method":"send","params":{params}}}\n'
        f'{{"jsonrpc":"2.0","method":"cancel","params":{{"request":{sending.id}}}}}\n'.encode()
    )
    with refused("cancelled"):
        await sending


async def test_output_is_checked_against_its_schema(server):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    turns = '{"n": "seven"}', '{"n": 7}'
    assert (await server.send(*turns, output_schema=schema))["parsed"] == {"n": 7}

    run = await server.send(*turns, output_schema=schema, config={"max_output_retries": 0})
    assert (run["exit"], run["error"]["kind"]) == ("error", "invalid_output")
    assert "parsed" not in run


async def test_a_repeated_key_is_the_same_message(server):
    model = server.model("Once.", "Twice.")
    first = server.send(model=model, key="k")
    run = await first
    again = await server.send(model=model, key="k")
    assert (again["conversation"], again["partial_text"]) == (run["conversation"], "Once.")
    assert first.of_type("message_updated")


async def test_options_that_cannot_be_used_are_refused(server):
    mistakes = {
        "not both": {"agent": "code", "agent_definition": {"id": "mine"}},
        "without `model`": {"base_url": "http://127.0.0.1:1"},
        "max_turns": {"config": {"max_turns": 0}},
        "JSON Schema": {"output_schema": {"type": "nonsense"}},
        "does not name a model": {"model": "sonnet"},
        "prompt is empty": {"prompt": ""},
    }
    for text, params in mistakes.items():
        with refused("invalid_input", text):
            await server.send(**params)
    with refused("configuration", "model"):
        await server.send()
    with refused("not_found", "session"):
        await server.send("Hi.", session="nope")
    assert await server("list_conversations") == {"conversations": []}


async def test_a_client_of_another_server_catches_up_from_its_cursor(server, servers):
    other = await servers()
    await server.send("One.", "Two.", "Three.", conversation="c")
    watching = other("watch", conversation="c")
    await watching.until(lambda: watching.snapshots)
    other.notify("cancel", request=watching.id)
    with refused("cancelled"):
        await watching

    await server.send(conversation="c", prompt="Missed.")
    watching = other("watch", conversation="c", after=watching.snapshots[0]["cursor"])
    await watching.until(lambda: watching.snapshots)
    await server.send(conversation="c", prompt="Live.")
    await watching.event("run_ended")

    (snapshot,) = watching.snapshots
    seen = snapshot["messages"] + [each["message"] for each in watching.of_type("message_ended")]
    assert [each["parts"][0]["text"] for each in seen] == ["Missed.", "Two.", "Live.", "Three."]
    with refused("not_found"):
        await other("watch", conversation="nope")


async def test_a_conversation_is_compacted_on_request(server):
    model = server.model(default="Short.")
    for _ in range(3):
        await server.send(model=model, conversation="c", prompt="Many words. " * 2000)
    compacting = server("compact", conversation="c")
    assert (await compacting)["exit"] == "completed"
    assert [event["error"] for event in compacting.of_type("compaction_ended")] == [None]


async def test_a_workflow_pauses_and_is_carried_on(servers):
    scenario = {"turns": [[call("pay")], "Paid."]}
    server = await servers(scenario=scenario, tools=[tool("pay", approval=True)])
    job = {"task": "Pay {input}", "inputs": ["a", "b"]}
    params = {"session": server.session, "workflow": "fanout", "input": job}
    running = server("run_workflow", **params, budget={"concurrency": 2})
    paused = await running
    assert paused["status"] == "suspended"
    steps = {event["conversation"] for event in running.events}
    assert steps == {wait["conversation"] for wait in paused["waits"]}
    assert len(steps) == 2

    for wait in paused["waits"]:
        answers = [{"wait": wait["id"], "verdict": "allow"}]
        resuming = server("resume", conversation=wait["conversation"], answers=answers)
        (await server.callback("call_tool")).respond(text="ok")
        await resuming
    done = await server("run_workflow", **params, run_id=paused["run_id"])
    assert (done["status"], str(done["output"]).count("Paid.")) == ("completed", 2)

    failure = [{"type": "error", "error": {"kind": "quota", "message": "Spent."}}]
    failed = await server("run_workflow", **params, model=server.model(default=failure))
    assert failed["status"] == "failed"
    assert "Spent." in failed["error"]

    hanging = server("run_workflow", **params, run_id="r", model=server.model(["Hm", HANG]))
    await hanging.event("message_updated")
    stopped, _ = await asyncio.gather(hanging, server("interrupt", conversation="r"))
    assert stopped["status"] == "interrupted"
