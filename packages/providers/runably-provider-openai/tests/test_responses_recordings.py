"""Traffic that was recorded from real providers."""

import json

import pytest
from openai_support import (
    any_cuts,
    endpoint_of,
    expected,
    outcome,
    recorded,
    replayed,
    reply_from,
)
from responses_support import completed, input_of

from runably_llm.conformance import check_stream


@pytest.fixture(scope="module")
def recordings(shared):
    """A reply that was not streamed stands in for the last event of a stream."""
    loaded = recorded(shared, "openai-responses")
    for each in loaded.values():
        if "not-streamed" in each["tags"]:
            last = completed(**json.loads(each["response"]["body"]))
            each["response"]["body"] = f"data: {json.dumps(last)}\n\n"
    return loaded


def signatures(data):
    return [data["item"].get("encrypted_content")]


@any_cuts
async def test_every_recording_gives_what_it_should(recordings, cuts):
    assert len(recordings) >= 34
    for name, recording in recordings.items():
        events = await replayed(recording, cuts)
        check_stream(events)
        assert outcome(events, signatures) == expected(recording), name


def gist(item):
    """An item, less the ways in which accepted requests differ."""
    kept = {key: value for key, value in item.items() if value and key not in ("status", "phase")}
    if "arguments" in item:
        kept["arguments"] = json.loads(item["arguments"])
    if "role" in item:
        content = item["content"]
        text = content if isinstance(content, str) else "".join(part["text"] for part in content)
        kept |= {"type": "message", "content": text}
    return kept


async def test_a_reply_goes_back_as_the_provider_accepted_it(recordings):
    compared = []
    for name, recording in recordings.items():
        stem, _, step = name.rpartition(".")
        before = recordings.get(f"{stem}.{int(step) - 1}") if step.isdigit() else None
        if not before or "modified-history" in name:
            continue
        new = recording["request"]["body"]["input"][len(before["request"]["body"]["input"]) :]
        theirs = [gist(item) for item in new if item.get("role") != "user"]
        results = {item["call_id"]: item["output"] for item in theirs if "output" in item}
        reply = reply_from(await replayed(before), results)
        ours = [*map(gist, await input_of(reply, to=endpoint_of(recording)))]

        if "permission-control" in name:  # That client had xAI store its reasoning.
            theirs = theirs[1:]
        if "grok-4-1" in name:  # That client sends no ids.
            ours = [{key: value for key, value in item.items() if key != "id"} for item in ours]
        assert ours == theirs, name
        compared.append(recording["provider"])
    assert len(compared) >= 8
    assert set(compared) >= {"deepseek", "github-copilot", "openai", "openai-codex", "xai"}
