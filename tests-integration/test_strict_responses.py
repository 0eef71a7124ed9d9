"""Each rule of the strict Responses server fires, and real accepted requests pass."""

import json
import re

import pytest
from strict_responses import PATH, refusal, reply

KEY = {"Authorization": "Bearer key"}
HEADERS = KEY | {"chatgpt-account-id": "1", "X-Initiator": "user"}
ASK = {"role": "user", "content": "Hi"}
SAID = {"role": "assistant", "content": "Hi"}
CALL = {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"}
RESULT = {"type": "function_call_output", "call_id": "a", "output": ""}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": []}
TOOL = {"type": "function", "name": "read", "parameters": {"type": "object", "properties": {}}}
GIF = {"type": "input_image", "image_url": "data:image/gif;base64,R0lGODlh"}
FORMAT = {"type": "json_schema", "name": "answer", "schema": TOOL["parameters"], "strict": True}


def request(**fields):
    stateless = {"store": False, "stream": True, "include": ["reasoning.encrypted_content"]}
    return {"model": "gpt-5", "instructions": "Help.", "input": [ASK], **stateless, **fields}


def history(*items):
    return {"input": [ASK, *items]}


def showing(part):
    return history({"role": "user", "content": [part]})


RULES = {
    "openai": [
        ({"input": []}, "are required"),
        ({"max_tokens": 99}, "unknown parameter"),
        ({"max_output_tokens": 15}, "at least 16"),
        ({"tool_choice": "required"}, "needs tools"),
        ({"reasoning": {"effort": "huge"}}, "effort"),
        ({"model": "gpt-4.1"}, "not supported with this model"),
        ({"prompt_cache_key": "x" * 65}, "too long"),
        ({"text": {"format": FORMAT}}, "additionalProperties"),
        ({"tools": [{"type": "function", "function": TOOL}]}, "invalid name"),
        ({"tools": [{"type": "namespace", "name": "app", "tools": [TOOL]}]}, "a description"),
        (history({"type": "thinking"}), "unknown item type"),
        (history(THOUGHT | {"status": "completed"}), "unknown field status"),
        (history({"type": "reasoning"}), "needs a summary"),
        (history({"role": "tool", "content": "Hi"}), "unknown role"),
        (history(SAID | {"content": [{"type": "input_text"}]}), "cannot go here"),
        (history(CALL, RESULT | {"output": [{"type": "output_text"}]}), "cannot go here"),
        (showing(GIF | {"image_url": {"url": GIF["image_url"]}}), "must be a string"),
        (showing(GIF | {"image_url": "data:image/gif;base64,AAAA"}), "no valid image"),
        (showing({"type": "input_file", "file_data": ""}), "needs a name"),
        (history(CALL | {"call_id": "x" * 65}), "invalid call id"),
        (history(CALL | {"arguments": {}}, RESULT), "must be a string"),
        (history(CALL, RESULT, CALL, RESULT), "duplicate"),
        (history(SAID | {"id": "msg_1"}, SAID | {"id": "msg_1"}), "duplicate"),
        (history(RESULT), "no tool call"),
        (history(CALL), "no tool output"),
        (history(CALL, ASK, RESULT), "no tool output"),
        (history(THOUGHT, SAID), "not persisted"),
        (history(THOUGHT | {"content": [{"text": "Hm"}]}, SAID), "no content"),
    ],
    "chatgpt-plan": [
        ({"store": True}, "must be false"),
        ({"stream": False}, "`stream` true"),
        ({"temperature": 0}, "unsupported parameter"),
        (history({"role": "system", "content": "Hi"}), "system messages"),
        ({"tools": [TOOL]}, "in a namespace"),
        (history(CALL, RESULT), "its namespace"),
    ],
    "codex": [
        ({"max_output_tokens": 99}, "unsupported parameter"),
        ({"instructions": ""}, "are required"),
    ],
    "copilot": [(showing(GIF), "Vision")],
    "deepseek": [(history(CALL, SAID, RESULT), "no tool output")],
}


@pytest.mark.parametrize(
    ("provider", "fields", "reason"), [(name, *rule) for name in RULES for rule in RULES[name]]
)
def test_each_rule_fires(provider, fields, reason):
    assert reason in refusal(HEADERS, request(**fields), provider=provider)
    if provider != "openai":
        assert refusal(HEADERS, request(**fields)) is None


@pytest.mark.parametrize(
    ("provider", "headers", "reason"),
    [("openai", {}, "bearer"), ("codex", KEY, "account id"), ("copilot", KEY, "X-Initiator")],
)
def test_headers_are_needed(provider, headers, reason):
    assert reason in refusal(headers, request(), provider=provider)


def test_the_path():
    assert re.fullmatch(PATH, "/backend-api/codex/responses")
    assert not re.fullmatch(PATH, "/v1/chat/completions")


def test_a_reply_passes_only_as_it_was_made():
    body = reply(request(), reasoning="Let me think.", text="Reading it.", calls=[("a", {"b": 1})])
    events = [json.loads(data) for data in re.findall(rb"data: (.*)", body)]
    assert "".join(event.get("delta", "") for event in events) == 'Let me think.Reading it.{"b": 1}'
    thought, said, call = events[-1]["response"]["output"]

    def replay(*items, **fields):
        answer = RESULT | {"call_id": call["call_id"]}
        return refusal(KEY, request(**history(*items, answer), **fields))

    assert replay(thought, said, call) is None
    assert replay(SAID, call) is None
    assert "verified" in replay(thought, said, call, model="gpt-6")
    assert "verified" in replay(thought | {"encrypted_content": "forged"}, said, call)
    assert "verified" in replay(thought | {"summary": []}, said, call)
    assert "verified" in replay(thought, call, said)
    assert "required following item" in replay(thought, SAID, call)
    assert "required following item" in replay(call, thought)
    assert "required reasoning item" in replay(said, call)


def test_recorded_requests_fare_as_they_did(shared):
    routes = {"openai-codex": "codex", "github-copilot": "copilot", "deepseek": "deepseek"}
    accepted = refused = 0
    for path in shared.glob("wire/recordings/openai-responses/*.json"):
        recording = json.loads(path.read_bytes())
        if not (sent := recording["request"]):
            continue
        provider = routes.get(recording["provider"], "openai")
        reason = refusal(HEADERS, sent["body"], provider=provider, signatures=False)
        if recording["response"]["status"] == 200:
            assert reason is None, path.name
            accepted += 1
        elif recording["expect"]["error"] == "invalid_request":
            assert reason, path.name
            refused += 1
    assert accepted >= 24
    assert refused >= 2
