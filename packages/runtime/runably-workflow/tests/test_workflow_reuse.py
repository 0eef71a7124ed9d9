import asyncio
import itertools
import random
from dataclasses import dataclass

import pytest
from workflow_support import Bench, Flow, ask, ticks

from runably_models import AgentDefinition, ImagePart, ModelRef
from runably_workflow import ScriptedInvoker, WorkflowBudget, WorkflowRunner, forget_steps


@dataclass
class Job:
    name: str


def tangle(chance):
    """Every kind of branch, each with its own delays, and all with steps that others have too."""

    async def branch(ctx, job):
        name = getattr(job, "name", job)
        await ticks(chance.randrange(30))
        first = await ask(ctx, f"edit {name}")
        return [first, await ask(ctx, "test"), await ask(ctx, "test")]

    async def inner(ctx, _):
        await ticks(chance.randrange(30))
        return (await ctx.fanout(["same", "same"], branch)).outputs

    async def outputs(fanout):
        await ticks(chance.randrange(30))
        return (await fanout).outputs

    async def output(descent):
        return (await descent).output

    async def flow(ctx, _):
        return await asyncio.gather(
            branch(ctx, "a"),
            branch(ctx, "b"),
            ask(ctx, "vote"),
            ask(ctx, "vote"),
            outputs(ctx.fanout(["x", "y"], inner)),
            outputs(ctx.fanout([Job("c"), Job("d")], branch)),
            outputs(ctx.fanout([Job("e"), Job("f")], lambda _, job: branch(ctx, job))),
            output(ctx.descend(Flow(branch), Job("g"))),
            output(ctx.descend(Flow(branch), Job("h"))),
        )

    return flow


async def test_ids_are_distinct_and_do_not_depend_on_timing():
    async def ids(seed):
        chance = random.Random(seed)

        async def script(step):
            await ticks(chance.randrange(30))
            return step.conversation

        bench, budget = Bench(script), WorkflowBudget(concurrency=1 + seed % 5)
        outcome = await bench.run(tangle(chance), budget=budget)
        assert len({step.conversation for step in bench.invoker.invocations}) == 38
        assert await bench.run(tangle(chance)) == outcome
        assert bench.asked == []
        return outcome.output

    first = await ids(0)
    for seed in range(1, 10):
        assert await ids(seed) == first


@pytest.mark.parametrize(
    "change",
    [
        {"prompt": "other"},
        {"prompt": ["b", ImagePart("image/png", b"1")]},
        {"agent": "other"},
        {"agent": AgentDefinition("helper", prompt="Be brief.")},
        {"model": "acme/large"},
        {"output": int},
    ],
)
async def test_only_the_step_whose_input_has_changed_is_asked_again(change):
    def flow(**middle):
        async def execute(ctx, _):
            await ask(ctx, "a")
            await ctx.invoke_agent(**{"prompt": "b", "agent": AgentDefinition("helper"), **middle})
            await ask(ctx, "c")

        return execute

    bench = Bench(lambda _: "1")
    await bench.run(flow())
    await bench.run(flow(**change))
    assert len(bench.asked) == 1


async def test_runs_share_nothing_with_another_id_session_or_model():
    bench = Bench()
    for options in {}, {"run_id": "2"}, {"session": "2"}, {"model": ModelRef("acme", "large")}:
        await bench.run(ask, "a", **options)
        assert bench.asked == ["a"]


async def test_plain_inputs_are_recognised_wherever_they_move():
    async def flow(ctx, inputs):
        return (await ctx.fanout(inputs, ask)).outputs

    bench = Bench()
    await bench.run(flow, ["a", "b"])
    assert (await bench.run(flow, ["new", "b", "a"])).output == ["NEW", "B", "A"]
    assert bench.asked == ["new"]


async def test_a_reused_answer_has_its_type_unless_the_type_now_refuses_it():
    refused, answers = set(), itertools.count()

    @dataclass
    class Score:
        value: int

        def __post_init__(self):
            if self.value in refused:
                raise ValueError("refused")

    async def flow(ctx, _):
        return await ctx.invoke_agent("Score it.", output=Score)

    bench = Bench(lambda _: f'{{"value": {next(answers)}}}')
    assert [(await bench.run(flow)).output for _ in range(2)] == [Score(0)] * 2
    refused.add(0)
    assert [(await bench.run(flow)).output for _ in range(2)] == [Score(1)] * 2


async def test_two_runners_may_record_the_same_step():
    both = asyncio.Barrier(2)

    async def script(_):
        await both.wait()
        return "A"

    bench = Bench()
    runner = WorkflowRunner(ScriptedInvoker(script), bench.records)
    runs = await asyncio.gather(*(runner.run(Flow(ask), "a", run_id="run") for _ in range(2)))
    assert [run.output for run in (*runs, await bench.run(ask, "a"))] == ["A"] * 3
    assert bench.asked == []


async def test_forgetting_a_session_leaves_the_others():
    bench = Bench()
    for session in "s1", "s10":
        await bench.run(ask, "a", session=session)
    await forget_steps(bench.records, "s1")
    for session, asked in ("s1", ["a"]), ("s10", []):
        await bench.run(ask, "a", session=session)
        assert bench.asked == asked
