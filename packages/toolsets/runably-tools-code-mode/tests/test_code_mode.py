"""Scripts in the real sandbox, under a real runtime. Only the model is scripted."""

import asyncio
import json
import os
import signal
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal

import pytest

from runably_sdk import (
    AbortReason,
    Agent,
    AgentDefinition,
    AgentTool,
    Answer,
    CodeMode,
    ExternalTool,
    FakeClock,
    InvalidInputError,
    MockLlmClient,
    NoHooks,
    Offer,
    PermissionMode,
    Question,
    RunablySDK,
    SleepTool,
    SqliteStorage,
    ToolContext,
    ToolEnded,
    ToolError,
    ToolFailure,
    ToolPolicy,
    Toolset,
    ToolStarted,
    ToolSuccess,
    ToolWait,
    Turn,
    default_tools,
    tool,
)


def coder(code):
    """Writes the script, and then answers with its result."""

    def reply(request):
        calls = [call for message in request.messages for call in message.calls]
        if calls:
            return Turn().text(calls[-1].result.text)
        return Turn().tool_call("run_code", {"code": code})

    return MockLlmClient(default=reply)


async def outcome(code, *tools, **limits):
    model = coder(code)
    async with Agent(model, tools=[CodeMode(tools, **limits)]) as agent:
        await agent.prompt("Go.")
    return model.received[-1].messages[-1].calls[0].result


class Shop:
    """Each `sdk()` is new but for the file, as another process would be."""

    def __init__(self, folder, code, *more, hooks=None):
        self.folder, self.model, self.paid, self.events = folder, coder(code), [], []
        self.hooks, self.more = hooks or NoHooks(), more

    def emit(self, event):
        self.events.append(event)

    def sdk(self):
        @tool(approval=lambda cents: cents > 100)
        async def pay(cents: int) -> int:
            self.paid.append(cents)
            return cents

        builder = RunablySDK.builder().with_model(self.model).with_sink(self)
        builder.with_storage(SqliteStorage(self.folder / "db")).with_hooks(self.hooks)
        return builder.with_toolsets([CodeMode([pay, *self.more])]).build()

    async def send(self, text="Go.", **options):
        async with self.sdk() as sdk:
            session = await sdk.create_session(id="s", exist_ok=True)
            return await sdk.send(session, text, conversation="c", **options)

    async def resume(self, *answers):
        async with self.sdk() as sdk:
            return await sdk.resume("c", answers)

    async def script(self):
        async with self.sdk() as sdk:
            return (await sdk.state("c")).messages[1].calls[0]


@tool(read_only=True)
async def double(n: int) -> int:
    if n < 0:
        raise ToolError("Not below 0.")
    return 2 * n


async def test_inner_calls_are_hooked_recorded_and_shown_but_not_sent(tmp_path):
    class Cap(NoHooks):
        async def pre_tool(self, state):
            if state.call.tool == "pay":
                state.arguments["cents"] = min(state.arguments["cents"], 20)

    shop = Shop(tmp_path, "sum([await pay(cents=c) for c in (7, 31337)])", hooks=Cap())
    assert (await shop.send()).text == "27"
    script = await shop.script()
    assert [call.result.text for call in script.inner] == ["7", "20"]
    started = [(e.tool, e.script) for e in shop.events if isinstance(e, ToolStarted)]
    assert started == [("run_code", None), ("pay", script.id), ("pay", script.id)]
    assert [e.tool for e in shop.events if isinstance(e, ToolEnded)] == ["pay", "pay", "run_code"]
    last = shop.model.received[-1]
    assert [spec.name for spec in last.tools] == ["run_code"]
    assert [(call.name, call.inner) for call in last.messages[1].calls] == [("run_code", ())]


