"""A runner on a scripted invoker, for workflows that are plain functions."""

import asyncio

from runably_models import Question, Wait
from runably_provider_mock import FakeClock
from runably_storage_memory import MemoryStorage
from runably_workflow import ScriptedInvoker, StepSuspended, WorkflowRunner


class Flow:
    name = "flow"

    def __init__(self, execute):
        self.execute = execute


class Bench:
    """By default an agent answers with its prompt in capitals."""

    def __init__(self, script=lambda step: step.text.upper()):
        self.script = script
        self.records = MemoryStorage()
        self.clock = FakeClock()
        self.invoker = ScriptedInvoker(lambda step: self.script(step))

    async def run(self, execute, input=None, *, run_id="run", **options):
        """No task may be left afterwards, whatever the ending."""
        self.invoker.invocations.clear()
        before = asyncio.all_tasks()
        try:
            runner = WorkflowRunner(self.invoker, self.records, self.clock)
            return await runner.run(Flow(execute), input, run_id=run_id, **options)
        finally:
            assert asyncio.all_tasks() <= before

    @property
    def asked(self):
        """The prompts that reached an agent in the last run."""
        return [step.text for step in self.invoker.invocations]


async def ask(ctx, prompt):
    return (await ctx.invoke_agent(prompt)).text


def suspended(name, **facts):
    return StepSuspended((Wait(name, "conv", "part", "ask_user", {}, Question(name)),), **facts)


async def ticks(count=50):
    for _ in range(count):
        await asyncio.sleep(0)


async def forever():
    await asyncio.Event().wait()
