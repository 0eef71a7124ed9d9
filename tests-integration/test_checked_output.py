"""A typed answer as it streams, its check, and its place on the run's last event."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest
from harness import Probe, allow_all, calls, forever, local_only, until

from runably_sdk import (
    Agent,
    AgentDefinition,
    AgentTool,
    Custom,
    ErrorKind,
    ExitReason,
    ImagePart,
    InvalidInputError,
    MemoryStorage,
    MockLlmClient,
    RunEnded,
    RunIncompleteError,
    TryAgain,
    Turn,
)


@dataclass
class Row:
    size: Literal["small", "large"]
    cents: int
    note: str


@dataclass
class Refusal:
    why: str


ROWS = [Row("small", 1250, 'a "[b]", \\ é😀'), Row("large", 70, "{c}")]
ANSWER = json.dumps({"value": [vars(row) for row in ROWS]})


@pytest.fixture(params=["local", "staged"])
def driver(request):
    return request.param


async def start(r, **options):
    runs = r.workers.runs if r.workers else r.sdk
    return await runs.start(await r.sdk.create_session(), "Go.", **options)


async def test_every_partial_value_is_of_the_type_and_true_so_far():
    agent = Agent(MockLlmClient.from_turns("[1]", Turn().text(*f"```json\n{ANSWER}\n```")))
    async with agent.stream("List them.", output=list[Row]) as stream:
        seen = [rows async for rows in stream.partial()]
    assert (seen[0], seen[-1], stream.result.output) == ([], ROWS, ROWS)
    assert len(seen) == 1 + sum(len(row.note) + 1 for row in ROWS)
    for rows in seen:
        for row, whole in zip(rows, ROWS, strict=False):
            assert (row.size, row.cents, whole.note.startswith(row.note)) == (
                whole.size,
                whole.cents,
                True,
            )


async def test_a_long_answer_is_not_read_again_for_each_piece(rig):
    pieces = ['{"value": [', *(f'"{n:020}",' for n in range(2000)), '"end"]}']
    run = await start(rig(Turn().text(*pieces)), output=list[str])
    sizes = [len(value) async for value in run.partial()]
    assert (sizes == sorted(sizes), sizes[-1], sum(sizes) < 30 * 2000) == (True, 2001, True)


@local_only
async def test_a_reader_that_lost_pieces_gets_only_the_whole(rig):
    chatty = Turn()
    for _ in range(2100):
        chatty = chatty.reasoning(".").text("a")
    run = await start(rig(chatty))
    await run.result()
    assert [text async for text in run.partial()] == ["a" * 2100]


async def test_partial_text_leaves_out_subagents_and_never_passes_for_an_answer(rig):
    task = calls(("agent", {"agent": "helper", "prompt": "Help."}))
    helper = {"tools": [AgentTool()], "agents": [AgentDefinition("helper", "Help.")]}
    run = await start(rig(task, "Helped.", Turn().text("Half").error("auth", "No."), **helper))
    texts = run.partial()
    assert await anext(texts) == "Half"
    with pytest.raises(RunIncompleteError):
        await anext(texts)


async def test_the_last_event_has_the_value(rig):
    run = await start(rig(ANSWER), output=list[Row])
    *_, last = [event async for event in run.events()]
    assert (type(last), last.result.output) == (RunEnded, ROWS)


def even(number, context):
    if number % 2:
        raise TryAgain(f"{context} wants an even one.")


async def even_at_leisure(number, context):
    return number % 2 == 0


@local_only
@pytest.mark.parametrize(
    ("check", "told"), [(even, "Kim wants"), (even_at_leisure, "not accepted")]
)
async def test_a_check_sends_an_answer_back_a_few_times(rig, check, told):
    r, options = rig("1", "2", "3", "5", "7"), {"output": int, "check": check, "context": "Kim"}
    assert (await r.send(**options)).output == 2
    assert told in r.model.received[1].messages[-1].text
    assert (await r.send(**options)).error.kind is ErrorKind.INVALID_OUTPUT
    with pytest.raises(InvalidInputError, match="same `check`"):
        await r.resume(output=int)


@local_only
async def test_a_check_that_returns_its_complaint_accepts_nothing(rig):
    r = rig("One.", "Two.")
    assert "raise `TryAgain" in (await r.send(check=lambda *_: "Too short.")).error.message
    assert (await r.send(check=lambda output, _: output)).text == "Two."


@local_only
async def test_a_check_that_fails_or_is_interrupted_accepts_nothing(rig):
    r, entered = rig("One.", "Two."), []
    assert (await r.send(check=even)).error.kind is ErrorKind.HOOK
    sent = r.start(check=lambda *given: entered.append(given) or forever())
    await until(lambda: entered)
    await r.sdk.interrupt(r.conversation)
    assert (await sent).exit is ExitReason.INTERRUPTED


@local_only
async def test_a_check_is_for_the_answer_and_not_for_a_subagents(rig):
    task, seen = calls(("agent", {"agent": "helper", "prompt": "Help."})), []
    r = rig(task, "Helped.", "Done.", tools=[AgentTool()], agents=[AgentDefinition("helper", "H.")])
    await r.send(check=lambda text, _: seen.append(text))
    assert seen == ["Done."]


@local_only
async def test_no_way_of_carrying_on_lets_an_unchecked_answer_through(rig):
    store, refund = MemoryStorage(), Probe("refund", forever, resource=Custom("refund"))
    first, options = (
        rig(calls("refund"), tools=[refund], storage=store),
        {"check": even, "output": int},
    )
    paused = await first.send(key="k", **options)
    with pytest.raises(InvalidInputError, match="same `check`"):
        await first.resume(allow_all(paused), output=int)
    await first.sdk.start_resume(first.conversation, allow_all(paused), **options)
    await until(lambda: refund.invocations)
    await first.sdk.close()
    r = rig("1", "2", tools=[refund], storage=store).take_over(first)
    assert await r.sdk.resume_due() == []
    with pytest.raises(InvalidInputError, match="same `check`"):
        await r.send(key="k", output=int)
    await r.sdk.relay.advance(r.conversation)
    assert ((await r.state()).exit, r.model.call_count) == (ExitReason.ERROR, 0)
    assert (await r.resume(**options)).output == 2


@pytest.mark.parametrize("driver", ["staged"])
async def test_a_fleet_refuses_a_check(rig):
    with pytest.raises(InvalidInputError, match="on_stop"):
        await rig().send(check=even)


async def test_a_list_of_types_gets_the_right_spelling(rig):
    r = rig('{"value": {"why": "No."}}')
    with pytest.raises(InvalidInputError, match=r"output=A \| B"):
        await r.send(output=[Row, Refusal])
    assert (await r.send(output=Row | Refusal)).output == Refusal("No.")


@pytest.mark.parametrize(
    "data", ["https://example.com/a", b"https://example.com/a", "a.png", Path("a")]
)
async def test_a_url_or_a_path_where_bytes_go_gets_the_right_spelling(rig, data):
    with pytest.raises(InvalidInputError, match="from_url"):
        await rig().send(["See.", ImagePart("image/png", data)])
    with pytest.raises(InvalidInputError, match="from_url"):
        await rig().send(["See.", ImagePart("https://example.com/a", "image/png")])