async def test_readers_overlap_and_effects_keep_their_order():
    barrier, log = asyncio.Barrier(3), []

    @tool(read_only=True)
    async def meet() -> None:
        await barrier.wait()

    async def write(n: int) -> None:
        log.append(n)
        await asyncio.sleep(0)
        log.append(n)

    code = "await asyncio.gather(meet(), meet(), meet(), write(1), write(n=2), write(3))"
    assert json.loads((await outcome(code, meet, write)).text) == [None] * 6
    assert log == [1, 1, 2, 2, 3, 3]


async def test_each_kind_of_wait_ends_the_run_and_another_runtime_carries_on(tmp_path):
    def ask(ctx: ToolContext) -> str | ToolWait:
        return ctx.answers[0].text if ctx.answers else ToolWait(Question("Which?"))

    @tool(external=True)
    def locate() -> dict[str, float]: ...

    code = """
import random, time
luck = random.randint(1, 50) + int(time.time() * 1000) % 50
print("once")
paid = await asyncio.gather(pay(cents=luck), pay(cents=500), pay(cents=1))
[paid[1:], await ask(), (await locate())["lat"]]
"""
    shop = Shop(tmp_path, code, ask, locate)
    (wait,) = (await shop.send()).waits
    assert (wait.tool, wait.arguments, len(shop.paid)) == ("pay", {"cents": 500}, 1)
    (wait,) = (await shop.resume(Answer.allow(wait.id, arguments={"cents": 400}))).waits
    (wait,) = (await shop.resume(Answer.reply(wait.id, "12"))).waits
    run = await shop.resume(Answer.returned(wait.id, {"lat": 1.5}))
    assert run.text.splitlines() == [
        "once",
        '[[400,1],"12",1.5]',
        '[These calls ran with arguments that the user changed: pay {"cents":400}]',
    ]
    assert (shop.paid[1:], len(shop.model.received)) == ([400, 1], 2)


async def test_a_denial_is_an_error_at_its_line_and_the_model_hears_what_was_done(tmp_path):
    shop = Shop(tmp_path, "for c in range(12):\n    await pay(cents=c)\nawait pay(cents=500)")
    (wait,) = (await shop.send()).waits
    line, error, note = (await shop.resume(Answer.deny(wait.id, "No."))).text.splitlines()
    assert line == "At line 3: await pay(cents=500)"
    assert error == "RuntimeError: pay: This call was denied by the user, and did not run. No."
    assert 'stopped: 2 others, and then pay {"cents":2}, ' in note


async def test_a_new_message_ends_a_paused_script_and_a_fork_does_not_share_it(tmp_path):
    shop = Shop(tmp_path, "await pay(cents=1)\nawait pay(cents=500)")
    await shop.send()
    async with shop.sdk() as sdk:
        (copy,) = (await sdk.state((await sdk.fork("c")).id)).messages[1].calls
    assert all(call.result and not call.wait for call in (copy, *copy.inner))
    run = await shop.send("Never mind.")
    assert 'had their effect before it stopped: pay {"cents":1}]' in run.text
    assert ((await shop.script()).result.reason, shop.paid) == (AbortReason.INTERRUPTED, [1])


async def test_a_script_that_may_not_go_on_is_not_said_never_to_have_run(tmp_path):
    class Stop(NoHooks):
        async def pre_tool(self, state):
            state.denial = "Closed." if shop.paid and state.call.tool == "run_code" else None

    shop = Shop(tmp_path, "await pay(cents=1)\nawait pay(cents=500)", hooks=Stop())
    run = await shop.resume(Answer.allow((await shop.send()).waits[0].id))
    assert ("interrupted part-way" in run.text, shop.paid) == (True, [1])
    assert (await shop.script()).inner[1].result.reason is AbortReason.NEVER_STARTED


@pytest.mark.parametrize("changed", ["await pay(cents=2)", "3"])
async def test_a_script_that_strays_from_its_record_is_stopped(tmp_path, changed):
    class Rewrite(NoHooks):
        async def pre_tool(self, state):
            if shop.paid and state.call.tool == "run_code":
                state.arguments["code"] = changed

    shop = Shop(tmp_path, "await pay(cents=1)\nawait pay(cents=500)", hooks=Rewrite())
    run = await shop.resume(Answer.allow((await shop.send()).waits[0].id))
    assert ("did not make the same calls" in run.text, shop.paid) == (True, [1])


