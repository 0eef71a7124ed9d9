"""The strict stand-in for Anthropic refuses what it should, and nothing that Anthropic took."""

import json
import re
from base64 import b64encode

import pytest
from strict_anthropic import PATH, refusal, reply

HEADERS = {"X-Api-Key": "key", "anthropic-version": "2023-06-01"}
OLD, BOUND = "claude-sonnet-4-5", "claude-fable-5-1"
BUDGET = {"type": "enabled", "budget_tokens": 1024}
MARK = {"cache_control": {"type": "ephemeral"}}
CALL = {"type": "tool_use", "id": "a", "name": "read", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "done"}
THOUGHT = {"type": "thinking", "thinking": "Hm", "signature": "forged"}
SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
TEXT = {"type": "string"}


def message(role, content):
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
    return {"role": role, "content": blocks}


def user(*content):
    return message("user", content)


def assistant(*content):
    return message("assistant", content)


def body(*messages, **fields):
    return {"model": OLD, "max_tokens": 2000, "messages": [user("Hi"), *messages], **fields}


def tool(name="read", **schema):
    return {"name": name, "input_schema": {"type": "object", **schema}}


def image(data):
    source = {"type": "base64", "media_type": "image/gif", "data": b64encode(data).decode()}
    return {"type": "image", "source": source}


def shaped(*, model=OLD, **schema):
    schema = {"type": "object", "additionalProperties": False, **schema}
    return body(model=model, output_config={"format": {"type": "json_schema", "schema": schema}})


def many(count, schema):
    return {f"p{number}": schema for number in range(count)}


REFUSED = [
    ("max_tokens: Field required", {"model": OLD, "messages": [user("Hi")]}),
    ("messages: Field required", body(messages=[])),
    ("Extra inputs", body(stream_options={})),
    ("not be null", body(thinking=None)),
    ("system: blocks", body(system=" ")),
    ("maximum", body(max_tokens=64_001)),
    ("maximum", body(model="claude-opus-4-20250514", max_tokens=32_001)),
    ("maximum", body(model="claude-3-haiku-20240307", max_tokens=4097)),
    ("enabled is not", body(model="claude-opus-4-7", thinking=BUDGET)),
    ("enabled is not", body(model="claude-3-5-haiku-latest", thinking=BUDGET)),
    ("adaptive is not", body(thinking={"type": "adaptive"})),
    ("disabled is not", body(model="claude-fable-5", thinking={"type": "disabled"})),
    ("between_tools is not", body(thinking={"type": "between_tools"})),
    ("at least 1024", body(thinking=BUDGET | {"budget_tokens": 1023})),
    ("greater than", body(thinking=BUDGET, max_tokens=1024)),
    ("effort", body(output_config={"effort": "low"})),
    ("effort", body(model=BOUND, output_config={"effort": "minimal"})),
    ("format", shaped(model="claude-sonnet-4-0")),
    ("deprecated", body(model="claude-sonnet-5", temperature=1)),
    ("range", body(temperature=1.5)),
    ("only be 1", body(temperature=0, thinking=BUDGET)),
    ("unknown type", body(tools=[tool()], tool_choice="required")),
    ("only be given with tools", body(tool_choice={"type": "auto"})),
    ("cannot be forced", body(model=BOUND, tools=[tool()], tool_choice={"type": "any"})),
    ("forces tool use", body(thinking=BUDGET, tools=[tool()], tool_choice={"type": "any"})),
    ("names must be unique", body(tools=[tool(), tool()])),
    ("tools.name", body(tools=[tool("files.read")])),
    ("should be 'object'", body(tools=[tool(type="string")])),
    ("top level", body(tools=[tool(anyOf=[{}])])),
    ("keys should match", body(tools=[tool(properties={"$top": {}})])),
    ("2020-12", body(tools=[tool(properties={"pair": {"items": [{}, {}]}})])),
    ("too many strict", body(tools=[tool(name) | {"strict": True} for name in many(21, {})])),
    ("too many optional", shaped(properties=many(25, TEXT))),
    ("union types", shaped(properties=many(17, {"anyOf": [TEXT]}))),
    ("recursive", shaped(items={"$ref": "#/$defs/A"}, **{"$defs": {"A": {"$ref": "#/$defs/A"}}})),
    ("must have a type", shaped(properties={"a": {}})),
    ("keyword", shaped(properties={"a": TEXT | {"maxLength": 1}})),
    ("must be false", shaped(properties={"a": {"type": "object"}})),
    ("maximum of 4", body(tools=[tool(name) | MARK for name in "abcd"], **MARK)),
    ("cannot be cached", body(assistant(THOUGHT | MARK, "A"), user("B"))),
    ("after one of 5m", body(tools=[tool() | MARK], cache_control={"ttl": "1h"})),
    ("unexpected role", body({"role": "tool", "content": "A"})),
    ("non-empty", body(assistant(), user("A"))),
    ("first message", body(messages=[assistant("A"), user("B")])),
    ("final block", body(assistant("A", THOUGHT), user("B"))),
    ("text follows", body(assistant(CALL, "A"), user(RESULT))),
    ("without a tool_result", body(assistant(CALL))),
    ("without a tool_result", body(assistant(CALL), user("A"), assistant("B"), user(RESULT))),
    ("unexpected tool_use_id", body(user(RESULT))),
    ("unexpected tool_use_id", body(assistant(CALL), user(RESULT, RESULT))),
    ("come first", body(assistant(CALL), user("A", RESULT))),
    ("ids must be unique", body(*[assistant(CALL), user(RESULT)] * 2)),
    ("use has no result", body(assistant(SEARCH), user("A"))),
    ("use has no result", body(assistant(SEARCH, CALL), user(RESULT, "A"))),
    ("result has no use", body(assistant(FOUND, "A"), user("B"))),
    ("prefill is not", body(assistant("A"), model="claude-opus-4-6")),
    ("prefill is not", body(assistant("A"), thinking=BUDGET)),
    ("end with whitespace", body(assistant("A "))),
    ("unexpected image_url", body(user({"type": "image_url"}))),
    ("unexpected image", body(assistant(image(b"GIF89a")), user("A"))),
    ("non-whitespace", body(user(" \n"))),
    ("non-whitespace", body(assistant(" "), user("A"))),
    ("non-whitespace", body(assistant("", CALL), user(RESULT))),
    ("non-whitespace", body(assistant(CALL), user(RESULT | {"content": user("")["content"]}))),
    ("does not match", body(user(image(b"words")))),
    ("5 MB", body(user(image(b"GIF89a" * 700_000)))),
    ("signature: Field", body(assistant(THOUGHT | {"signature": ""}, "A"), user("B"))),
    ("tool_use.id", body(assistant(CALL | {"id": "functions.read:0"}))),
    ("tool_use.name", body(assistant(CALL | {"name": ""}))),
    ("tool_use.input", body(assistant(CALL | {"input": "{}"}))),
    ("error's content", body(assistant(CALL), user(RESULT | {"content": "", "is_error": True}))),
    ("start with thinking", body(assistant(CALL), user(RESULT), thinking=BUDGET)),
    ("Invalid signature", body(assistant(THOUGHT, "A"), user("B"))),
    ("Invalid data", body(assistant({"type": "redacted_thinking", "data": "x"}, "A"), user("B"))),
]


