"""Guardrails, handoffs, outside results, time, imports, a sidebar and a bill, over the wire."""

import json
import time

from server_support import SCHEMA, call, refused, tool
from server_support import server as server
from server_support import servers as servers

from runably_sdk import LoopConfig

CARD = "4111 1111"
IMAGE = {"type": "image", "media_type": "image/png", "data": "/w=="}


def answer(run, verdict, **fields):
    answers = [{"wait": run["waits"][0]["id"], "verdict": verdict, **fields}]
    return {"conversation": run["conversation"], "answers": answers}


async def test_a_clients_guardrails_mask_before_anything_is_stored_or_shown(servers):
    server = await servers(handles=["on_prompt", "on_reply"], tools=[tool("note")])
    turns = [f"I see {CARD}.", call("note", card=CARD)], "I guarantee it."
    sending = server.send(*turns, prompt=f"It is {CARD}.", attachments=[IMAGE], conversation="c")
    prompt = await server.callback("on_prompt")
    assert (prompt.params["text"], prompt.params["attachments"]) == (f"It is {CARD}.", [IMAGE])
    prompt.respond(text="It is [card].", attachments=[])
    reply = await server.callback("on_reply")
    assert reply.params["calls"] == [{"name": "note", "arguments": {"card": CARD}}]
    reply.respond(text="I see [card].", arguments=[{"last": "1111"}])
    note = await server.callback("call_tool")
    assert note.params["arguments"] == {"last": "1111"}
    note.respond(text="Noted.")
    (await server.callback("on_reply")).respond(refusal="Ask a colleague.")

    run, state = await sending, await server("state", conversation="c")
    assert (run["exit"], run["refusal"]) == ("blocked", "Ask a colleague.")
    assert (state["exit"], state["run"]) == ("blocked", run["id"])
    assert state["messages"][0]["parts"] == [{"type": "text", "text": "It is [card]."}]
    seen = json.dumps([sending.events, state])
    assert (CARD in seen, "guarantee" in seen) == (False, False)

    steering = server("steer", conversation="c", prompt="Forbidden.")
    (await server.callback("on_prompt")).respond(refusal="Not here.")
    with refused("blocked", "Not here"):
        await steering


async def test_a_guardrail_that_fails_lets_nothing_through(servers):
    server = await servers(handles=["on_reply"])
    for spoil in lambda c: c.fail("Down."), lambda c: c.respond(arguments=[{}]):
        sending = server.send(CARD)
        spoil(await server.callback("on_reply"))
        assert (await sending)["error"]["kind"] == "hook"
        assert CARD not in json.dumps(sending.events)


async def test_a_guardrail_on_prompts_alone_holds_no_reply_back(servers):
    server = await servers(handles=["on_prompt"])
    sending = server.send(["One ", "two."])
    (await server.callback("on_prompt")).respond()
    await sending
    assert len(sending.of_type("message_updated")) == 2


async def test_a_client_cannot_lift_the_servers_own_refusal(servers):
    server = await servers.own_runtime(handles=["on_prompt", "on_reply"])
    assert (await server.send("Hi.", prompt="Forbidden."))["refusal"] == "Never."
    sending = server.send("Forbidden.")
    (await server.callback("on_prompt")).respond()
    assert (await sending)["refusal"] == "Never."


async def test_a_specialist_takes_an_outside_result_that_fits(server):
    await server("save_agent", agent={"id": "billing"})
    tools = [tool("locate", external=True, returns={"type": "string"})]
    turns = [call("handoff", agent="billing")], [call("locate")], "Found.", "No news."
    triage = {"id": "triage", "handoffs": ["billing"]}
    paused = await server.send(*turns, agent_definition=triage, tools=tools, conversation="c")
    assert (paused["agent"], paused["waits"][0]["request"]["kind"]) == ("billing", "result")

    with refused("waiting"):
        await server.send(conversation="c", tools=tools, on_wait="refuse")
    assert await server.send(conversation="c", tools=tools, on_wait="queue") == paused
    with refused("invalid_input", "string"):
        await server("resume", **answer(paused, "returned", value=7), tools=tools)
    given = answer(paused, "returned", value="Oslo", by="kim")
    resuming = server("resume", **given, tools=tools)
    assert (await resuming)["partial_text"] == "No news."
    assert resuming.results[0]["text"] == "Oslo"
    assert resuming.of_type("wait_answered")[0]["answer"]["by"] == "kim"
    with refused("invalid_input", "leave `returns` out"):
        await server.send(tools=[tool("plain", returns={})])