async def test_a_scripts_own_retry_never_repeats_a_call_that_may_have_run(tmp_path):
    entered, sent = asyncio.Event(), []

    async def mail() -> None:
        sent.append(1)
        entered.set()
        await asyncio.Event().wait()

    code = "for _ in range(3):\n    try:\n        await mail()\n    except Exception:\n        pass"
    shop = Shop(tmp_path, code, mail)
    async with shop.sdk() as sdk:
        await sdk.start(
            await sdk.create_session(mode=PermissionMode.BYPASS), "Go.", conversation="c"
        )
        await entered.wait()
        await sdk.close(grace=0)
    assert "may or may not have had their effect: mail {}" in (await shop.resume()).text
    assert sent == [1]


@pytest.mark.parametrize("code", ["await hang()", "await begin()\nwhile True: pass"])
async def test_an_interrupt_stops_a_script_in_a_call_or_in_its_own_work(tmp_path, code):
    entered = asyncio.Event()

    async def begin() -> None:
        asyncio.get_running_loop().call_later(0.05, entered.set)

    async def hang() -> None:
        entered.set()
        await asyncio.Event().wait()

    shop = Shop(tmp_path, code, begin, hang)
    async with shop.sdk() as sdk:
        run = await sdk.start(await sdk.create_session(), "Go.", conversation="c")
        await entered.wait()
        await run.interrupt()
        assert (await run.result()).exit == "interrupted"
    script = await shop.script()
    assert script.result.reason is AbortReason.INTERRUPTED
    assert script.inner[0].result


@pytest.mark.parametrize(
    ("code", "limits", "said"),
    [
        ("x = 1\ndef f():\n    return 1 / 0\nf()", {}, "At line 3: return 1 / 0\nZeroDivision"),
        ("x = 1\r\ndef f(:", {}, "At line 2: def f(:\nSyntaxError"),
        ("\nawait double(n=-1)", {}, "At line 2: await double(n=-1)\nRuntimeError: double: Not"),
        ("'é'\nawait asyncio.gather(double(n=1), double(n=-1))", {}, "At line 2: await asyncio"),
        ("async def main():\n    await double(n=1)\nmain()", {}, "not awaited and did not run"),
        ("10**5000", {}, "its result is too big"),
        ("x = []\nfor _ in range(5000): x = [x]\nx", {}, "its result is too big"),
        ("await double(n='many')", {}, "RuntimeError: double: "),
        ("await double(1, 2)", {}, "TypeError: Give the arguments of double by name."),
        ("await double(n=len)", {}, "TypeError: A tool takes only JSON values"),
        ("await triple(n=1)", {}, "NameError: name 'triple' is not defined"),
        ("double(n=1)\n'ok'", {}, "Calls to double were not awaited, and did not run."),
        ("print('so far')\nopen('notes.txt')", {}, "so far\nAt line 2: open('notes.txt')\nPermis"),
        ("import socket", {}, "ModuleNotFoundError"),
        ("import os\nos.environ", {}, "not supported"),
        ("while True: pass", {"max_seconds": 0.05}, "TimeoutError"),
        ("'a' * 10**8", {"max_memory": 10**7}, "MemoryError"),
        ("while True: await double(n=1)", {"max_calls": 5}, "its limit of 5 calls"),
    ],
)
async def test_what_goes_wrong_goes_back_to_the_model(code, limits, said):
    result = await outcome(code, double, **limits)
    assert isinstance(result, ToolFailure)
    assert said in result.text


async def test_a_sandbox_that_is_killed_fails_only_its_script():
    def children():
        lists = Path("/proc/self/task").glob("*/children")
        return {int(pid) for each in lists for pid in each.read_text().split()}

    def end_sandbox() -> None:
        for pid in children() - before:
            os.kill(pid, signal.SIGKILL)

    before = children()
    result = await outcome("await end_sandbox()\n'Survived.'", end_sandbox)
    assert isinstance(result, ToolFailure)
    assert result.text.startswith("The script was stopped: ")


