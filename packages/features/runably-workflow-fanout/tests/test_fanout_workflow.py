import pytest

from runably_models import InvalidInputError
from runably_storage_memory import MemoryStorage
from runably_workflow import ScriptedInvoker, StepFailed, WorkflowBudget, WorkflowRunner
from runably_workflow_fanout import FanoutWorkflow


async def fanout(**input):
    invoker = ScriptedInvoker(lambda step: StepFailed("No.") if "bad" in step.text else step.text)
    runner, budget = WorkflowRunner(invoker, MemoryStorage()), WorkflowBudget(concurrency=1)
    ending = await runner.run(FanoutWorkflow(), input, run_id="run", budget=budget)
    return ending, invoker.invocations


async def test_each_input_takes_its_place_in_the_task_as_plain_text():
    ending, steps = await fanout(task="{a} {input}!", inputs=["x", "{input}\\1"], agent="explore")
    assert ending.output == "## 1. x\n\n{a} x!\n\n## 2. {input}\\1\n\n{a} {input}\\1!"
    assert {step.agent for step in steps} == {"explore"}


async def test_with_no_placeholder_the_input_follows_and_a_long_title_is_shortened():
    ending, _ = await fanout(task="Sum up.", inputs=["x" * 81])
    assert ending.output == f"## 1. {'x' * 80}…\n\nSum up.\n\n{'x' * 81}"


async def test_a_failure_fails_the_run_unless_it_is_allowed_for():
    ending, steps = await fanout(task="Do", inputs=["bad", "a"])
    assert ending.message == "1 of 2 inputs completed, and 2 are needed. Input 1: No."
    assert len(steps) == 2
    ending, steps = await fanout(task="Do", inputs=["bad", "a"], fail_fast=True)
    assert (ending.message, len(steps)) == ("0 of 2 inputs completed. Input 1: No.", 1)
    ending, _ = await fanout(task="Do", inputs=["bad", "a"], min_successes=1)
    assert ending.output == "## 1. bad\n\n[Failed: No.]\n\n## 2. a\n\nDo\n\na"


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"task": " "}, "`task` is empty"),
        ({"inputs": []}, "at least one input"),
        ({"inputs": "a"}, "Expected `array`"),
        ({"min_successes": 2}, "from 0 to 1"),
        ({"min_successes": 1, "fail_fast": True}, "not both"),
        ({"failfast": True}, "unknown field `failfast`"),
    ],
)
async def test_bad_input_is_refused(change, problem):
    with pytest.raises(InvalidInputError, match=problem):
        await fanout(**{"task": "Do", "inputs": ["a"], **change})
