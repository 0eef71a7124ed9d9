"""Workflows on the real runtime. An agent's prompt says what it is to do."""

import asyncio
import signal
import subprocess
import sys
from dataclasses import dataclass
from functools import partial

import pytest
from harness import Probe, allow_all, calls, forever, until

from runably_sdk import (
    AgentDefinition,
    AgentTool,
    ConfigurationError,
    ConversationStatus,
    Custom,
    ErrorKind,
    ExitReason,
    FinishReason,
    InvalidInputError,
    LoopConfig,
    MemoryStorage,
    MockCatalog,
    MockLlmClient,
    ModelInfo,
    ModelRef,
    NotFoundError,
    Price,
    SqliteStorage,
    Turn,
    Usage,
    WorkflowBudget,
    WorkflowInterrupted,
    default_tools,
    forget_steps,
)

REFUSAL = Turn().text("I will not.").completed(FinishReason.CONTENT_FILTER)


@dataclass
class Verdict:
    ok: bool


class Step:
    name = "step"

    def __init__(self, **options):
        self.options = options

    async def execute(self, ctx, prompt):
        return await ctx.invoke_agent(prompt, **self.options)


def script(**plans):
    """An agent prompted with NAME gives those turns, one a request, and then says "NAME done"."""
    turns = {name: iter(plan) for name, plan in plans.items()}

    def reply(request):
        name = request.messages[0].text
        turn = next(turns.get(name, iter(())), f"{name} done")
        return (Turn().text(turn) if isinstance(turn, str) else turn).usage(Usage(10))

    return MockLlmClient(default=reply)


def each(*prompts):
    return {"task": "{input}", "inputs": list(prompts)}


@pytest.fixture
def flows(rig):
    async def make(model, *, workspace=None, **options):
        store = MemoryStorage()
        r = rig(model=model, storage=store, **options)
        r.store = store
        r.session = await r.sdk.create_session(workspace)
        r.run = partial(r.sdk.run_workflow, r.session, run_id="run")
        return r

    return make


async def test_finished_steps_are_reused_until_their_session_forgets_them(flows):
    r = await flows(script())
    first = await r.run("fanout", each("a", "b"), run_id=None)
    assert (first.output, first.usage) == ("## 1. a\n\na done\n\n## 2. b\n\nb done", Usage(20))
    for conversation in await r.sdk.list_conversations(r.session):
        await r.sdk.delete_conversation(conversation.id)
    assert await r.run("fanout", each("a", "b"), run_id=first.run_id) == first
    assert r.model.call_count == 2
    await forget_steps(r.store, r.session.id)
    await r.run("fanout", each("a", "b"), run_id=first.run_id)
    assert r.model.call_count == 4


async def test_a_step_whose_record_was_never_written_is_not_paid_for_again(flows):
    r = await flows(script(a=['{"ok": true}']))
    first = await r.run(Step(output=Verdict), "a")
    await forget_steps(r.store, r.session.id)
    for _ in "from its conversation", "from its record":
        assert await r.run(Step(output=Verdict), "a") == first
    assert (first.output, r.model.call_count) == (Verdict(True), 1)


async def test_a_subagents_wait_suspends_the_run_and_all_that_was_spent_is_counted(flows):
    do = Probe("do", resource=Custom("do"))
    model = script(
        a=[calls(("agent", {"agent": "helper", "prompt": "child"}))], child=[calls("do")]
    )
    r = await flows(model, tools=[AgentTool(), do], agents=AgentDefinition("helper"))
    paused = await r.run("fanout", each("a", "b"))
    assert await r.run("fanout", each("a", "b")) == paused
    assert (paused.usage, list(paused.waits)) == (Usage(30), await r.sdk.waits())
    await r.sdk.resume(paused.waits[0].conversation, allow_all(paused))
    done = await r.run("fanout", each("a", "b"))
    assert "a done" in done.output
    assert (done.usage, model.call_count, len(do.invocations)) == (Usage(50), 5, 1)


