"""Traffic that was recorded from the Gemini API and Vertex AI."""

import json
import random
import re
from base64 import urlsafe_b64decode
from itertools import pairwise

import msgspec
import pytest
from gemini_support import (
    PLACEHOLDER,
    assistant,
    call,
    contents_of,
    endpoint,
    exchange,
    only,
    reply_from,
    sse,
    user,
)

from runably_llm import Quirk
from runably_models import Error, ReasoningDelta, TextDelta, ToolCallDelta


@pytest.fixture(scope="module")
def recordings(shared):
    paths = sorted(shared.glob("wire/recordings/gemini/*.json"))
    return {path.stem: json.loads(path.read_bytes()) for path in paths}


def endpoint_of(recording):
    path = recording["request"]["url_path"] if recording["request"] else "models/unknown:"
    return endpoint(re.search(r"models/([^:]+):", path)[1])


async def replay(recording, cuts=lambda size: ()):
    response = recording["response"]
    body = response["body"].encode()
    if "not-streamed" in recording["tags"]:  # A whole reply has the shape of a chunk.
        body = sse(json.loads(body))
    pieces = (body[start:end] for start, end in pairwise([0, *cuts(len(body)), None]))
    return (await exchange(pieces, to=endpoint_of(recording), status=response["status"]))[1]


def outcome(events):
    last = events[-1]
    if isinstance(last, Error):
        return {"error": last.error.kind}
    reasoning = only(ReasoningDelta, events)
    kept = [event.opaque.data for event in reasoning if event.opaque]
    signatures = [data.get("signature") or data["part"].get("thoughtSignature") for data in kept]
    return {
        "text": "".join(event.text for event in only(TextDelta, events)),
        "reasoning": "".join(event.text for event in reasoning),
        "tool_calls": [
            {
                "id": None if event.call_id.startswith("call_") else event.call_id,
                "name": event.name,
                "arguments": event.arguments,
            }
            for event in only(ToolCallDelta, events)
        ],
        "opaque": [*filter(None, signatures)],
        "finish": last.finish,
        "usage": msgspec.to_builtins(last.usage),
    }


def expected(recording):
    expect = {key: value for key, value in recording["expect"].items() if key != "finish_raw"}
    return expect if "error" in expect else {"opaque": [], **expect}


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
    assert len(recordings) >= 29
    for name, recording in recordings.items():
        assert outcome(await replay(recording, cuts)) == expected(recording), name


async def test_every_stream_gives_the_same_in_a_synthetic_code_assist_envelope(recordings):
    streams = [each for each in recordings.values() if each["response"]["body"].startswith("data")]
    assert len(streams) >= 18
    for recording in streams:
        body = re.sub(r"data: ([^\r\n]*)", r'data: {"response":\1}', recording["response"]["body"])
        _, events = await exchange([body.encode()], to=endpoint("gemini-3", Quirk.CODE_ASSIST))
        assert outcome(events) == expected(recording)


def gist(content):
    """A turn, less what each client chooses for itself: ids, spelling and the form of results."""
    parts = []
    for part in content["parts"]:
        part = {key.replace("_", "").lower(): value for key, value in part.items()}
        signature = urlsafe_b64decode(part.get("thoughtsignature", ""))
        function = part.get("functioncall") or part.get("functionresponse") or {}
        parts.append(
            (sorted(part), part.get("text"), function.get("name"), function.get("args"), signature)
        )
    return content["role"], parts


async def test_replies_go_back_as_the_provider_accepted_them(recordings):
    compared = 0
    for name, recording in recordings.items():
        stem, step = name.rpartition(".")[0], recording["exchange"]["step"]
        if step == 1 or "provider-switch" in recording["tags"]:
            continue
        accepted = recording["request"]["body"]["contents"]
        replies = [reply_from(await replay(recordings[f"{stem}.{n}"])) for n in range(1, step)]
        prompt = user(accepted[0]["parts"][0]["text"])
        ours = await contents_of(prompt, *replies, to=endpoint_of(recording))
        assert [*map(gist, ours)] == [*map(gist, accepted)], name
        compared += 1
    assert compared >= 9


async def test_a_foreign_call_goes_as_the_provider_accepted_it(recordings):
    recording = recordings["openai-thinking-with-tool-calls-from-other-model.3"]
    asked, called, _ = accepted = recording["request"]["body"]["contents"]
    foreign = called["parts"][0]["functionCall"]
    history = user(asked["parts"][0]["text"]), assistant(call(foreign["id"], foreign["name"]))
    ours = await contents_of(*history, to=endpoint_of(recording))
    # That client sent Google's other placeholder.
    assert ours[1]["parts"] == [{"functionCall": foreign, "thoughtSignature": PLACEHOLDER}]
    assert (ours[0], gist(ours[2])) == (asked, gist(accepted[2]))