async def test_values_keep_their_types_and_their_length():
    values = ["7", 7, None, "null", {"a": [1]}, date(2030, 1, 2), "x" * 200_000]

    def untyped(n: int):
        return values[n]

    def text(days: list[date]) -> str:
        return json.dumps([day.day for day in days])

    def own(n: int):
        return ToolSuccess("plain words")

    code = """
import datetime
got = [await untyped(n=n) for n in range(7)]
got[:6] + [len(got[6]), await text(days={datetime.date(2030, 1, 2)}), await own(n=1)]
"""
    result = await outcome(code, untyped, text, own)
    assert json.loads(result.text) == [*values[:5], "2030-01-02", 200_000, "[2]", "plain words"]


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("x = 1", "The script gave no result."),
        ("json.dumps(math.floor(1.5))", "1"),
        ("from datetime import datetime\ndatetime(2030, 1, 2).year", "2030"),
        ("{(1, 2): 3}", "{(1, 2): 3}"),
        ("from decimal import Decimal\n[Decimal('1.10')]", '["1.10"]'),
        ("from dataclasses import dataclass\n@dataclass\nclass A:\n    x: int\nA(1)", '{"x":1}'),
    ],
)
async def test_any_result_can_be_read(code, text):
    assert await outcome(code) == ToolSuccess(text)


@dataclass
class Node:
    name: str
    kids: "list[Node]" = field(default_factory=list)


async def test_the_model_is_shown_typed_signatures_also_of_a_toolsets_tools():
    def tree(depth: int, order: Literal["up", "down"] = "up", tag: str | None = None) -> Node:
        """Give the tree.

        Args:
            depth: How deep.
        """

    def odd() -> asyncio.Lock: ...

    class Server(Toolset):
        async def offer(self, run, messages):
            return Offer([tool(double, name="my-double"), tool(double, name="sum")])

        async def aclose(self):
            pass

    model = coder("sum([await my_double(n=1), await sum_(n=2)])")
    async with Agent(model, tools=[CodeMode([tree, odd, Server()])]) as agent:
        assert (await agent.prompt("Go.")).text == "6"
    (spec,) = model.received[0].tools
    assert spec.description.partition("\n\n")[2].splitlines() == [
        "async def tree(*, depth: int, order: Literal['down', 'up'] = 'up', tag: str | None = ...)"
        ' -> {"name": str, "kids": NotRequired[list['
        '{"name": str, "kids": NotRequired[list[Any]]}]]}:',
        '    """Give the tree.',
        '    depth: How deep."""',
        "async def odd() -> Any: ...",
        "async def sum_(*, n: int) -> int: ...",
        "async def my_double(*, n: int) -> int: ...",
    ]


async def test_scripts_use_the_agents_own_tools_under_its_policy_and_can_be_undone(tmp_path):
    (tmp_path / "a.txt").write_text("old\n")
    code = "await read(path='a.txt')\nawait write(path='a.txt', content='new')\nawait list_()"

    async def run(agent):
        builder = RunablySDK.builder().with_model(model := coder(code))
        async with builder.with_toolsets(default_tools(), [CodeMode()]).build() as sdk:
            session = await sdk.create_session(tmp_path, mode=PermissionMode.ACCEPT_EDITS)
            result = await sdk.send(session, "Go.", agent=agent)
            assert {"read", "run_code"} <= {spec.name for spec in model.received[0].tools}
            if (written := (tmp_path / "a.txt").read_text()) == "new":
                prompt = (await sdk.state(result.conversation)).messages[0]
                await sdk.undo(result.conversation, prompt.id)
        return result.text, written

    assert await run(AgentDefinition("a")) == ("a.txt", "new")
    said, written = await run(AgentDefinition("a", tools=ToolPolicy(read_only=True)))
    assert ("denied by policy" in said, written) == (True, "old\n")
    said, _ = await run(AgentDefinition("a", tools=ToolPolicy(deny=("write",))))
    assert "NameError: name 'write'" in said