async def test_a_typed_step_can_be_answered_by_a_host_that_does_not_know_its_type(flows):
    model = script(a=[calls("do"), "All is well.", '{"ok": true}'])
    r = await flows(model, tools=[Probe("do", resource=Custom("do"))])
    paused = await r.run(Step(output=Verdict), "a")
    await r.sdk.resume(paused.waits[0].conversation, allow_all(paused))
    assert (await r.run(Step(output=Verdict), "a")).output == Verdict(True)
    await forget_steps(r.store, r.session.id)
    assert (await r.run(Step(output=Verdict), "a")).output == Verdict(True)
    assert model.call_count == 3


@pytest.mark.parametrize(
    ("turns", "config", "exit_reason", "kind"),
    [
        ([calls("do"), Turn().error(ErrorKind.QUOTA)], {}, ExitReason.ERROR, ErrorKind.QUOTA),
        ([calls("do"), "?"], {"max_output_retries": 0}, ExitReason.ERROR, ErrorKind.INVALID_OUTPUT),
        ([calls("do"), REFUSAL], {}, ExitReason.ERROR, ErrorKind.REFUSAL),
        ([calls("do")], {"max_turns": 1}, ExitReason.MAX_TURNS, None),
    ],
)
async def test_a_failed_step_is_tried_again_without_its_effects(
    flows, turns, config, exit_reason, kind
):
    do, replies = Probe("do"), iter([*turns, '{"ok": true}'])
    r = await flows(MockLlmClient(default=lambda _: next(replies)), tools=[do])
    failed = await r.run(Step(output=Verdict), "a", config=LoopConfig(**config), context="mine")
    assert (failed.cause.exit, failed.cause.kind) == (exit_reason, kind)
    assert (await r.run(Step(output=Verdict), "a")).output == Verdict(True)
    assert [ctx.context for ctx in do.contexts] == ["mine"]


@pytest.mark.parametrize("how", ["task", "close", "step", "timeout"])
async def test_a_run_that_is_stopped_keeps_what_it_has_and_carries_on(flows, how):
    r = await flows(script(b=[Turn().text("half").hang()]))
    budget = WorkflowBudget(concurrency=1, timeout=60)
    running = asyncio.create_task(r.run("fanout", each("a", "b"), budget=budget))
    await until(lambda: "half" in r.streamed_text)
    step = (await r.sdk.list_conversations(r.session))[1].id
    match how:
        case "task":
            running.cancel()
            with pytest.raises(asyncio.CancelledError):
                await running
        case "close":
            await r.sdk.close()
            assert isinstance(await running, WorkflowInterrupted)
        case "step":
            await r.sdk.interrupt(step)
            assert isinstance(await running, WorkflowInterrupted)
        case "timeout":
            r.clock.advance(60)
            assert (await running).cause.exit is ExitReason.TIMEOUT
    assert (await r.sdk.state(step)).status is (
        ConversationStatus.UNFINISHED if how == "close" else ConversationStatus.STOPPED
    )
    assert (await r.run("fanout", each("a", "b"))).output.endswith("\n\nb done")
    assert r.model.call_count == 3


async def test_a_step_that_is_stopped_before_it_began_has_cost_nothing(flows):
    class Stuck:
        async def resolve(self, model, credential):
            await r.sdk.interrupt("run")
            await forever()

    r = await flows(script(), resolver=Stuck())
    assert await r.run(Step(), "a", model="p/any") == WorkflowInterrupted(run_id="run")


async def test_models_are_chosen_by_step_or_run_and_their_costs_are_summed(flows):
    class Resolver:
        async def resolve(self, model, credential):
            return script(a=[model.name])

    class Both:
        name = "both"

        async def execute(self, ctx, _):
            return [(await ctx.invoke_agent("a", model=name)).text for name in (None, "p/dear")]

    prices = {"cheap": Price(100_000, 0), "dear": Price(200_000, 0)}
    catalog = MockCatalog(*(ModelInfo(ModelRef("p", n), price=p) for n, p in prices.items()))
    r = await flows(script(), resolver=Resolver(), catalog=catalog)
    done = await r.run(Both(), None, model="p/cheap")
    assert (done.output, done.cost) == (["cheap", "dear"], pytest.approx(3))
    done = await r.run(Both(), None, model=script(a=["own"]))
    assert (done.output, done.cost) == (["own", "dear"], None)


