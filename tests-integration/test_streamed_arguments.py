"""Each call runs with exactly its arguments, however a gateway cuts, pads and joins them."""

import json
import random
from itertools import pairwise

import pytest
from scripted_provider import gemini, in_turn, serving, stream


def chat(calls):
    for index, pieces in enumerate(calls):
        for at, piece in enumerate(pieces):
            function = {"name": None if at else "put", "arguments": piece}
            yield {"choices": [{"delta": {"tool_calls": [{"index": index, "function": function}]}}]}
    yield {"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]}


def messages(calls):
    for index, pieces in enumerate(calls):
        block = {"type": "tool_use", "id": f"c{index}", "name": "put", "input": {}}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for piece in pieces:
            delta = {"type": "input_json_delta", "partial_json": piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    delta = {"type": "text_delta", "text": "Done."}
    yield {"type": "content_block_delta", "index": 9, "delta": delta}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}


def responses(calls):
    for index, pieces in enumerate(calls):
        place = {"output_index": index}
        item = {"type": "function_call", "call_id": f"c{index}", "name": "put"}
        yield {"type": "response.output_item.added", **place, "item": item}
        for piece in pieces:
            yield {"type": "response.function_call_arguments.delta", **place, "delta": piece}
        whole = "".join(pieces).removeprefix("{}")
        yield {"type": "response.output_item.done", **place, "item": item | {"arguments": whole}}
    yield {"type": "response.output_text.delta", "output_index": 9, "delta": "Done."}
    yield {"type": "response.completed", "response": {"status": "completed"}}


def cohere(calls):
    for index, pieces in enumerate(calls):
        for at, piece in enumerate(pieces):
            message = {"tool_calls": {"function": {"name": "put", "arguments": piece}}}
            kind = "tool-call-delta" if at else "tool-call-start"
            yield {"type": kind, "index": index, "delta": {"message": message}}
        yield {"type": "tool-call-end", "index": index}
    yield {"type": "content-delta", "delta": {"message": {"content": {"text": "Done."}}}}
    yield {"type": "message-end", "delta": {"finish_reason": "COMPLETE"}}


def framed(meant, dice):
    """Each call's text in pieces. Some are padded, repeated, or joined to the call before."""
    texts = []
    for at, arguments in enumerate(meant):
        text = json.dumps(arguments) * dice.choice([1, 1, 2])
        if at and arguments and meant[at - 1] and dice.random() < 0.3:
            texts[-1] += text
        else:
            texts.append(dice.choice(["", "{}"]) + text)
    for text in texts:
        cuts = sorted(dice.sample(range(len(text)), min(3, len(text))))
        yield [text[start:end] for start, end in pairwise([0, *cuts, None])]


def whole_parts(meant, dice):
    for at, arguments in enumerate(meant):
        for args in ({}, arguments) if arguments and dice.random() < 0.5 else (arguments,):
            yield {"functionCall": {"id": f"c{at}", "name": "put", "args": args}}


DIALECTS = {"groq": chat, "anthropic": messages, "openai": responses, "cohere": cohere}


@pytest.mark.parametrize("provider", [*DIALECTS, "google"])
async def test_each_call_runs_once_in_order_with_its_own_arguments(provider):
    def put(text: str = "") -> None:
        ran.append({"text": text} if text else {})

    dice = random.Random(provider)
    for _ in range(40):
        ran = []
        meant = [dice.choice([{"text": f'{n}{{}}"\\'}] * 3 + [{}]) for n in range(4)]
        if dialect := DIALECTS.get(provider):
            replies = stream(*dialect(framed(meant, dice))), stream(*dialect([]))
        else:
            replies = gemini(*whole_parts(meant, dice)), gemini("Done.")
        async with serving(f"{provider}/m", in_turn(*replies), tools=[put]) as served:
            assert (await served.send()).text == "Done."
        assert ran == meant
