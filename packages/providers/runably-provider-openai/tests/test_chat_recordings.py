"""Traffic that was recorded from real providers."""

import json

import pytest
from openai_support import (
    any_cuts,
    assistant,
    body_of,
    call,
    endpoint_of,
    expected,
    outcome,
    recorded,
    replayed,
    reply_from,
    user,
)

from runably_models import (
    Error,
    SystemPrompt,
    ToolSpec,
    ToolSuccess,
)


@pytest.fixture(scope="module")
def recordings(shared):
    loaded = recorded(shared, "openai-chat")
    return {name: each for name, each in loaded.items() if "not-streamed" not in each["tags"]}


async def replay(recording, cuts=lambda size: ()):
    offered = (recording["request"] and recording["request"]["body"].get("tools")) or ()
    tools = [ToolSpec(tool["function"]["name"], "", {}) for tool in offered if "function" in tool]
    return await replayed(recording, cuts, tools=tools)


def signatures(data):
    details = data.get("reasoning_details", ())
    return [each.get("signature") or each.get("data") for each in details]


@any_cuts
async def test_every_recording_gives_what_it_should(recordings, cuts):
    assert len(recordings) >= 62
    for name, recording in recordings.items():
        assert outcome(await replay(recording, cuts), signatures) == expected(recording), name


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
        carried = {field for field in theirs if field.startswith("reasoning")}
        assert bool(carried & ours[last_reply].keys()) == bool(carried), name
        for field in carried & ours[last_reply].keys():
            assert ours[last_reply][field] == theirs[field], name
            fields_compared.add(field)
        compared += 1
    assert compared >= 16
    assert fields_compared == {"reasoning", "reasoning_content", "reasoning_details"}
