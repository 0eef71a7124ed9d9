from dataclasses import dataclass
from typing import TYPE_CHECKING

import pytest
from pydantic import BaseModel
from workflow_support import Bench, Flow, ask

from runably_models import ConfigurationError, InvalidInputError
from runably_workflow import WorkflowRegistry

if TYPE_CHECKING:
    from decimal import Decimal

    from runably_workflow import WorkflowContext


@dataclass
class Order:
    count: int


class Customer(BaseModel):
    name: str


def echo(annotation):
    async def execute(ctx: "WorkflowContext", input: annotation):
        return input

    return execute


@pytest.mark.parametrize(
    ("annotation", "given", "expected"),
    [
        (Order, {"count": 2}, Order(2)),
        ("list[Order]", [{"count": 2}], [Order(2)]),
        (Order, Order(2), Order(2)),
        (Customer, {"name": "A"}, Customer(name="A")),
        (list[Customer], [Customer(name="A")], [Customer(name="A")]),
        (dict[int, str], {1: "a"}, {1: "a"}),
        (Order | None, None, None),
    ],
)
async def test_json_data_becomes_the_workflows_own_type(annotation, given, expected):
    assert (await Bench().run(echo(annotation), given)).output == expected


async def test_input_that_does_not_fit_is_refused_before_the_run():
    with pytest.raises(InvalidInputError, match=r"'flow' cannot .* got `array` - at `\$.count`"):
        await Bench().run(echo(Order), {"count": []})

    async def hidden(ctx, input: "Decimal"):
        raise AssertionError

    with pytest.raises(InvalidInputError, match="'Decimal' is not defined"):
        await Bench().run(hidden, 1)


async def test_an_empty_run_id_is_refused():
    with pytest.raises(InvalidInputError, match="id is empty"):
        await Bench().run(ask, "a", run_id=" ")


def test_a_later_workflow_takes_the_name():
    own = Flow(ask)
    registry = WorkflowRegistry([Flow(ask), own])
    assert [*registry] == [registry.get("flow")] == [own]
    with pytest.raises(ConfigurationError, match=r"no workflow 'x'\. The workflows are: flow"):
        registry.get("x")


class Whole:
    name = "whole"

    async def execute(self, ctx, input):
        raise AssertionError


@pytest.mark.parametrize("wrong", [Whole, ask, Flow(lambda ctx, input: None), Flow(Bench)])
def test_what_is_not_a_workflow_is_refused(wrong):
    with pytest.raises(ConfigurationError, match="not a workflow"):
        WorkflowRegistry([wrong])