async def test_another_server_carries_on_what_has_expired_or_slept(servers, tmp_path):
    handshake = {"tools": [tool("pay", approval=True, expires=1e-6)], "handles": ["ask_user"]}
    first, second = await servers(**handshake), await servers(**handshake)
    expiring = await first.send([call("pay")], "Not approved.")
    first.session = (await first("create_session", folder=str(tmp_path)))["id"]
    await first.send([call("sleep", seconds=1e-6)], "Awake.")
    asleep = await first.send([call("sleep", seconds=3600)], "Too early.")
    assert expiring["waits"][0]["until"] < time.time() < asleep["waits"][0]["until"]

    sweeping = second("resume_due")
    runs = (await sweeping)["runs"]
    assert {run["partial_text"] for run in runs} == {"Not approved.", "Awake."}
    assert len(sweeping.of_type("run_ended")) == 2
    assert await first("resume_due") == {"runs": []}
    assert first.stderr + second.stderr == ""


async def test_a_final_tool_gives_the_answer_wherever_it_runs(server):
    sending = server.send([call("submit")], tools=[tool("submit", final=True)])
    (await server.callback("call_tool")).respond(text='{"id": 7}')
    assert (await sending)["parsed"] == {"id": 7}

    tools = [tool("submit", final=True, external=True)]
    paused = await server.send([call("submit")], tools=tools)
    run = await server("resume", **answer(paused, "returned", value=[8]), tools=tools)
    assert (run["exit"], run["parsed"]) == ("completed", [8])


async def test_a_resume_keeps_the_limits_that_its_config_leaves_out(server):
    assert tuple(SCHEMA["$defs"]["RunConfig"]["properties"]) == LoopConfig.__struct_fields__
    tools = [tool("pay", approval=True)]
    paused = await server.send([call("pay")], "Done.", tools=tools, config={"max_turns": 1})
    run = await server("resume", **answer(paused, "deny"), tools=tools, config={"max_retries": 0})
    assert run["exit"] == "max_turns"


async def test_a_tenant_has_its_history_a_sidebar_an_inbox_and_a_bill(server):
    acme = {"tenant": "acme"}
    wanted = {"id": "acme/kim", "exist_ok": True, "metadata": acme}
    assert await server("create_session", **wanted) == await server("create_session", **wanted)
    rows = [{"role": "user", "content": "Where is it?"}, {"role": "assistant", "content": "Here."}]
    for _ in range(2):
        await server("append", session="acme/kim", messages=rows, conversation="old", key="k")
    with refused("invalid_input", "robot"):
        await server("append", session="acme/kim", messages=[{"role": "robot", "content": "Hi"}])
    await server("set_metadata", conversation="old", metadata={"topic": "orders"})
    tools = [tool("pay", approval=True)]
    used = {"type": "usage_delta", "usage": {"input_tokens": 7}}
    own = await server.send([used, call("pay")], session="acme/kim", prompt="Pay.", tools=tools)
    await server.send([used, call("pay")], tools=tools)

    listed = await server("list_conversations", session="acme/kim", order="recent")
    new, old = listed["conversations"]
    assert (new["title"], new["status"], old["title"]) == ("Pay.", "waiting", "Where is it?")
    assert (old["origin"]["kind"], old["metadata"]) == ("import", {"topic": "orders"})
    [last] = (await server("state", conversation="old", last=1))["messages"]
    [first] = (await server("state", conversation="old", last=5, before=last["id"]))["messages"]
    assert [each["parts"][0]["text"] for each in (first, last)] == ["Where is it?", "Here."]
    assert (await server("waits", metadata=acme))["waits"] == own["waits"]
    assert (await server("usage", metadata=acme))["usage"] == own["usage"]
    assert (
        (await server("usage", until=1))["usage"]["input_tokens"]
        == 0
        < own["usage"]["input_tokens"]
    )
