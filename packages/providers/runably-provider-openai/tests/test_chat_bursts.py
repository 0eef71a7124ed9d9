"""A reply means the same whether its chunks come one by one or all at once."""

import json
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai_support import delta, exchange, finish, only, sse

from runably_models import (
    Completed,
    Error,
    ReasoningDelta,
    TextDelta,
    ToolCallChunk,
    ToolCallDelta,
    ToolInputProgress,
    ToolSpec,
)

WORDS = [delta(content=f"{number} ") for number in range(20)]


def arguments(text, index=0, **labels):
    return delta(tool_calls=[{"index": index, "function": {"arguments": text}, **labels}])


def opening(index):
    return delta(tool_calls=[{"index": index, "id": f"c{index}", "function": {"name": "ls"}}])


def pieces(index, value):
    return [arguments(each, index) for each in json.dumps({"p": value})]


def meaning(events):
    def stream_of(event):
        is_piece = isinstance(event, TextDelta | ReasoningDelta | ToolCallChunk)
        return (type(event), getattr(event, "index", 0)) if is_piece else (event,)

    events = (event for event in events if not isinstance(event, ToolInputProgress))
    return [
        (key, "".join(getattr(event, "text", "") for event in run))
        for key, run in groupby(events, stream_of)
    ]


async def at_once(*chunks):
    """The events of a burst, once they have been compared with those of a trickle."""
    tools = [ToolSpec("ls", "", {})]
    _, together = await exchange([sse(*chunks)], tools=tools)
    _, apart = await exchange(map(sse, chunks), tools=tools)
    assert meaning(together) == meaning(apart)
    return together


async def test_the_arguments_of_each_call_stay_its_own():
    first, second = pieces(0, 'a "b" \\ \n' * 5), pieces(1, "c" * 42)
    mixed = [chunk for pair in zip(first[:30], second[:30], strict=True) for chunk in pair]
    events = await at_once(opening(0), opening(1), *mixed, *first[30:], *second[30:], finish())
    whole = [call.arguments["p"] for call in only(ToolCallDelta, events)]
    assert whole == ['a "b" \\ \n' * 5, "c" * 42]


async def test_an_error_in_the_middle_ends_the_reply_there():
    events = await at_once(*WORDS, {**WORDS[0], "error": {"message": "Down."}}, *WORDS, finish())
    assert only(TextDelta, events)[0].text.endswith("18 19 ")
    assert isinstance(events[-1], Error)


@pytest.mark.parametrize(
    "odd",
    [
        {**WORDS[0], "usage": {"prompt_tokens": 7}},
        {**WORDS[0], "x_groq": {"usage": {"prompt_tokens": 7}}},
        {"choices": [{"delta": {"content": "cut"}, "finish_reason": "length"}]},
        {"choices": [{"delta": {"content": "other"}, "index": 1}]},
        delta(refusal="No."),
        delta(reasoning="Hm."),
        delta(content="a", reasoning_opaque="sealed"),
        delta(content="\ud83d"),
    ],
)
async def test_nothing_that_a_chunk_says_is_lost_among_its_neighbours(odd):
    assert isinstance((await at_once(*WORDS, odd, *WORDS, finish()))[-1], Completed)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["content", "reasoning", "reasoning_content", "reasoning_text"]),
            st.lists(st.text('a"\\é', max_size=2), max_size=14),
        ),
        max_size=4,
    )
)
async def test_any_runs_of_text_and_thought(runs):
    await at_once(*(delta(**{name: text}) for name, texts in runs for text in texts), finish())
