"""The strict Cohere refuses by each of its rules, and accepts what the real one accepted."""

import json
import re
from itertools import groupby

import pytest
from strict_cohere import PATH, refusal, reply

KEY = {"Authorization": "Bearer key"}
OLDER, NEWER = "command-a-03-2025", "command-a-plus-05-2026"
ASKED = {"role": "user", "content": "Hi."}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "Done."}


def called(name="read", arguments="{}", **fields):
    call = {"id": "a", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [call], **fields}


def talk(*messages, **fields):
    return {"model": NEWER, "messages": [ASKED, *messages], **fields}


def tool(name="read", kind="object"):
    return {"type": "function", "function": {"name": name, "parameters": {"type": kind}}}


def shaped(schema, **fields):
    return talk(response_format={"type": "json_object", "json_schema": schema}, **fields)


def image(url):
    return [{"type": "image_url", "image_url": {"url": url}}]


REFUSED = [
    ("are required", talk(messages=[])),
    ("unknown fields", talk(top_p=1)),
    ("Unicode", talk({**ASKED, "content": "\ud83c"})),
    ("unknown role", talk({**ASKED, "role": "developer"})),
    ("a field that its role", talk(called(reasoning_content="Hm."), RESULT)),
    ("tool plan", talk(called(tool_plan="I will."), RESULT)),
    ("content that its role", talk(called(), {**RESULT, "content": image("https://a.example")})),
    ("an image must be", talk({**ASKED, "content": image("data:application/pdf;base64,JQ==")})),
    ("cannot have text", talk(called(content="Hi."), RESULT)),
    ("content or calls", talk({"role": "assistant", "content": " "}, ASKED)),
    ("valid name", talk(called("my-read"), RESULT)),
    ("JSON object in a string", talk(called(arguments=""), RESULT)),
    ("must be a string", talk(called(), {**RESULT, "content": '{"id": 1}'})),
    ("no open call", talk(RESULT)),
    ("has no result", talk(called())),
    ("has no result", talk(called(), ASKED, RESULT)),
    ("used twice", talk(called(), RESULT, called(), RESULT)),
    ("tool names", talk(tools=[tool("my-read")])),
    ("tool names", talk(tools=[tool(), tool()])),
    ("parameters must be", talk(tools=[tool(kind="string")])),
    ("tool_choice", talk(tools=[tool()], tool_choice="auto")),
    ("tool_choice", talk(tool_choice="REQUIRED")),
    ("type of thinking", talk(model=OLDER, thinking={"type": "enabled"})),
    ("within max_tokens", talk(max_tokens=5, thinking={"type": "enabled", "token_budget": 6})),
    ("without tools", shaped({}, tools=[tool()])),
    ("unsupported keyword", shaped({"properties": {"a": {"minimum": 1}}})),
    ("required property", shaped({"type": "object"})),
]


@pytest.mark.parametrize(("why", "body"), REFUSED, ids=[why for why, _ in REFUSED])
def test_each_rule_fires(why, body):
    assert why in refusal(KEY, body)


def test_a_key_is_needed():
    assert refusal({}, talk()) == "there is no key"


@pytest.mark.parametrize(
    ("model", "reasoning"),
    [(OLDER, ["tool-plan-delta"]), (NEWER, ["content-start", "content-delta", "content-end"])],
)
def test_a_reply_has_the_events_of_its_model(model, reasoning):
    body = reply(talk(model=model), reasoning="Hm.", text=None, calls=[("read", {"a": 1})])
    kinds = [kind for kind, _ in groupby(re.findall(r"event: (\S+)", body.decode()))]
    call = ["tool-call-start", "tool-call-delta", "tool-call-end"]
    assert kinds == ["message-start", *reasoning, *call, "message-end"]


def test_recorded_requests_pass(shared):
    recordings = [json.loads(p.read_bytes()) for p in shared.glob("wire/recordings/cohere-v2/*")]
    accepted = [r["request"] for r in recordings if r["request"] and r["response"]["status"] == 200]
    assert len(accepted) >= 12
    for request in accepted:
        assert re.fullmatch(PATH, request["url_path"])
        assert refusal(KEY, request["body"]) is None
