"""Each call runs with exactly its arguments, however a gateway cuts, pads and joins them."""

import json
import random
from itertools import pairwise

import pytest
from scripted_provider import frames, gemini, in_turn, serving, stream
from scripted_streams import DIALECTS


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


@pytest.mark.slow
@pytest.mark.parametrize("provider", DIALECTS)
async def test_each_call_runs_once_in_order_with_its_own_arguments(provider):
    def put(text: str = "") -> None:
        ran.append({"text": text} if text else {})

    dice = random.Random(provider)
    for _ in range(40):
        ran = []
        meant = [dice.choice([{"text": f'{n}{{}}"\\'}] * 3 + [{}]) for n in range(4)]
        if provider != "google":
            wanted = framed(meant, dice), []
            send = frames if provider == "bedrock" else stream
            replies = [send(*DIALECTS[provider](["Done."], calls, False)) for calls in wanted]
        else:
            replies = gemini(*whole_parts(meant, dice)), gemini("Done.")
        async with serving(f"{provider}/m", in_turn(*replies), tools=[put]) as served:
            assert (await served.send()).text == "Done."
        assert ran == meant
