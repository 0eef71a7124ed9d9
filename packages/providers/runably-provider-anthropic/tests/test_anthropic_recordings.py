"""Traffic that was recorded from Anthropic."""

import json
import random
from base64 import b64decode
from itertools import pairwise

import msgspec
import pytest
from anthropic_support import body_of, end, exchange, only, reply_from, reply_to, user

from runably_models import (
    Error,
    ImagePart,
    ModelSettings,
    ReasoningDelta,
    SystemPrompt,
    TextDelta,
    ToolCallDelta,
    ToolSpec,
    ToolSuccess,
)


@pytest.fixture(scope="module")
def recordings(shared):
    paths = sorted(shared.glob("wire/recordings/anthropic-messages/*.json"))
    return {path.stem: json.loads(path.read_bytes()) for path in paths}


def model_of(recording):
    return recording["request"]["body"]["model"] if recording["request"] else "claude-opus-4-6"


async def replay(recording, cuts=lambda size: ()):
    response = recording["response"]
    body = response["body"].encode()
    chunks = (body[start:end] for start, end in pairwise([0, *cuts(len(body)), None]))
    answer = {"status": response["status"], "headers": response["headers"]}
    return (await exchange(chunks, to=model_of(recording), **answer))[1]


def outcome(events):
    last = events[-1]
    if isinstance(last, Error):
        return {"error": last.error.kind}
    reasoning = only(ReasoningDelta, events)
    blocks = [event.opaque.data.get("block", {}) for event in reasoning if event.opaque]
    return {
        "text": "".join(event.text for event in only(TextDelta, events)),
        "reasoning": "".join(event.text for event in reasoning),
        "tool_calls": [
            {"id": event.call_id, "name": event.name, "arguments": event.arguments}
            for event in only(ToolCallDelta, events)
        ],
        "opaque": [value for b in blocks if (value := b.get("signature") or b.get("data"))],
        "finish": last.finish,
        "usage": msgspec.to_builtins(last.usage),
    }


def expected(recording):
    expect = dict(recording["expect"])
    if "error" in expect:
        return expect
    del expect["finish_raw"]
    whole = [call for call in expect["tool_calls"] if call["arguments"] is not None]
    return {"opaque": [], **expect, "tool_calls": whole}


@pytest.mark.parametrize(
    "cuts",
    [
        lambda size: (),
        lambda size: range(1, size),
        lambda size: sorted(random.Random(size).sample(range(size), size // 100 + 1)),
    ],
    ids=["whole", "every-byte", "at-random"],
)
async def test_every_recording_gives_what_it_should(recordings, cuts):
    streams = {name: r for name, r in recordings.items() if "not-streamed" not in r["tags"]}
    assert len(streams) >= 28
    for name, recording in streams.items():
        assert outcome(await replay(recording, cuts)) == expected(recording), name


def result_from(content):
    if isinstance(content, str):
        return ToolSuccess(content)
    sources = [block["source"] for block in content if block["type"] == "image"]
    images = tuple(ImagePart(each["media_type"], b64decode(each["data"])) for each in sources)
    return ToolSuccess("".join(block.get("text", "") for block in content), attachments=images)


def gist(value):
    """Less what is a client's own choice: breakpoints, defaults, and a string for a text block."""
    match value:
        case [{"type": "text", "text": text}]:
            return text
        case list():
            return [*map(gist, value)]
        case dict():
            return {k: gist(v) for k, v in value.items() if k != "cache_control" and v is not False}
        case _:
            return value


def without_text(message):
    return message | {"content": [b for b in message["content"] if b["type"] != "text"]}


async def test_a_reply_goes_back_as_anthropic_accepted_it(recordings):
    compared = []
    for name, recording in recordings.items():
        if not name.endswith(".2") or len(recording["request"]["body"]["messages"]) < 3:
            continue
        accepted, before = recording["request"]["body"], recordings[f"{name[:-1]}1"]
        asked, _, answered = accepted["messages"]
        results = {
            block["tool_use_id"]: result_from(block["content"])
            for block in answered["content"]
            if block["type"] == "tool_result"
        }
        history = [user(gist(asked["content"]))]
        if "not-streamed" in before["tags"]:
            blocks = json.loads(before["response"]["body"])["content"]
            blocks = [{k: v for k, v in block.items() if k != "caller"} for block in blocks]
            reply = await reply_to(history, *blocks, to=accepted["model"], results=results)
        else:
            reply = reply_from(await replay(before), results)
        history += [reply] if results else [reply, user(gist(answered["content"]))]
        tools = [tool for tool in accepted.get("tools", ()) if "input_schema" in tool]
        ours = await body_of(
            *history,
            to=accepted["model"],
            system=SystemPrompt(tuple(block["text"] for block in accepted.get("system", ()))),
            tools=[ToolSpec(tool["name"], "", tool["input_schema"]) for tool in tools],
            settings=ModelSettings(max_output_tokens=accepted["max_tokens"]),
        )

        if "computer-use" in name or name == "anthropic-tools.2":
            # One of these clients dropped the reply's text, and the other made up a blank one.
            for body in (ours, accepted):
                body["messages"][1] = without_text(body["messages"][1])
        for field in ("model", "max_tokens", "system", "messages"):
            assert gist(ours.get(field)) == gist(accepted.get(field)), (name, field)
        schemas = [tool["input_schema"] for tool in ours.get("tools", ())]
        assert schemas == [tool["input_schema"] for tool in tools], name
        compared.append(name)
    assert len(compared) >= 6


async def test_a_recorded_pause_goes_back_with_every_block_in_its_place(recordings):
    recording = recordings["anthropic-pause-turn-web-search-vcr"]
    blocks = json.loads(recording["response"]["body"])["content"]
    history = [user("Search")]
    reply = await reply_to(history, *blocks, ending=end("pause_turn"))
    _, sent = (await body_of(*history, reply))["messages"]
    assert without_text(sent) == without_text({"role": "assistant", "content": blocks})
    assert reply.text == recording["expect"]["text"]
    assert sent["content"][-1]["type"] == "server_tool_use"
