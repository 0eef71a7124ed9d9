"""Traffic that was recorded from Cohere."""

import json
import random
from itertools import pairwise

import msgspec
import pytest
from cohere_support import assistant, body_of, call, exchange, only, user

from runably_models import (
    Error,
    ReasoningDelta,
    ReasoningPart,
    SystemPrompt,
    TextDelta,
    ToolCallDelta,
    ToolSpec,
    ToolSuccess,
)


@pytest.fixture(scope="module")
def recordings(shared):
    paths = sorted(shared.glob("wire/recordings/cohere-v2/*.json"))
    loaded = {path.stem: json.loads(path.read_bytes()) for path in paths}
    return {name: each for name, each in loaded.items() if "not-streamed" not in each["tags"]}


async def outcome(recording, cuts=lambda size: ()):
    body = recording["response"]["body"].encode()
    pieces = (body[start:end] for start, end in pairwise([0, *cuts(len(body)), None]))
    _, events = await exchange(pieces, status=recording["response"]["status"])
    if isinstance(last := events[-1], Error):
        return {"error": last.error.kind}
    return {
        "text": "".join(event.text for event in only(TextDelta, events)),
        "reasoning": "".join(event.text for event in only(ReasoningDelta, events)),
        "tool_calls": [
            {"id": event.call_id, "name": event.name, "arguments": event.arguments}
            for event in only(ToolCallDelta, events)
        ],
        "finish": last.finish,
        "usage": msgspec.to_builtins(last.usage),
    }


@pytest.mark.parametrize("spacing", [None, 1, 100], ids=["whole", "every-byte", "at-random"])
async def test_every_recording_gives_what_it_should(recordings, spacing):
    def cuts(size):
        return sorted(random.Random(size).sample(range(size), size // spacing)) if spacing else ()

    assert len(recordings) >= 14
    for name, recording in recordings.items():
        expect = {key: value for key, value in recording["expect"].items() if key != "finish_raw"}
        assert await outcome(recording, cuts) == expect, name


def text_of(message):
    content = message.get("content", "")
    return content if isinstance(content, str) else "".join(item["text"] for item in content)


def gist(message):
    return {**message, "content": text_of(message)}


async def test_replies_go_back_as_the_provider_accepted_them(recordings):
    compared = 0
    for name, recording in recordings.items():
        if "tool-result" not in recording["tags"]:
            continue
        accepted = dict(recording["request"]["body"])
        messages, history, step = accepted.pop("messages"), [], 0
        results = {m["tool_call_id"]: text_of(m) for m in messages if m["role"] == "tool"}
        for message in messages:
            if message["role"] == "user":
                history.append(user(text_of(message)))
            elif message["role"] == "assistant":
                step += 1
                reply = await outcome(recordings[f"{name.rpartition('.')[0]}.{step}"])
                calls = [
                    call(*c.values(), ToolSuccess(results[c["id"]])) for c in reply["tool_calls"]
                ]
                history.append(assistant(ReasoningPart(reply["reasoning"]), reply["text"], *calls))
        ours = await body_of(
            *history,
            system=SystemPrompt(tuple(text_of(m) for m in messages if m["role"] == "system")),
            tools=[ToolSpec(**tool["function"]) for tool in accepted["tools"]],
        )
        assert [*map(gist, ours.pop("messages"))] == [*map(gist, messages)], name
        assert ours == accepted, name
        compared += 1
    assert compared >= 4