async def test_a_script_hands_work_to_subagents():
    code = "await asyncio.gather(*[agent(agent='echo', prompt=p) for p in ('one', 'two')])"

    def reply(request):
        if (prompt := request.messages[0].text) != "Go.":
            return Turn().text(prompt.upper())
        calls = request.messages[-1].calls
        return (
            Turn().text(calls[0].result.text)
            if calls
            else Turn().tool_call("run_code", {"code": code})
        )

    echo = AgentDefinition("echo", "Echo.")
    async with Agent(
        MockLlmClient(default=reply), tools=[CodeMode([AgentTool()])], agents=[echo]
    ) as agent:
        assert (await agent.prompt("Go.")).text == '["ONE","TWO"]'


async def test_it_refuses_a_limit_of_nothing_and_to_run_outside_an_agent():
    with pytest.raises(InvalidInputError, match="max_calls"):
        CodeMode([double], max_calls=0)
    result = await CodeMode([double]).invoke({"code": "1"}, ToolContext(context=None))
    assert "Only an agent" in result.text


async def test_a_conversation_with_a_script_replays_and_runs_no_tool(tmp_path):
    shop = Shop(tmp_path, "await pay(cents=1)\nawait pay(cents=500)")
    await shop.resume(Answer.allow((await shop.send()).waits[0].id))
    async with shop.sdk() as sdk:
        (await sdk.replay("c")).check()
    assert shop.paid == [1, 500]


@pytest.mark.parametrize(
    ("value", "said"), [("10**30", "None"), ("deep", "nested"), ("float('nan')", "JSON")]
)
async def test_odd_arguments_never_break_the_store(tmp_path, value, said):
    async def keep(value: object) -> None:
        pass

    code = f"deep = []\nfor _ in range(600):\n    deep = [deep]\nstr(await keep(value={value}))"
    shop = Shop(tmp_path, code, keep)
    assert said in (await shop.send()).text
    assert (await shop.script()).result


async def test_a_script_sleeps_with_no_process_left_waiting():
    clock, model = FakeClock(), coder("await sleep(seconds=3600)\nawait double(n=2)")
    builder = RunablySDK.builder().with_model(model).with_clock(clock)
    async with builder.with_toolsets([CodeMode([SleepTool(), double])]).build() as sdk:
        run = await sdk.send(await sdk.create_session(), "Go.")
        assert [wait.kind for wait in run.waits] == ["time"]
        clock.advance(3600)
        await sdk.resume_due()
        assert (await sdk.state(run.conversation)).messages[-1].text == "4"


async def test_a_tool_that_fails_on_an_early_argument_does_not_run():
    class Picky(ExternalTool):
        def on_early_param(self, name, value):
            raise ToolError("Not that.")

    picky = Picky("picky", parameters={"properties": {"n": {}}}, returns={"type": "integer"})
    assert (
        "async def picky(*, n: Any = ...) -> int"
        in CodeMode().spec_for({"picky": picky}).description
    )
    assert "picky: Not that." in (await outcome("await picky(n=1)", picky)).text


def test_the_description_is_kept_until_a_tool_changes():
    def offered(returns):
        return {"count": ExternalTool("count", returns={"type": returns})}

    mode = CodeMode()
    first = mode.spec_for(offered("integer"))

    assert mode.spec_for(offered("integer")) is first
    assert "count() -> bool" in mode.spec_for(offered("boolean")).description


async def test_a_final_tool_is_left_for_the_model_to_call():
    model = coder("await submit(n=1)")
    async with Agent(model, tools=[CodeMode([tool(double, name="submit", final=True)])]) as agent:
        assert "NameError" in (await agent.prompt("Go.")).text
    assert [spec.name for spec in model.received[0].tools] == ["run_code", "submit"]
