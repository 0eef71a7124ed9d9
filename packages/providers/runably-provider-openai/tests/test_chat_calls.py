"""Tool calls, from fragments labelled in every way that servers label them."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai_support import delta, events_of, finish, only

from runably_llm_http import safe_tool_name
from runably_models import (
    TextDelta,
    ToolCallChunk,
    ToolCallDelta,
    ToolCallStart,
    ToolInputParam,
    ToolSpec,
)

TOOLS = [ToolSpec(name, "", {}) for name in ("ls", "read", "read_all", "web.get")]
X, Y = '{"p":"x"}', '{"p":"y"}'
LS_X, LS_Y = ("ls", {"p": "x"}), ("ls", {"p": "y"})


def part(index=None, call_id=None, name=None, text=None):
    fragment = {"index": index, "id": call_id, "function": {"name": name, "arguments": text}}
    return delta(tool_calls=[fragment])


async def calls_in(*parts, reason="tool_calls", tools=TOOLS):
    events = await events_of(*parts, finish(reason), tools=tools)
    starts = only(ToolCallStart, events)
    assert [start.index for start in starts] == list(range(len(starts)))
    return sorted(only(ToolCallDelta, events), key=lambda call: call.index)


async def test_a_call_is_whole_the_moment_its_object_closes():
    events = await events_of(
        part(0, "a", "ls", ""),
        delta(content="1"),
        part(0, text='{"p":'),
        part(0, text='"x"}'),
        delta(content="2"),
        tools=TOOLS,
    )
    assert events[:-1] == [
        ToolCallStart(0, "a", "ls"),
        TextDelta("1"),
        ToolCallChunk(0, '{"p":'),
        ToolCallChunk(0, '"x"}'),
        ToolInputParam(0, "p", "x"),
        ToolCallDelta(0, "a", "ls", {"p": "x"}),
        TextDelta("2"),
    ]


CASES = {
    "interleaved": (
        [(0, "a", "ls", "{"), (1, "b", "ls", Y), (0, "", "", X[1:])],
        [LS_X, LS_Y],
    ),
    "interleaved by id alone": (
        [(0, "a", "ls", "{"), (0, "b", "ls", "{"), (0, "a", "", X[1:]), (0, "b", "", Y[1:])],
        [LS_X, LS_Y],
    ),
    "no labels, and equal calls": ([(None, None, "ls", X)] * 2, [LS_X, LS_X]),
    "no labels, and no arguments": (
        [(None, None, "read"), (None, None, "ls"), (None, None, "read", "null")],
        [("read", {}), ("ls", {}), ("read", {})],
    ),
    "an index that counts fragments": ([(0, "a", "ls", "{"), (1, None, None, X[1:])], [LS_X]),
    "a new id on each fragment": (
        [(0, "a", "ls", ""), (0, "b", None, "{"), (0, "c", "ls", X[1:])],
        [LS_X],
    ),
    "a space before the arguments": (
        [(0, "a", "ls", X), (0, "b", "ls", " "), (0, None, None, Y)],
        [LS_X, LS_Y],
    ),
    "one id for all": ([(0, "a", "ls", X), (0, "a", "ls", Y)], [LS_X, LS_Y]),
    "a late name keeps its place": (
        [(0, "a", None, X), (1, "b", "ls", Y), (0, None, "ls")],
        [LS_X, LS_Y],
    ),
    "a name in pieces": (
        [(0, "a", "re"), (0, None, "ad"), (0, None, "_all"), (0, None, None, "{}")],
        [("read_all", {})],
    ),
    "a finished call sent again": (
        [(0, "a", "ls", "{"), (0, "", "", X[1:]), (0, "a", "ls", X)],
        [LS_X],
    ),
    "a placeholder": ([(0, "a", "ls", "{}"), (0, None, None, X)], [LS_X]),
    "a placeholder, with every label each time": (
        [(0, "a", "ls", "{}"), (0, "a", "ls", X), (0, "a", "ls", X)],
        [LS_X],
    ),
    "placeholders for all, and then the arguments": (
        [(0, "a", "ls", "{}"), (1, "b", "ls", "{}"), (1, "", "", Y), (0, "", "", X)],
        [LS_X, LS_Y],
    ),
    "two empty calls with no labels": ([(None, None, "ls", "{}")] * 2, [("ls", {})] * 2),
    "two objects in one call": (
        [(0, "a", "ls", X + Y), (1, "b", "read", "{}")],
        [LS_X, LS_Y, ("read", {})],
    ),
    "a label sent again": (
        [(0, "a", "ls", X), (0, "a", "ls", ""), (0, "a", "read", "{}"), (0, "z", "", "")],
        [LS_X, ("read", {})],
    ),
    "arguments as an object": ([(0, 7, "ls", {"p": "x"})], [LS_X]),
    "an empty fragment": ([(0, "a", "ls", X), (1,)], [LS_X]),
    "no name at all": ([(0, "a", None, X)], [("", {"p": "x"})]),
    "an unknown tool": ([(0, "a", "rm")], [("rm", {})]),
    "an adapted name": ([(0, "a", safe_tool_name("web.get"))], [("web.get", {})]),
    "a cut emoji": (
        [(0, "a", "ls", '{"p":"\ud83d'), (0, None, None, '\ude00"}')],
        [("ls", {"p": "😀"})],
    ),
}


@pytest.mark.parametrize(("fragments", "meant"), CASES.values(), ids=CASES)
async def test_the_calls_that_the_model_meant(fragments, meant):
    calls = await calls_in(*(part(*fragment) for fragment in fragments))
    assert [(call.name, call.arguments) for call in calls] == meant
    assert all(call.call_id and not call.problem for call in calls)


@given(
    names=st.lists(st.sampled_from(["ls", "read", "read_all"]), min_size=1, max_size=4),
    cuts=st.lists(st.integers(0, 25), max_size=5),
    index=st.sampled_from([lambda n: n, lambda n: n + 3, lambda n: 0, lambda n: None]),
    call_id=st.sampled_from([lambda n: f"call_{n}", lambda n: "call_0", lambda n: None]),
    repeat_id=st.booleans(),
    repeat_name=st.booleans(),
)
async def test_calls_in_sequence_survive_any_labelling(
    names, cuts, index, call_id, repeat_id, repeat_name
):
    meant = [(name, {"n": n, "o": {"s": "{ x"}}) for n, name in enumerate(names)]
    parts = []
    for n, (name, arguments) in enumerate(meant):
        text = json.dumps(arguments)
        first, *rest = (text[start:end] for start, end in pairwise([0, *sorted(cuts), None]))
        parts.append(part(index(n), call_id(n), name, first))
        labels = index(n), call_id(n) if repeat_id else None, name if repeat_name else None
        parts += [part(*labels, piece) for piece in rest]
    assert [(call.name, call.arguments) for call in await calls_in(*parts)] == meant


async def test_missing_ids_are_made_up_and_distinct():
    first, second = await calls_in(part(0, None, "ls"), part(1, None, "ls"))
    assert first.call_id != second.call_id


@pytest.mark.parametrize("reason", ["length", "content_filter", "error"])
@pytest.mark.parametrize("rest", ["", '{"p":'])
async def test_a_call_that_was_cut_is_never_whole(reason, rest):
    parts = part(0, "a", "ls", X), part(1, "b", "ls"), part(2, "c", "ls", rest)
    assert [call.call_id for call in await calls_in(*parts, reason=reason)] == ["a", "b"]


async def test_bad_arguments_are_a_problem_for_the_model():
    calls = await calls_in(part(0, "a", "ls", '{"p":'), part(1, "b", "ls", "[1]"))
    assert [call.problem for call in calls] == [
        "the JSON object is never closed",
        "they are not a JSON object",
    ]