async def test_mistakes_are_named(flows):
    r = await flows(script())
    with pytest.raises(ConfigurationError, match="The workflows are: fanout, review"):
        await r.run("fan", None)
    with pytest.raises(InvalidInputError, match="missing required field `inputs`"):
        await r.run("fanout", {"task": "a"})
    with pytest.raises(NotFoundError):
        await r.sdk.run_workflow("ses_none", "fanout", each("a"))
    assert "There is no agent 'nobody'" in (await r.run(Step(agent="nobody"), "a")).message


@pytest.fixture
def changed(tmp_path):
    root = tmp_path / "repo"
    subprocess.run(["git", "init", root], check=True, capture_output=True)
    (root / "app.py").write_text("print(1)\n")
    (root / ".env").write_text("hunter2\n")
    return root


async def test_reviewers_cannot_write_and_see_what_the_rules_allow(flows, changed):
    write = calls(("write", {"path": "app.py", "content": ""}))
    model = MockLlmClient.from_turns(write, "Fine.")
    r = await flows(model, workspace=changed, tools=default_tools())
    assert "Fine." in (await r.run("review", {"focuses": ["Style"]})).output
    assert "+print(1)" in model.last_prompt
    assert "hunter2" not in model.last_prompt
    assert (changed / "app.py").read_text() == "print(1)\n"


WORKER = """
import asyncio, sys
from runably_sdk import *

def log(line):
    with open("log", "a") as file:
        print(line, file=file)

def effect(name: str) -> str:
    log(f"effect {name}")
    return "ok"

def reply(request):
    name, first = request.messages[0].text, len(request.messages) == 1
    if first:
        log(f"began {name}")
        return Turn().wait(lambda: asyncio.sleep(0.02)).tool_call("effect", {"name": name})
    return Turn().wait(lambda: name == sys.argv[2] and asyncio.Event().wait()).text(f"{name} done")

async def main():
    store = SqliteStorage("state.db")
    builder = RunablySDK.builder().with_storage(store).with_toolsets([effect])
    async with builder.with_model(MockLlmClient(default=reply)).build() as sdk:
        print("ready", flush=True)
        sys.stdin.readline()
        task = {"task": "{input}", "inputs": list("abcdefgh")}
        print((await sdk.run_workflow(sys.argv[1], "fanout", task, run_id="run")).output)

asyncio.run(main())
"""
ANSWER = "\n\n".join(f"## {n}. {name}\n\n{name} done" for n, name in enumerate("abcdefgh", 1))
EACH_ONCE = [f"{what} {name}" for what in ("began", "effect") for name in "abcdefgh"]


@pytest.fixture
async def workers(rig, tmp_path):
    """Starts processes on one SQLite file. They run one id, from the same moment."""
    r = rig(storage=SqliteStorage(tmp_path / "state.db"))
    session, started = await r.sdk.create_session(), []

    async def start(count, hang_at=""):
        command = sys.executable, "-c", WORKER, session.id, hang_at
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path}
        new = [await asyncio.create_subprocess_exec(*command, **pipes) for _ in range(count)]
        started.extend(new)
        for process in new:
            assert await process.stdout.readline() == b"ready\n"
        for process in new:
            process.stdin.close()
        return new

    start.sdk = r.sdk
    yield start
    for process in started:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def printed(process):
    return (await process.communicate())[0].decode().strip()


@pytest.mark.slow
async def test_two_processes_on_one_id_pay_once(workers, tmp_path):
    assert [await printed(process) for process in await workers(2)] == [ANSWER] * 2
    assert sorted((tmp_path / "log").read_text().splitlines()) == EACH_ONCE


async def test_a_second_process_takes_over_from_one_that_is_killed(workers, tmp_path):
    log = tmp_path / "log"
    log.touch()
    [first] = await workers(1, hang_at="b")
    await until(lambda: len(log.read_text().splitlines()) == len(EACH_ONCE))
    [second] = await workers(1)
    first.send_signal(signal.SIGKILL)
    assert await printed(second) == ANSWER
    assert sorted(log.read_text().splitlines()) == EACH_ONCE
    assert await workers.sdk.unfinished() == []
