import asyncio

import pytest
from workflow_support import Bench, Flow, ask, forever, suspended, ticks

from runably_models import ExitReason, InvalidInputError, Usage
from runably_tool import Cancellation
from runably_workflow import (
    StepCompleted,
    StepFailed,
    StepInterrupted,
    WorkflowBudget,
    WorkflowCompleted,
    WorkflowFailed,
    WorkflowIncompleteError,
    WorkflowInterrupted,
    WorkflowSuspended,
)


async def two_steps(ctx, _):
    return await ask(ctx, "a") + await ask(ctx, "b")


async def test_usage_and_cost_are_summed_and_include_reused_steps():
    bench = Bench(lambda step: StepCompleted(step.text, step.text, usage=Usage(3, 1), cost=0.25))
    expected = WorkflowCompleted("ab", run_id="run", usage=Usage(6, 2), cost=0.5)
    assert await bench.run(two_steps) == expected
    assert await bench.run(two_steps) == expected
    assert bench.asked == []


async def test_one_unknown_cost_makes_the_sum_unknown():
    bench = Bench(lambda step: StepCompleted("", "", cost=None if step.text == "a" else 1))
    assert (await bench.run(two_steps)).cost is None


@pytest.mark.parametrize(
    ("step", "ending", "advice"),
    [
        (StepFailed("No credit."), WorkflowFailed, "It failed. No credit. Run the same id"),
        (suspended("w"), WorkflowSuspended, "Answer its `waits`"),
        (StepInterrupted(), WorkflowInterrupted, "interrupted"),
    ],
)
async def test_a_step_that_does_not_complete_ends_the_run_and_is_tried_again(step, ending, advice):
    bench = Bench(lambda asked: step if asked.text == "b" else "1")
    outcome = await bench.run(two_steps)
    assert type(outcome) is ending
    with pytest.raises(WorkflowIncompleteError, match=advice):
        _ = outcome.output
    bench.script = lambda _: "2"
    assert (await bench.run(two_steps)).output == "12"
    assert bench.asked == ["b"]


@pytest.mark.parametrize(
    ("step", "ending"),
    [
        (StepFailed("No."), WorkflowCompleted),
        (suspended("w"), WorkflowSuspended),
        (StepInterrupted(), WorkflowInterrupted),
    ],
)
async def test_a_workflow_may_get_over_a_failure_but_cannot_hide_unfinished_work(step, ending):
    async def heedless(ctx, _):
        await ctx.invoke_agent("a")

    assert type(await Bench(lambda _: step).run(heedless)) is ending


async def test_a_workflow_that_raises_has_failed():
    async def broken(ctx, _):
        return {}[await ask(ctx, "a")]

    outcome = await Bench().run(broken)
    assert outcome.message == "The workflow raised KeyError('A')."
    assert isinstance(outcome.cause, KeyError)


async def test_the_other_branches_of_a_gather_go_on_until_they_end_or_wait():
    async def script(step):
        await ticks(0 if step.text == "wait 1" else 20)
        return suspended(step.text) if "wait" in step.text else "ok"

    async def branch(ctx):
        await ask(ctx, "a")
        await ctx.fanout(["b", "c"], ask, concurrency=1)
        await ask(ctx, "wait 2")

    async def flow(ctx, _):
        await asyncio.gather(ask(ctx, "wait 1"), branch(ctx))

    outcome = await Bench(script).run(flow)
    assert [wait.id for wait in outcome.waits] == ["wait 1", "wait 2"]


async def test_a_failure_stops_the_other_branches_of_a_gather():
    async def dawdle(ctx):
        await ask(ctx, "quick")
        await forever()

    async def script(step):
        await {"hang": forever, "fail": ticks, "quick": lambda: ticks(0)}[step.text]()
        return StepFailed("No.") if step.text == "fail" else "ok"

    async def flow(ctx, _):
        await asyncio.gather(ask(ctx, "hang"), ask(ctx, "fail"), dawdle(ctx))

    outcome = await Bench(script).run(flow)
    assert (outcome.message, outcome.cause.message) == ("No.", "No.")


@pytest.mark.parametrize(
    ("other", "ending"), [(suspended("2"), WorkflowSuspended), (StepFailed("No."), WorkflowFailed)]
)
async def test_a_task_group_ends_the_run_as_its_tasks_did(other, ending):
    async def flow(ctx, _):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(ask(ctx, "a"))
            tasks.create_task(ask(ctx, "b"))

    bench = Bench(lambda step: suspended("1") if step.text == "a" else other)
    assert type(await bench.run(flow)) is ending


async def nested(ctx, _):
    async def inner(ctx, name):
        return await ctx.fanout([f"{name}{n}" for n in range(3)], ask)

    return await ctx.fanout(["a", "b", "c"], inner)


@pytest.mark.parametrize("moment", range(30))
async def test_cancelling_the_caller_at_any_moment_leaves_nothing_and_loses_nothing(moment):
    answered = []

    def script(step):
        answered.append(step.text)
        return step.text

    bench = Bench(script)
    running = asyncio.create_task(bench.run(nested))
    await ticks(moment)
    assert running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert isinstance(await bench.run(nested), WorkflowCompleted)
    assert sorted(answered) == [f"{name}{n}" for name in "abc" for n in range(3)]


async def test_a_cancellation_ends_the_run_even_if_the_workflow_swallows_it():
    seen = []

    async def stubborn(ctx, _):
        for prompt in "ab":
            try:
                await ask(ctx, prompt)
            except asyncio.CancelledError:
                seen.append(ctx.cancellation.cancelled)

    bench, cancellation = Bench(lambda _: forever()), Cancellation()
    running = asyncio.create_task(bench.run(stubborn, cancellation=cancellation))
    await ticks()
    cancellation.cancel()
    assert await running == WorkflowInterrupted(run_id="run")
    assert (bench.asked, seen) == (["a"], [True, True])


async def test_the_timeout_is_for_each_invocation_from_when_its_turn_comes():
    async def flow(ctx, _):
        return await asyncio.gather(ctx.invoke_agent("a"), ctx.invoke_agent("b"))

    bench = Bench(lambda step: forever() if step.text == "a" else "B")
    running = asyncio.create_task(bench.run(flow, budget=WorkflowBudget(concurrency=1, timeout=5)))
    assert await bench.clock.next_timer() == 5
    slow, quick = (await running).output
    assert (slow.exit, slow.message) == (ExitReason.TIMEOUT, "The agent took more than 5 s.")
    assert slow.conversation == bench.invoker.invocations[0].conversation
    assert (quick.text, bench.clock.pending) == ("B", 0)


async def test_descents_stop_at_the_budgets_depth():
    async def recurse(ctx, _):
        await ask(ctx, f"at {ctx.depth}")
        return await ctx.descend(Flow(recurse), None)

    bench = Bench()
    assert "nest 3 deep" in (await bench.run(recurse)).message
    assert bench.asked == ["at 0", "at 1", "at 2", "at 3"]


async def test_a_context_is_of_no_use_outside_its_run():
    async def leak(ctx, _):
        return ctx

    ctx = (await Bench().run(leak)).output
    with pytest.raises(InvalidInputError, match="another run"):
        await ctx.invoke_agent("a")


@pytest.mark.parametrize("limits", [{"concurrency": -1}, {"depth": 1.5}, {"timeout": 0}])
def test_a_budget_refuses_nonsense(limits):
    with pytest.raises(InvalidInputError, match=next(iter(limits))):
        WorkflowBudget(**limits)
