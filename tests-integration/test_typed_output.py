"""An answer as a checked value."""

from dataclasses import dataclass

import pydantic
import pytest
from harness import Probe, allow_all, calls

from runably_sdk import (
    Agent,
    Custom,
    ErrorKind,
    InvalidInputError,
    MockLlmClient,
    RunIncompleteError,
)


@dataclass
class City:
    name: str
    people: int


class Town(pydantic.BaseModel):
    name: str


OSLO = '{"name": "Oslo", "people": 7}'


@pytest.mark.parametrize(
    ("output", "answer", "value"),
    [
        (City, OSLO, City("Oslo", 7)),
        (City, f"Here it is:\r\n```json\r\n{OSLO}\r\n```\r\n", City("Oslo", 7)),
        (City, f"<think>Hm.</think>\n{OSLO}", City("Oslo", 7)),
        (Town, '{"name": "```"}', Town(name="```")),
        (list[City], f'{{"value": [{OSLO}]}}', [City("Oslo", 7)]),
        (list[int], "[1, 2]", [1, 2]),
        (int | None, '{"value": null}', None),
        (str, "Just text.", "Just text."),
    ],
)
async def test_the_answer_has_the_type_that_was_asked_for(output, answer, value):
    model = MockLlmClient.from_turns(answer)
    assert (await Agent(model).prompt("Which?", output=output)).output == value
    [request] = model.received
    assert (request.output_schema or {}).get("type") == (None if output is str else "object")
    assert ("fits this schema" in request.system.text) == (output is not str)


async def test_a_wrong_shape_is_sent_back_with_what_is_wrong(rig):
    r = rig("Oslo!", '{"name": "Oslo", "people": "many"}', OSLO)
    assert (await r.send(output=City)).output == City("Oslo", 7)
    assert "$.people" in r.model.last_prompt


async def test_a_model_that_never_gets_it_right_is_an_error(rig):
    r = rig("No.", "[" * 100_000, config={"max_output_retries": 1})
    run = await r.send(output=City)
    assert run.error.kind is ErrorKind.INVALID_OUTPUT
    with pytest.raises(RunIncompleteError):
        _ = run.output


async def test_the_type_is_given_again_on_resume(rig):
    r = rig(calls("do"), OSLO, tools=[Probe("do", resource=Custom("do"))])
    paused = await r.send(output=City)
    assert (await r.resume(allow_all(paused), output=City)).output.people == 7
    assert (await r.resume(output=City)).output.people == 7
    assert (await r.resume(output=int)).error.kind is ErrorKind.INVALID_OUTPUT


async def test_a_type_that_json_cannot_hold_is_refused_before_the_run(rig):
    with pytest.raises(InvalidInputError, match="cannot be read from JSON"):
        await rig().send(output=City | Probe)
