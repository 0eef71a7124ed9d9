"""However streams are cut, repeated and reframed, a run gives exactly what the model meant."""

import json
import random
from itertools import pairwise

import httpx
import pytest
from scripted_provider import serving
from scripted_streams import DIALECTS
from strict_converse import frame

from runably_sdk import ErrorKind, TextWithdrawn

WORDS = ["row 1;\n", "row 1;\n", "row 2;\n", "1", "é😀", ' "x" ', "data: \\"]


def in_pieces(whole, dice, count=3):
    cuts = sorted(dice.sample(range(1, len(whole)), min(count, len(whole) - 1))) if whole else []
    return [whole[start:end] for start, end in pairwise([0, *cuts, None])]


class Model:
    """Makes the calls whose results it is not shown, and then gives the rest of its answer."""

    def __init__(self, dialect, dice):
        self.dialect, self.dice = dialect, dice
        self.calls = [
            {"key": f"k{n}", "days": dice.randint(1, 99)} for n in range(dice.randrange(4))
        ]
        self.left = dice.choices(WORDS, k=8)
        self.answer = "".join(self.left)
        self.faults = dice.choices(["cut", "cut", "reworded", "limit", "empty", None], k=4)

    def __call__(self, body):
        dice, shown = self.dice, json.dumps(body)
        fault = self.faults.pop() if self.faults else None
        assert "Draft" not in shown
        due = [json.dumps(call) for call in self.calls if f"put {call['key']}." not in shown]
        calls = [dice.choice(["", "{}"]) + text * dice.choice([1, 1, 2]) for text in due]
        words, limited = [] if calls else self.left, False
        if fault == "empty":
            words, calls = [], []
        elif fault == "reworded":
            words = ["Draft: ", *words]
        elif fault == "limit" and len(words) > 1:
            at = dice.randrange(1, len(words))
            words, self.left, limited = words[:at], words[at:], True
        texts = in_pieces("".join(words), dice) if words else []
        events = self.dialect(texts, [in_pieces(call, dice) for call in calls], limited)
        *first, last = map(self.framed, events)
        data = b"".join(first)
        broken = fault in ("cut", "reworded")
        return httpx.Response(
            200,
            content=self.in_reads(data[: dice.randint(0, len(data))] if broken else data + last),
        )

    def framed(self, event):
        if isinstance(event, tuple):
            return frame(*event)
        end, lead = self.dice.choice(["\n", "\r\n"]), self.dice.choice(["data: ", ": ping\ndata:"])
        text = json.dumps(event, ensure_ascii=self.dice.random() < 0.5)
        return f"{lead}{text}{end}{end}".encode()

    async def in_reads(self, data):
        for piece in in_pieces(data, self.dice, 6):
            yield piece


@pytest.mark.slow
@pytest.mark.parametrize("provider", DIALECTS)
async def test_a_completed_run_has_exactly_the_text_and_the_calls_that_were_meant(provider):
    async def put(key: str = "", days: int = 0) -> str:
        ran.append({"key": key, "days": days})
        return f"put {key}."

    withdrawals = resumes = 0
    for seed in range(60):
        ran, model = [], Model(DIALECTS[provider], random.Random(seed))
        async with serving(
            f"{provider}/m", model, tools=[put], config={"max_retries": 9}
        ) as served:
            run = await served.send()
            while run.error and run.error.kind is ErrorKind.OUTPUT_LIMIT:
                run, resumes = await served.sdk.resume("c"), resumes + 1
        assert (run.text, ran) == (model.answer, model.calls), seed
        withdrawals += len(served.only(TextWithdrawn))
    assert min(withdrawals, resumes) > 10
