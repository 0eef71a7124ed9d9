import asyncio

import pytest
from workflow_support import Bench, Flow, ask, forever, suspended, ticks

from runably_models import InvalidInputError, Usage
from runably_workflow import (
    BestEffort,
    CollectAll,
    FailFast,
    FanoutStatus,
    StepCompleted,
    StepFailed,
    StepInterrupted,
    WorkflowBudget,
    WorkflowCompleted,
    WorkflowFailed,
    WorkflowIncompleteError,
    WorkflowInterrupted,
    WorkflowSuspended,
    merge_concat,
)


async def script(step):
    word, _, delay = step.text.partition(" ")
    await (forever() if word == "hang" else ticks(int(delay or 0)))
    special = {"fail": StepFailed("No."), "wait": suspended(step.text), "stop": StepInterrupted()}
    return special.get(word) or StepCompleted(word, word, usage=Usage(1))


async def fan(inputs, budget=None, **options):
    """The fan-out's result, the ending of a run that reads its successes, and what was asked."""
    results, bench = [], Bench(script)

    async def flow(ctx, _):
        results.append(await ctx.fanout(inputs, lambda ctx, x: ctx.invoke_agent(x), **options))
        return results[0].successes

    ending = await bench.run(flow, budget=budget)
    return results[0] if results else None, ending, bench.asked


def kinds(result):
    return [type(outcome) for outcome in result.outcomes]


async def test_outcomes_are_in_the_order_of_the_inputs():
    result, ending, _ = await fan(iter(["a 60", "b 30", "c", "d"]))
    assert result.outputs == ending.output == ["a", "b", "c", "d"]
    assert ([each.usage for each in result.outcomes], ending.usage) == ([Usage(1)] * 4, Usage(4))
    assert (await fan([]))[0].outputs == []


async def test_collect_all_goes_on_and_outputs_never_has_a_hole():
    result, ending, _ = await fan(["a", "fail", "b"], policy=CollectAll(), concurrency=1)
    assert kinds(result) == [WorkflowCompleted, WorkflowFailed, WorkflowCompleted]
    assert ending.output == ["a", "b"]
    with pytest.raises(WorkflowIncompleteError, match=r"2 of 3 inputs completed\. Input 2: No\."):
        _ = result.outputs


async def test_fail_fast_cancels_the_rest():
    result, ending, asked = await fan(["a", "hang", "fail 50", "hang 2", "b"], policy=FailFast())
    assert result.status is FanoutStatus.FAILED_FAST
    stopped = WorkflowInterrupted
    assert kinds(result) == [WorkflowCompleted, stopped, WorkflowFailed, stopped, stopped]
    assert "b" not in asked
    assert ending.message == "1 of 5 inputs completed. Input 3: No."


async def test_a_workflow_can_go_on_after_failing_fast():
    async def flow(ctx, _):
        await ctx.fanout(["hang", "fail 9"], ask, policy=FailFast())
        return await ask(ctx, "instead")

    assert (await Bench(script).run(flow)).output == "instead"


async def test_best_effort_reports_its_shortfall():
    result, ending, _ = await fan(["a", "fail", "fail"], policy=BestEffort(1))
    assert (result.status, ending.output) == (FanoutStatus.COMPLETED, ["a"])
    result, ending, _ = await fan(["a", "fail", "fail"], policy=BestEffort(3))
    assert (result.status, result.shortfall) == (FanoutStatus.SHORTFALL, 2)
    assert ending.message == "1 of 3 inputs completed, and 3 are needed. Input 2: No."
    _, ending, _ = await fan(["a"], policy=BestEffort(2))
    assert ending.message == "1 of 1 inputs completed, and 2 are needed."


@pytest.mark.parametrize("policy", [CollectAll(), FailFast(), BestEffort(3)])
async def test_an_input_that_waits_holds_up_no_other(policy):
    result, ending, _ = await fan(["wait 1", "a", "wait 2"], policy=policy, concurrency=1)
    assert result.status is FanoutStatus.SUSPENDED
    assert kinds(result) == [WorkflowSuspended, WorkflowCompleted, WorkflowSuspended]
    assert [wait.id for wait in ending.waits] == ["wait 1", "wait 2"]


async def test_an_interrupted_input_leaves_the_run_interrupted():
    result, ending, _ = await fan(["stop", "a"])
    assert (result.status, type(ending)) == (FanoutStatus.INTERRUPTED, WorkflowInterrupted)


@pytest.mark.parametrize("zero", [{"concurrency": 0}, {"budget": WorkflowBudget(concurrency=0)}])
async def test_zero_concurrency_is_rejected(zero):
    result, ending, asked = await fan(["a", "b"], **zero)
    assert result.status is FanoutStatus.REJECTED_ZERO_CONCURRENCY
    assert (kinds(result), asked) == ([WorkflowFailed] * 2, [])
    assert "concurrency 0" in ending.message


async def test_a_lone_step_at_zero_concurrency_fails_and_does_not_hang():
    ending = await Bench().run(ask, "a", budget=WorkflowBudget(concurrency=0))
    assert "concurrency 0" in ending.message


async def test_bad_arguments_are_named():
    assert "not one string" in (await fan("abc"))[1].message
    assert "concurrency must be" in (await fan(["a"], concurrency=-1))[1].message
    with pytest.raises(InvalidInputError, match="min_successes"):
        BestEffort(-1)


@pytest.mark.parametrize("concurrency", [1, 3])
async def test_nested_fanouts_share_the_runs_limit_and_do_not_deadlock(concurrency):
    active, peaks = set(), []

    async def count(step):
        active.add(step.conversation)
        peaks.append(len(active))
        await ticks(10)
        active.remove(step.conversation)
        return "1"

    async def level(ctx, remaining):
        own = int(await ask(ctx, "count"))
        if not remaining:
            return own
        below = await ctx.fanout([remaining - 1] * 3, lambda ctx, n: ctx.descend(Flow(level), n))
        return own + sum(below.outputs)

    ending = await Bench(count).run(level, 3, budget=WorkflowBudget(concurrency=concurrency))
    assert (ending.output, max(peaks)) == (1 + 3 + 9 + 27, concurrency)


async def test_a_thousand_inputs_take_no_more_tasks_than_ten():
    async def most_tasks(size):
        counts = []

        async def flow(ctx, _):
            return (await ctx.fanout(map(str, range(size)), ask)).outputs

        ending = await Bench(lambda _: counts.append(len(asyncio.all_tasks())) or "").run(flow)
        assert len(ending.output) == size
        return max(counts)

    assert await most_tasks(1000) == await most_tasks(10)


def test_merging_is_verbatim():
    results = [" a\n", StepCompleted("{}", {}), WorkflowCompleted(3), StepFailed("No.")]
    assert merge_concat([*results, WorkflowInterrupted()]) == (
        "## 1.\n\n a\n\n\n## 2.\n\n{}\n\n## 3.\n\n3\n\n"
        "## 4.\n\n[Failed: No.]\n\n## 5.\n\n[Interrupted]"
    )
    assert merge_concat(["a"], ["two\nlines"]) == "## 1. two lines\n\na"


def test_merging_refuses_what_it_cannot_show():
    with pytest.raises(WorkflowIncompleteError, match="suspended"):
        merge_concat([suspended("w")])
    with pytest.raises(InvalidInputError, match="2 titles for 1"):
        merge_concat(["a"], ["x", "y"])
    with pytest.raises(InvalidInputError, match="Cannot merge a dict"):
        merge_concat([{}])
