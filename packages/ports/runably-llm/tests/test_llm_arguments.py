import json
import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from runably_llm import MAX_ARGUMENT_CHARACTERS, MAX_ARGUMENT_DEPTH, ReplyCalls, StreamedCall
from runably_llm.conformance import check_stream
from runably_models import (
    Completed,
    FinishReason,
    ToolCallChunk,
    ToolCallDelta,
    ToolCallStart,
    ToolInputParam,
    ToolInputProgress,
    ToolSpec,
)

TRICKY = '"\\{}[],: \n\u2028é🌍u0n'
strings = st.text(TRICKY, max_size=6)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | strings,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(strings, inner, max_size=3),
    max_leaves=6,
)
documents = st.builds(
    json.dumps,
    st.dictionaries(strings, values, max_size=4),
    ensure_ascii=st.booleans(),
    indent=st.sampled_from([None, 1, "\t"]),
)


@st.composite
def damaged(draw):
    """A document with a stretch of it replaced, which may or may not leave it valid."""
    text = draw(documents)
    start = draw(st.integers(0, len(text)))
    return (
        text[:start] + draw(st.text(TRICKY, max_size=2)) + text[start + draw(st.integers(0, 2)) :]
    )


def stream(*pieces):
    call = StreamedCall(0, "id", "t")
    events = [call.start(), *(event for piece in pieces for event in call.feed(piece))]
    events += call.finish()
    check_stream([*events, Completed(FinishReason.TOOL_CALLS)])
    return events


def meaning(*pieces):
    return [e for e in stream(*pieces) if isinstance(e, ToolInputParam | ToolCallDelta)]


def whole(*pieces):
    return meaning(*pieces)[-1]


def reference(text):
    """The object at the start of `text`, by the standard library, or None if there is none."""
    objects = []
    decoder = json.JSONDecoder(object_pairs_hook=lambda pairs: objects.append(pairs) or dict(pairs))
    try:
        value, _ = decoder.raw_decode(text.lstrip())
        json.dumps(objects, ensure_ascii=False, allow_nan=False).encode()  # No half of a character.
    except ValueError:
        return None
    return value if isinstance(value, dict) and len(value) == len(objects[-1]) else None


@settings(max_examples=200)
@given(documents | damaged(), st.data())
def test_chunk_boundaries_never_change_the_result(text, data):
    cuts = [0, *sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=5))), len(text)]
    pieces = [text[cuts[n] : cuts[n + 1]] for n in range(len(cuts) - 1)]
    assert meaning(*pieces) == meaning(*text) == meaning(text)


@settings(max_examples=300)
@given((documents | damaged()).filter(str.strip))
def test_it_agrees_with_a_json_parser(text):
    call = whole(text)
    assume(not re.match(r"\s*\{\s*\}\s*\S", text))  # That is a placeholder, and more.
    assert repr(None if call.problem else call.arguments) == repr(reference(text))


def test_each_event_comes_as_soon_as_it_can():
    call = StreamedCall(2, "id", "t")
    assert call.start() == ToolCallStart(2, "id", "t")
    assert call.feed("") == []
    assert call.feed('{"a": [1,') == [ToolCallChunk(2, '{"a": [1,')]
    assert call.feed('2], "b')[1:] == [ToolInputParam(2, "a", [1, 2])]
    assert call.feed('": 3} junk')[1:] == [
        ToolInputParam(2, "b", 3),
        ToolCallDelta(2, "id", "t", {"a": [1, 2], "b": 3}),
    ]
    assert call.feed("{}") == call.finish() == []


@pytest.mark.parametrize("text", ["", " \n", "null", "{}", " { } "])
def test_there_are_several_ways_to_give_no_arguments(text):
    assert whole(*text) == ToolCallDelta(0, "id", "t", {})


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[1]", "not a JSON object"),
        ("12", "not a JSON object"),
        ('"{}"', "not a JSON object"),
        ("call {}", "not a JSON object"),
        ('{"a": 1', "never closed"),
        ("{'a': 1}", "not valid JSON"),
        ('{"a": NaN}', "not valid JSON"),
        ('{"a": "\\ud800"}', "not valid JSON"),
        ('{"a": "\ud800"}', "not valid JSON"),
        ('{"a": 1,}', "stray comma"),
        ("{,}", "stray comma"),
        ('{"a": 1]', "stray comma or bracket"),
        ('{"a": 1, "a": 2}', "give 'a' twice"),
    ],
    ids=ascii,
)
def test_unusable_arguments_say_why(text, problem):
    call = whole(text)
    assert call.arguments == {}
    assert problem.encode() in call.problem.encode()


def test_nesting_has_a_limit():
    def nested(depth):
        return '{"a":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"

    assert whole(nested(MAX_ARGUMENT_DEPTH)).problem is None
    assert "nest deeper" in whole(nested(MAX_ARGUMENT_DEPTH + 1)).problem


def test_size_has_a_limit_which_leaves_out_what_follows_the_object():
    largest = '{"a":"' + "x" * (MAX_ARGUMENT_CHARACTERS - 8) + '"}'
    assert whole(largest + "\n").problem is None
    assert "exceed" in whole(" ", largest).problem


def test_progress_is_reported_now_and_then():
    events = stream('{"a":"', *["x" * 100] * 100, '"}')
    assert [e.characters for e in events if isinstance(e, ToolInputProgress)] == [4106, 8206]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ('{}{"a":1}', [{"a": 1}]),
        ('{ } {}\nnull{"a":1}{}', [{"a": 1}]),
        ('{"a":1}{"a":2}, {"a":3,"b":"{"}', [{"a": 1}, {"a": 2}, {"a": 3, "b": "{"}]),
        ('{"a":1}{"a":2}{"a": 1}{"a":2}', [{"a": 1}, {"a": 2}]),
        ('{"a":1}{"a":1,"b":2}', [{"a": 1}, None]),
        ('{"a":1}{"b":2}', [{"a": 1}, None]),
        ('{"a":1}{"a":', [{"a": 1}, None]),
        ('{"a":1}{a}{"a":2}', [{"a": 1}, None]),
        ('{}"a":1}', [None]),
        ('{}{"a":', [None]),
    ],
)
@pytest.mark.parametrize("cut", [list, lambda text: [text]])
def test_no_placeholder_runs_and_no_further_object_is_lost(text, meant, cut):
    call = ReplyCalls().open("id", "t")
    events = [call.start(), *(e for piece in cut(text) for e in call.feed(piece)), *call.finish()]
    check_stream([*events, Completed(FinishReason.TOOL_CALLS)])
    calls = [event for event in events if isinstance(event, ToolCallDelta)]
    assert [None if call.problem else call.arguments for call in calls] == meant
    assert len({call.call_id for call in calls}) == len(calls)


def test_an_empty_object_is_whole_at_once_only_for_a_tool_that_takes_nothing():
    closed = {"additionalProperties": False}
    schemas = {"ping": closed, "free": {}, "purge": closed | {"properties": {"days": {}}}}
    calls = ReplyCalls([ToolSpec(name, "", schema) for name, schema in schemas.items()])
    last = [type(calls.open(None, name).feed("{}")[-1]) for name in schemas]
    assert last == [ToolCallDelta, ToolCallChunk, ToolCallChunk]


def test_a_call_outside_a_reply_has_nowhere_to_put_a_further_object():
    assert whole('{"a":1}{"a":2}').arguments == {"a": 1}
