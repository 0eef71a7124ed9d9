import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from mock_support import assistant, call, events, request, said

from runably_models import (
    Completed,
    ConfigurationError,
    ErrorKind,
    InvalidInputError,
    Opaque,
    TextDelta,
    Usage,
)
from runably_provider_mock import (
    MockLlmClient,
    RecordingClient,
    Turn,
    UnscriptedCallError,
    scenario_client,
)

LATER = ("Hi", assistant("one"), "Go on")


def scripted(**scenario):
    return MockLlmClient.from_scenario_json(json.dumps(scenario))


@pytest.mark.parametrize(
    ("saved", "turn"),
    [
        ("Hello", Turn().text("Hello")),
        (
            ["Looking.", {"type": "tool_call", "name": "read", "arguments": {"path": "a"}}],
            Turn().text("Looking.").tool_call("read", {"path": "a"}),
        ),
        (
            [
                {
                    "type": "tool_call",
                    "name": "t",
                    "arguments": "{x",
                    "chunk_size": 1,
                    "cut_off": True,
                }
            ],
            Turn().tool_call("t", "{x", chunk_size=1, cut_off=True),
        ),
        (
            [{"type": "error", "error": {"kind": "quota", "message": "Spent."}}],
            Turn().error(ErrorKind.QUOTA, "Spent."),
        ),
        (
            [{"type": "completed", "usage": {"input_tokens": 3}}],
            Turn().completed(usage=Usage(3)),
        ),
        (["a", {"type": "end_abruptly"}], Turn().text("a").end_abruptly()),
    ],
)
async def test_a_saved_turn_plays_as_a_built_one(saved, turn):
    assert await events(scripted(turns=[saved])) == await events(MockLlmClient.from_turns(turn))


async def test_turns_go_by_the_history_unless_told_otherwise():
    assert await said(scripted(turns=["one", "two"]), *LATER) == "two"
    assert await said(scripted(turns=["one", "two"], by_history=False), *LATER) == "one"


async def test_rules_come_before_turns_and_the_default_comes_last():
    client = scripted(rules=[{"when": {}, "reply": "rule", "times": 1}], turns=["turn"], default="")
    assert [await said(client), await said(client), await said(client, *LATER)] == [
        "rule",
        "turn",
        "",
    ]


@pytest.mark.parametrize(
    ("when", "matches"),
    [
        ({"last_user_contains": "Hi", "system_contains": "brief", "turn_index": 1}, True),
        ({"last_user_contains": "Bye", "turn_index": 1}, False),
        ({"system_contains": "long"}, False),
        ({"turn_index": 0}, False),
        ({"has_tool_result": True}, True),
        ({"has_tool_result": False}, False),
        ({"has_tool_result": "read"}, True),
        ({"has_tool_result": "write"}, False),
    ],
)
async def test_every_condition_of_a_rule_must_hold(when, matches):
    client = scripted(rules=[{"when": when, "reply": "yes"}], default="no")
    answer = await said(client, "Hi", assistant(call()), system="Be brief.")
    assert answer == ("yes" if matches else "no")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_file_is_read_as_editors_save_it(tmp_path, encoding):
    path = tmp_path / "scenario.json"
    path.write_bytes('\r\n{\r\n  "turns": ["Grüße"]\r\n}\r\n\r\n'.encode(encoding))
    assert await said(scenario_client(path)) == "Grüße"


async def test_text_may_start_with_a_bom():
    assert await said(MockLlmClient.from_scenario_json('\ufeff{"default": "a"}')) == "a"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'{"turns": [\n"a",,]}', "line 2 column 5"),
        (b'{"turns": ["\xff"]}', "not JSON"),
        pytest.param(b"[" * 200_000, "not JSON", id="deep"),
        (b'["a"]', "Expected `object`, got `array`"),
        (
            b'{"turn": []}',
            "unknown field `turn` - at `$`. The fields there are: description, rules",
        ),
        (b'{"turns": ["a", 1]}', "at `$.turns[1]`"),
        (b'{"turns": [[{"type": "tool"}]]}', "'tool' - at `$.turns[0][0].type`"),
        (b'{"turns": [[{"type": "tool_call"}]]}', "field `name` - at `$.turns[0][0]`"),
        (b'{"default": [{"type": "hang", "for": 1}]}', "`for` - at `$.default[0]`"),
        (
            b'{"default": [{"type": "completed", "usage": {"input": 1}}]}',
            "`input` - at `$.default[0].usage`",
        ),
        (b'{"rules": [{"when": {"turn": 1}, "reply": ""}]}', "`turn` - at `$.rules[0].when`"),
        (b'{"rules": [{"when": {}, "reply": "", "times": 0}]}', "at `$.rules[0].times`"),
    ],
)
def test_a_mistake_is_reported_with_the_file_and_the_place(tmp_path, content, complaint):
    path = tmp_path / "scenario.json"
    path.write_bytes(content)
    with pytest.raises(ConfigurationError, match=re.escape(complaint)) as raised:
        scenario_client(path)
    assert str(raised.value).startswith(f"{path}: ")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigurationError, match=r"absent\.json: No such file"):
        scenario_client(tmp_path / "absent.json")


