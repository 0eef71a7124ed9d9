"""How a reply goes back. The replies here are synthetic."""

import pytest
from msgspec.structs import replace
from openai_support import assistant, call, responses
from responses_support import function_call, input_of, message, reasoning, reply_of

from runably_llm import EncodingCache
from runably_models import Opaque, ReasoningPart

RESULT = {"type": "function_call_output", "call_id": "call_1", "output": "done"}
PLAIN_CALL = {"type": "function_call", "call_id": "call_1", "name": "read", "arguments": "{}"}
SUMMARY = [{"type": "summary_text", "text": "Hm"}]


def said(text, **fields):
    return {"type": "message", "role": "assistant", "content": text, **fields}


async def test_a_reply_goes_back_item_for_item_after_a_restart():
    items = [
        reasoning(summary=SUMMARY, format="novel"),
        message("Looking.", phase="commentary"),
        reasoning("rs_2"),
        function_call(),
        message("Done.", "msg_2", phase="final_answer"),
    ]
    assert await input_of(await reply_of(*items)) == [*items, RESULT]


async def test_fields_that_only_an_output_may_have_do_not_go_back():
    reply = await reply_of(reasoning(status="completed", content=[]), message("Hi"))
    assert await input_of(reply) == [reasoning(), message("Hi")]


@pytest.mark.parametrize("other", [responses(model="large"), responses(provider="rival")])
async def test_another_model_gets_no_reasoning_and_no_item_ids(other):
    reply = await reply_of(reasoning(), function_call(), message("Hi", phase="commentary"))
    cache = EncodingCache()
    assert (await input_of(reply, cache=cache))[0] == reasoning()
    assert await input_of(reply, cache=cache, to=other) == [said("Hi"), PLAIN_CALL, RESULT]


async def test_reasoning_from_the_same_models_other_dialect_is_left_out():
    chat = ReasoningPart("Hm", Opaque("acme", "small", {"field": "reasoning"}))
    assert await input_of(assistant(chat, ReasoningPart("Unsigned"), "Hi")) == [said("Hi")]


async def test_reasoning_that_nothing_follows_is_left_out():
    assert await input_of(await reply_of(reasoning())) == []
    reply = await reply_of(reasoning(), message("Hi"), reasoning("rs_2"))
    assert await input_of(reply) == [reasoning(), message("Hi")]


@pytest.mark.parametrize(
    ("kept", "items"),
    [
        (2, [said("Hi")]),
        (4, [said("Hi", phase="commentary"), PLAIN_CALL, RESULT]),
    ],
)
async def test_a_reply_that_broke_off_inside_an_item_goes_without_reasoning_or_ids(kept, items):
    reply = await reply_of(reasoning(), message("Hi", phase="commentary"))
    assert await input_of(replace(reply, parts=(*reply.parts, call())[:kept])) == items


async def test_so_does_one_whose_call_was_given_another_id():
    reply = await reply_of(reasoning(), function_call("0"))
    first, last, _ = reply.parts
    assert await input_of(assistant(first, call("call_1"), last)) == [PLAIN_CALL, RESULT]


async def test_so_does_one_that_used_a_tool_whose_items_cannot_go_back():
    reply = await reply_of(reasoning(), {"type": "file_search_call", "id": "ws_1"}, message("Hi"))
    assert await input_of(reply) == [said("Hi")]


async def test_a_phase_goes_back_without_reasoning_too():
    unstored = reasoning(summary=SUMMARY, encrypted_content=None)
    empty = message("", "msg_0", phase="commentary")
    reply = await reply_of(unstored, empty, message("Hi", phase="final_answer"))
    assert await input_of(reply) == [said("Hi", phase="final_answer")]


async def test_reasoning_in_plain_text_goes_first_though_its_item_ended_last():
    thought = reasoning(content=[{"type": "reasoning_text", "text": "Hm"}], encrypted_content="")
    reply = await reply_of(function_call(), message("Hi"), thought)
    del thought["encrypted_content"]
    assert await input_of(reply) == [thought, said("Hi"), PLAIN_CALL, RESULT]
