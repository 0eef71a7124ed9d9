import msgspec
import pytest
from openai_support import body_of, delta, endpoint, events_of, exchange, finish, only, reply_from

from runably_models import (
    Completed,
    Created,
    FinishReason,
    Opaque,
    ReasoningDelta,
    TextDelta,
    Usage,
)

CALL = {"id": "a", "function": {"name": "read", "arguments": "{}"}}


def closing(**data):
    return ReasoningDelta("", Opaque("acme", "small", data))


async def test_text_then_a_finish_then_usage():
    _, events = await exchange(
        [
            b'data: {"id":"r1","choices":[{"delta":{"role":"assistant","content":""}}]}\n\n',
            b'data: {"choices":[{"delta":{"content":"Hi"},"finish_reason":""}],"new":1}\n\n',
            b'data: {"choices":[{"delta":null,"finish_reason":"stop"}],"usage":null}\n\n',
            b'data: {"choices":[],"usage":{"prompt_tokens":3,"completion_tokens":1.0}}\n\n',
            b"data: [DONE]\n\n",
        ]
    )
    assert events == [Created("r1"), TextDelta("Hi"), Completed(usage=Usage(3, 1))]


async def test_alternatives_are_not_mixed_into_the_reply():
    other = {
        "index": 1,
        "delta": {"content": "No", "tool_calls": [CALL]},
        "finish_reason": "length",
    }
    events = await events_of(
        delta(content="Y"), {"choices": [other]}, delta(content="es"), finish()
    )
    assert events == [TextDelta("Y"), TextDelta("es"), Completed()]


async def test_a_reply_with_no_finish_reason_failed():
    _, failed = await events_of(delta(content="Hi"))
    assert failed.error.kind == "network"


@pytest.mark.parametrize(
    ("chunks", "reason", "detail"),
    [
        ([finish("length"), finish()], "length", ""),
        ([delta(tool_calls=[CALL]), finish()], "tool_calls", ""),
        ([delta(refusal="No"), delta(refusal=" way."), finish()], "content_filter", "No way."),
        ([finish("novel")], "other", "The provider's finish reason was 'novel'."),
    ],
)
async def test_finishes(chunks, reason, detail):
    assert (await events_of(*chunks))[-1] == Completed(FinishReason(reason), None, detail)


@pytest.mark.parametrize(
    ("fields", "usage"),
    [
        (
            {
                "prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 2},
                "completion_tokens_details": {"reasoning_tokens": 3},
                "total_tokens": 15,
            },
            Usage(10, 5, 4, 2, 3),
        ),
        ({"prompt_cache_hit_tokens": 4, "prompt_tokens_details": None}, Usage(10, 5, 4)),
        ({"cached_tokens": 4, "reasoning_tokens": 7, "total_tokens": 22}, Usage(10, 12, 4, 0, 7)),
    ],
)
async def test_usage_is_the_last_report_wherever_it_sits(fields, usage):
    report = {"prompt_tokens": 10, "completion_tokens": 5, **fields}
    for place in ({"usage": report}, {"x_groq": {"usage": report}}):
        events = await events_of({"usage": {"prompt_tokens": 1}}, finish(**place), {"x_groq": {}})
        assert events == [Completed(usage=usage)]


@pytest.mark.parametrize(
    "chunk",
    [
        {"error": {"message": "Over capacity", "code": 502}, **finish("error")},
        {"choices": [{"finish_reason": "error", "error": {"message": "Over capacity"}}]},
        {"x_groq": {"error": "Over capacity"}},
        {"object": "error", "message": "Over capacity", "code": 500},
    ],
)
async def test_an_error_in_a_chunk(chunk):
    _, failed = await events_of(delta(content="Hi"), chunk, finish())
    assert failed.error.kind == "server"
    assert failed.error.message.endswith("Over capacity")


async def test_an_emoji_may_be_cut_between_deltas_of_any_kind():
    def detail(text):
        return [{"type": "reasoning.text", "text": text}]

    events = await events_of(
        delta(reasoning="a\ud83d", reasoning_details=detail("a\ud83d")),
        delta(reasoning="\ude00", reasoning_details=detail("\ude00")),
        delta(content="\ud83d"),
        delta(content="\ude00\udc00", refusal="\ud83d"),
        delta(refusal="\ude00"),
        finish(),
    )
    assert events == [
        ReasoningDelta("a"),
        ReasoningDelta("😀"),
        closing(field="reasoning", reasoning_details=detail("a😀")),
        TextDelta("😀\ufffd"),
        Completed(FinishReason.CONTENT_FILTER, None, "😀"),
    ]


async def test_reasoning_in_two_fields_counts_once_and_closes_before_a_call():
    events = await events_of(delta(reasoning_content="Hm", reasoning="Hm", tool_calls=[CALL]))
    assert events[:2] == [ReasoningDelta("Hm"), closing(field="reasoning_content")]


def text_detail(text, **fields):
    return {"type": "reasoning.text", "index": 0, "text": text, **fields}


ENCRYPTED = {"type": "reasoning.encrypted", "index": 0, "data": "x"}
THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}


@pytest.mark.parametrize(
    ("deltas", "sent_back"),
    [
        (
            [delta(reasoning_content="H"), delta(content="Hi"), delta(reasoning_content="m")],
            {"reasoning_content": "Hm"},
        ),
        ([delta(reasoning="Hm", content="Hi")], {"reasoning": "Hm"}),
        (
            [delta(reasoning_text="Hm"), delta(reasoning_opaque="sig", content="Hi")],
            {"reasoning_text": "Hm", "reasoning_opaque": "sig"},
        ),
        (
            [
                delta(content=[{"type": "thinking", "thinking": "H"}, {"type": "reference"}]),
                delta(content=[{"type": "thinking", "thinking": [{"type": "text", "text": "m"}]}]),
                delta(content=[{"type": "text", "text": "Hi"}]),
            ],
            {"content": [THINKING, {"type": "text", "text": "Hi"}]},
        ),
        (
            [
                delta(reasoning_details=[text_detail("H", signature="")]),
                delta(reasoning_details=[text_detail("m")], content="Hi"),
                delta(reasoning_details=[text_detail(None, signature="s"), text_detail("More")]),
                delta(reasoning_details=[ENCRYPTED, ENCRYPTED]),
            ],
            {
                "reasoning_details": [
                    text_detail("Hm", signature="s"),
                    text_detail("More"),
                    ENCRYPTED,
                    ENCRYPTED,
                ]
            },
        ),
    ],
)
async def test_reasoning_goes_back_as_it_came_to_its_maker_alone(deltas, sent_back):
    events = await events_of(*deltas, finish())
    assert only(TextDelta, events) == [TextDelta("Hi")]
    reply = reply_from(events)
    reloaded = msgspec.json.decode(msgspec.json.encode(reply), type=type(reply))
    plain = {"role": "assistant", "content": "Hi"}
    assert (await body_of(reloaded))["messages"] == [plain | sent_back]
    for other in (endpoint(provider="other"), endpoint(model="large")):
        assert (await body_of(reloaded, to=other))["messages"] == [plain]
