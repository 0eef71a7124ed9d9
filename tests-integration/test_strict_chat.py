"""Each rule of the strict Chat Completions server fires, and real accepted requests pass."""

import json
import re

import pytest
from strict_chat import PATH, refusal, reply

KEY = {"Authorization": "Bearer key"}
ASK = {"role": "user", "content": "Hi"}
EMPTY = {"type": "object", "properties": {}}
CLOSED = {**EMPTY, "additionalProperties": False}
GIF = {"type": "image_url", "image_url": {"url": "data:image/gif;base64,R0lGODlh"}}


def called(*ids, name="read", arguments="{}"):
    function = {"name": name, "arguments": arguments}
    calls = [{"id": each, "type": "function", "function": function} for each in ids]
    return {"role": "assistant", "tool_calls": calls}


def result(call_id="abcdefghi", content="done"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def history(*messages):
    return {"messages": [ASK, *messages]}


def showing(part):
    return history({"role": "user", "content": [part]})


def tool(parameters=EMPTY, **fields):
    function = {"name": "read", "parameters": parameters, **fields}
    return {"tools": [{"type": "function", "function": function}]}


def output(schema):
    shape = {"name": "answer", "schema": schema, "strict": True}
    return {"response_format": {"type": "json_schema", "json_schema": shape}}


def holding(schema):
    return {**CLOSED, "properties": {"a": schema}, "required": ["a"]}


def request(**fields):
    return {"model": "gpt-5", "messages": [ASK], **fields}


CALL = called("abcdefghi")
RULES = {
    "openai": [
        ({"messages": []}, "are required"),
        ({"thinking": {}}, "unknown parameter"),
        ({"tools": []}, "may not be empty"),
        ({"tool_choice": "auto"}, "needs it"),
        ({"stream_options": {}}, "needs `stream`"),
        ({"reasoning_effort": "huge"}, "effort"),
        ({"max_tokens": 9}, "max_completion_tokens"),
        ({"tools": [{"type": "function", "name": "read"}]}, "must hold"),
        (tool(name="a.b"), "invalid name"),
        (tool({"type": "object"}), "with properties"),
        (tool({**EMPTY, "oneOf": []}), "branch"),
        (tool(holding({"type": "array"})), "missing items"),
        (tool(strict=True), "additionalProperties"),
        (output({"type": "string"}), "must be an object"),
        (output(holding({"type": "string"}) | {"required": []}), "every property"),
        (output(holding({"oneOf": []})), "not permit oneOf"),
        (output(holding({"$ref": "#", "title": "A"})), "beside"),
        (output(holding({"enum": [1]})), "needs a type"),
        (history({"role": "model", "content": "Hi"}), "unknown role"),
        (history({**CALL, "reasoning_content": ""}, result()), "unknown message field"),
        (history({"role": "assistant", "content": ""}), "content or calls"),
        (history({**called(), "content": "Hi"}), "`tool_calls` may not"),
        (history(CALL, result(content=[GIF])), "cannot hold"),
        (showing({**GIF, "image_url": {"url": "data:image/png;base64,AAAA"}}), "no valid image"),
        (showing({**GIF, "image_url": {"url": "a.png"}}), "invalid URL"),
        (showing({"type": "file", "file": {"file_data": GIF["image_url"]["url"]}}), "no valid app"),
        (history(called("x" * 41), result("x" * 41)), "invalid call id"),
        (history(called("a", name="a.b"), result("a")), "invalid name"),
        (history(called("a", arguments={}), result("a")), "must be a string"),
        (history(called("a", "a"), result("a"), result("a")), "duplicate"),
        (history(CALL, result(), result()), "no open call"),
        (history(CALL), "not answered"),
        (history(CALL, ASK, result()), "not answered"),
    ],
    "deepseek": [
        (history({"role": "developer", "content": "Hi"}), "unknown role"),
        ({"max_completion_tokens": 9}, "takes `max_tokens`"),
        (showing(GIF), "cannot hold"),
        (output(CLOSED), "unavailable"),
        (tool() | {"tool_choice": "required"}, "this tool_choice"),
        (tool() | history(CALL, result()), "passed back"),
    ],
    "mistral": [
        (history(called("call_1"), result("call_1")), "invalid call id"),
        (history(CALL, result(), ASK), "after role 'tool'"),
        (history({"role": "assistant", "content": "Hi"}), "last role"),
        (tool() | output(CLOSED), "unavailable"),
    ],
}


@pytest.mark.parametrize(
    ("provider", "fields", "reason"), [(name, *rule) for name in RULES for rule in RULES[name]]
)
def test_each_rule_fires(provider, fields, reason):
    assert reason in refusal(KEY, request(**fields), provider=provider)
    if provider != "openai":
        assert refusal(KEY, request(**fields)) is None


def test_a_key_is_needed():
    assert refusal({}, request()) == "no bearer key"


def test_the_path():
    assert re.fullmatch(PATH, "/v1/chat/completions")
    assert not re.fullmatch(PATH, "/v1/responses")


def test_a_reply_holds_what_was_asked_and_only_its_own_signature_passes():
    body = reply(request(), reasoning="Let me think.", text="Reading it.", calls=[("a", {"b": 1})])
    chunks = [json.loads(data) for data in re.findall(rb"data: (\{.*)", body)]
    deltas = [chunk["choices"][0]["delta"] for chunk in chunks]
    functions = [each["tool_calls"][0]["function"] for each in deltas if "tool_calls" in each]
    assert "".join(each.get("content", "") for each in deltas) == "Reading it."
    assert "".join(each["arguments"] for each in functions) == '{"b": 1}'

    signed = [each["reasoning_details"][0] for each in deltas if "reasoning_details" in each][-1]

    def replay(text, **fields):
        said = {
            "role": "assistant",
            "content": "Hi",
            "reasoning_details": [signed | {"text": text}],
        }
        return refusal(KEY, request(**history(said, ASK), **fields))

    assert replay("Let me think.") is None
    assert "signature" in replay("Forged.")
    assert "signature" in replay("Let me think.", model="another")


def test_recorded_requests_fare_as_they_did(shared):
    accepted = refused = 0
    for path in shared.glob("wire/recordings/openai-chat/*.json"):
        recording = json.loads(path.read_bytes())
        provider, sent = recording["provider"], recording["request"]
        if provider not in RULES or not sent:
            continue
        reason = refusal(KEY, sent["body"], provider=provider, signatures=False)
        if recording["response"]["status"] == 200:
            assert reason is None, path.name
            accepted += 1
        elif provider == "deepseek" and recording["expect"]["error"] == "invalid_request":
            assert reason, path.name
            refused += 1
    assert accepted >= 11
    assert refused >= 2