@pytest.mark.parametrize(("reason", "sent"), REFUSED, ids=[reason for reason, _ in REFUSED])
def test_each_rule_fires(reason, sent):
    assert reason in refusal(HEADERS, sent)


def test_the_path_and_the_headers():
    assert re.search(PATH, "/v1/messages")
    assert not re.search(PATH, "/v1/chat/completions")
    assert "x-api-key" in refusal({"anthropic-version": "2023-06-01"}, body())
    assert "anthropic-version" in refusal({"x-api-key": "key"}, body())
    assert refusal({"authorization": "Bearer a", "anthropic-version": "2023-06-01"}, body()) is None


@pytest.mark.parametrize(
    "sent",
    [
        body(assistant(SEARCH), model=BOUND),
        body(assistant(SEARCH), assistant(FOUND, "A"), user("B")),
        body(assistant(SEARCH, CALL), user(RESULT)),
        body(assistant(CALL), user(RESULT), user("A")),
        body(assistant(CALL), user(RESULT), assistant("A"), user("B"), thinking=BUDGET),
    ],
)
def test_what_comes_close_to_a_rule_passes(sent):
    assert refusal(HEADERS, sent) is None


def events(stream):
    return [json.loads(line[6:]) for line in stream.splitlines() if line.startswith(b"data: ")]


def thought(sent, text):
    deltas = [event.get("delta", {}) for event in events(reply(sent, reasoning=text, text="A"))]
    [signature] = [delta["signature"] for delta in deltas if "signature" in delta]
    return {"type": "thinking", "thinking": text, "signature": signature}


@pytest.mark.parametrize("model", [OLD, BOUND])
def test_signatures(model):
    setup = {"model": model, "system": "Be brief.", "tools": [tool()]}
    first = thought(body(**setup), "One")
    start = [assistant(first, "A"), user("B")]
    end = [assistant(thought(body(*start, **setup), "Two"), "C"), user("D")]

    def verdict(*messages, **changes):
        return refusal(HEADERS, body(*messages, **setup | changes))

    assert verdict(*start, *end) is None
    assert verdict(*start, *end, tools=[tool() | MARK]) is None
    assert "Invalid signature" in verdict(*start, model="claude-opus-5-5")
    assert "Invalid signature" in verdict(assistant(first | {"thinking": "On"}, "A"), user("B"))
    assert "moved" in verdict(assistant("A", first, "A"), user("B"))
    voided = "The block is bound to a different conversation" if model == BOUND else None
    assert verdict(*start, system="Be kind.") == voided
    assert verdict(*start, tools=[tool("write")]) == voided
    assert verdict(*end) == voided
    assert verdict(*end, *start) == voided
    assert verdict(assistant("A"), user("B"), *end) == voided


def test_a_reply_streams_its_blocks_in_pieces():
    calls = [("read", {"path": "a long name"}), ("clock", {})]
    streamed = events(reply(body(), reasoning="", text="Let me look.", calls=calls))
    starts = [event["content_block"] for event in streamed if "content_block" in event]
    deltas = [event["delta"] for event in streamed if "delta" in event]
    assert [block["type"] for block in starts] == ["thinking", "text", "tool_use", "tool_use"]
    assert starts[2]["id"] != starts[3]["id"]
    assert [delta["text"] for delta in deltas if "text" in delta] == ["Let me ", "look."]
    assert json.loads("".join(delta.get("partial_json", "") for delta in deltas)) == calls[0][1]
    assert (deltas[-1]["stop_reason"], streamed[-1]) == ("tool_use", {"type": "message_stop"})


def test_it_agrees_with_anthropic_about_the_recorded_requests(shared):
    compared = 0
    for path in shared.glob("wire/recordings/anthropic-messages/*.json"):
        recording = json.loads(path.read_bytes())
        error = recording["expect"].get("error")
        if recording["request"] and error in (None, "invalid_request"):
            reason = refusal(HEADERS, recording["request"]["body"], signatures=False)
            assert bool(reason) == bool(error), (path.stem, reason)
            compared += 1
    assert compared >= 27