async def test_a_recording_replays_event_for_event(tmp_path):
    path = tmp_path / "new" / "recording.json"
    rich = (
        Turn()
        .created("r")
        .reasoning("Hm", opaque=Opaque("p", "m", {"signature": "s"}))
        .text("a\u2028é")
        .tool_call("t", {"a": [1.5, None]}, chunk_size=2)
        .tool_call("t", "{oops}")
        .usage(Usage(1))
    )
    recorder = RecordingClient(MockLlmClient.from_turns(rich, Turn().text("a").end_abruptly()))
    heard = [await events(recorder), await events(recorder, *LATER)]
    recorder.save(path)
    assert [
        await events(scenario_client(path)),
        await events(scenario_client(path), *LATER),
    ] == heard
    assert list(path.parent.iterdir()) == [path]


async def test_a_recording_tells_conversations_apart(tmp_path):
    recorder = RecordingClient(MockLlmClient(default=lambda r: r.messages[0].text))
    for topic in ("cats", "dogs"):
        await said(recorder, topic, assistant("Sure?"), "Yes")
    recorder.save(tmp_path / "r.json")
    replay = scenario_client(tmp_path / "r.json")
    assert await said(replay, "dogs", assistant("Sure?"), "Yes") == "dogs"
    with pytest.raises(UnscriptedCallError, match="the recorded prompts"):
        await said(replay, "fish", assistant("Sure?"), "Yes")


async def test_attempts_at_one_turn_replay_in_order(tmp_path):
    recorder = RecordingClient(MockLlmClient.from_turns(Turn().error(), "ok"))
    failure, success = await events(recorder), await events(recorder)
    recorder.save(tmp_path / "r.json")
    replay = scenario_client(tmp_path / "r.json")
    assert [await events(replay) for _ in range(3)] == [failure, success, success]


async def test_several_processes_record_one_conversation(tmp_path):
    path = tmp_path / "r.json"
    path.write_text('{"default": "by hand"}')
    first = RecordingClient(MockLlmClient.from_turns("one", "stale"))
    await said(first)
    await said(first, *LATER)
    first.save(path)
    script = (
        "import asyncio, sys, mock_support as s, runably_provider_mock as m\n"
        "second = m.RecordingClient(m.MockLlmClient.from_turns('two'))\n"
        "asyncio.run(s.said(second, 'Hi', s.assistant('one'), 'Go on'))\n"
        "second.save(sys.argv[1])"
    )
    run_python(script, path)
    replay = scenario_client(path)
    answers = [await said(replay, *history) for history in (LATER, (), ("Other",))]
    assert answers == ["two", "one", "by hand"]


def run_python(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    subprocess.run(command, check=True, cwd=Path(__file__).parent)


async def test_closing_reaches_the_recorded_client_and_replays_as_a_hang(tmp_path):
    inner = MockLlmClient.from_turns(Turn().text("a", "b"), "c")
    recorder = RecordingClient(inner)
    for history, count in (((), 1), (LATER, 2)):
        stream = recorder.stream(request(*history))
        for _ in range(count):
            await anext(stream)
        await stream.aclose()
    assert inner.open_streams == 0
    recorder.save(tmp_path / "r.json")
    cut, _ = json.loads((tmp_path / "r.json").read_text())["rules"]
    assert cut["reply"] == [{"type": "text_delta", "text": "a"}, {"type": "hang"}]
    replay = scenario_client(tmp_path / "r.json")
    assert await events(replay, *LATER) == [TextDelta("c"), Completed()]


async def test_a_client_that_raised_does_not_replay_as_a_success(tmp_path):
    recorder = RecordingClient(MockLlmClient())
    with pytest.raises(UnscriptedCallError):
        await said(recorder)
    recorder.save(tmp_path / "r.json")
    assert await events(scenario_client(tmp_path / "r.json")) == []


def test_saving_never_overwrites_another_kind_of_file(tmp_path):
    path = tmp_path / "package.json"
    path.write_text('{"name": "mine"}')
    with pytest.raises(InvalidInputError, match=r"package\.json was left as it is"):
        RecordingClient(MockLlmClient()).save(path)
    assert path.read_text() == '{"name": "mine"}'
