"""Traffic that was recorded from real providers."""

import json
import random
from itertools import pairwise

import msgspec
import pytest
from chat_support import assistant, body_of, call, endpoint, exchange, only, reply_from, user

from runably_models import (
    Error,
    ReasoningDelta,
    SystemPrompt,
    TextDelta,
    ToolCallDelta,
    ToolSpec,
    ToolSuccess,
)


@pytest.fixture(scope="module")
def recordings(shared):
    paths = sorted(shared.glob("wire/recordings/openai-chat/*.json"))
    loaded = {path.stem: json.loads(path.read_bytes()) for path in paths}
    return {name: each for name, each in loaded.items() if "not-streamed" not in each["tags"]}


def endpoint_of(recording):
    model = recording["request"]["body"]["model"] if recording["request"] else "unknown"
    return endpoint(provider=recording["provider"], model=model)


async def replay(recording, cuts=lambda size: ()):
    response = recording["response"]
    body = response["body"].encode()
    chunks = (body[start:end] for start, end in pairwise([0, *cuts(len(body)), None]))
    offered = (recording["request"] and recording["request"]["body"].get("tools")) or ()
    _, events = await exchange(
        chunks,
        to=endpoint_of(recording),
        status=response["status"],
        headers=response["headers"],
        tools=[
            ToolSpec(tool["function"]["name"], "", {}) for tool in offered if "function" in tool
        ],
    )
    return events


def outcome(events):
    last = events[-1]
    if isinstance(last, Error):
        return {"error": last.error.kind}
    reasoning = only(ReasoningDelta, events)
    details = [d for e in reasoning if e.opaque for d in e.opaque.data.get("reasoning_details", ())]
    return {
        "text": "".join(event.text for event in only(TextDelta, events)),
        "reasoning": "".join(event.text for event in reasoning),
        "tool_calls": [
            {"id": event.call_id, "name": event.name, "arguments": event.arguments}
            for event in only(ToolCallDelta, events)
        ],
        "refusal": last.detail,
        "opaque": [value for d in details if (value := d.get("signature") or d.get("data"))],
        "finish": last.finish,
        "usage": msgspec.to_builtins(last.usage),
    }


def expected(recording):
    expect = dict(recording["expect"])
    if "error" in expect:
        return expect
    del expect["finish_raw"]
    whole = [call for call in expect["tool_calls"] if call["arguments"] is not None]
    return {"refusal": "", "opaque": [], **expect, "tool_calls": whole}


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
    assert len(recordings) >= 62
    for name, recording in recordings.items():
        assert outcome(await replay(recording, cuts)) == expected(recording), name


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def calls_of(message):
    return [
        (each["id"], each["function"]["name"], json.loads(each["function"]["arguments"]))
        for each in message.get("tool_calls", ())
    ]


def gist(message):
    return message["role"], text_of(message), calls_of(message), message.get("tool_call_id")


async def test_a_reply_goes_back_as_the_provider_accepted_it(recordings):
    compared, fields_compared = 0, set()
    for name, recording in recordings.items():
        stem, _, step = name.rpartition(".")
        if recording["exchange"]["step"] == 1:
            continue
        before = await replay(recordings[f"{stem}.{int(step) - 1}"])
        if isinstance(before[-1], Error):
            continue
        accepted = recording["request"]["body"]["messages"]
        results = {m["tool_call_id"]: text_of(m) for m in accepted if m["role"] == "tool"}
        last_reply = max(at for at, m in enumerate(accepted) if m["role"] == "assistant")
        history = []
        for at, message in enumerate(accepted):
            if at == last_reply:
                history.append(reply_from(before, results))
            elif message["role"] == "assistant":
                calls = [call(*each, ToolSuccess(results[each[0]])) for each in calls_of(message)]
                history.append(assistant(text_of(message), *calls))
            elif message["role"] == "user":
                history.append(user(text_of(message)))
        system = SystemPrompt(tuple(text_of(m) for m in accepted if m["role"] == "system"))
        ours = (await body_of(*history, system=system, to=endpoint_of(recording)))["messages"]

        theirs = accepted[last_reply]
        if text_of(theirs).startswith("<think>"):  # That client moved the reasoning into the text.
            accepted = [{**m, "content": ""} if m is theirs else m for m in accepted]
        assert [*map(gist, ours)] == [*map(gist, accepted)], name
        replayed = {field for field in theirs if field.startswith("reasoning")}
        assert bool(replayed & ours[last_reply].keys()) == bool(replayed), name
        for field in replayed & ours[last_reply].keys():
            assert ours[last_reply][field] == theirs[field], name
            fields_compared.add(field)
        compared += 1
    assert compared >= 16
    assert fields_compared == {"reasoning", "reasoning_content", "reasoning_details"}
