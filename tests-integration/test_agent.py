"""The front door."""

import asyncio
import signal
import subprocess
import sys
import threading

import pytest
from harness import Probe, allow_all, calls, forever, until

from runably_sdk import (
    Agent,
    BusyError,
    ConfigurationError,
    ConversationState,
    ConversationStatus,
    ExitReason,
    InvalidInputError,
    MemoryStorage,
    MockLlmClient,
    PermissionMode,
    RunEnded,
    RunIncompleteError,
    RunResult,
    RunStarted,
    SqliteStorage,
    ToolContext,
    Turn,
    default_tools,
    tool,
)

script = MockLlmClient.from_turns


def weather(city: str, ctx: ToolContext[str]) -> str:
    """Today's weather in a city."""
    return f"Cold in {city}, {ctx.context}."


@tool(approval=True)
def pay() -> str:
    """Pay."""
    return "Paid."


async def test_an_agent_is_one_conversation():
    model = script(calls(("weather", {"city": "Oslo"})), "Yes.", "Also yes.")
    async with Agent(model, tools=[weather], system="Be brief.") as agent:
        assert await agent.state() == ConversationState()
        assert (await agent.prompt("A coat?", context="traveller")).text == "Yes."
        assert (await agent.prompt("Tomorrow?", context="traveller")).text == "Also yes."
    request = model.received[-1]
    assert request.system.text == "Be brief."
    assert request.messages[1].calls[0].result.text == "Cold in Oslo, traveller."


async def test_an_agent_for_each_request_shares_the_conversation(tmp_path):
    def agent(*turns, **options):
        storage = SqliteStorage(tmp_path / "db")
        return Agent(
            script(*turns), tools=[pay], storage=storage, conversation="order-7", **options
        )

    async with agent(calls("pay"), system="Sell.") as first:
        await first.prompt("Buy it.")
    async with agent("Bought.") as second:
        state = await second.state()
        assert state.status is ConversationStatus.WAITING
        assert (await second.resume(allow_all(state))).text == "Bought."


async def test_an_agent_changes_a_real_file_once_it_is_approved(tmp_path):
    (tmp_path / "README.md").write_bytes(b"Helo\r\nworld\r\n")
    edit = ("edit", {"path": "README.md", "old_string": "Helo", "new_string": "Hello"})
    model = script(calls(("read", {"path": "README.md"})), calls(edit), "Fixed.")
    agent = Agent(model, tools=default_tools(), workspace=tmp_path)
    run = await agent.prompt("Fix the typo.")
    assert "+Hello" in run.waits[0].request.preview.text
    assert (tmp_path / "README.md").read_bytes() == b"Helo\r\nworld\r\n"
    assert (await agent.resume(allow_all(run))).text == "Fixed."
    assert (tmp_path / "README.md").read_bytes() == b"Hello\r\nworld\r\n"
    assert len({request.system for request in model.received}) == 1
    assert "software engineer" in model.received[0].system.text
    assert str(tmp_path.resolve()) in model.received[0].system.text


async def test_a_stored_conversation_takes_a_new_mode_but_no_new_workspace(tmp_path):
    do, options = Probe("do"), {"storage": MemoryStorage(), "conversation": "c"}
    await Agent(script("Hi."), **options).prompt("Hello.")
    cautious = Agent(
        script(calls("do"), "No."), tools=[do], mode=PermissionMode.READ_ONLY, **options
    )
    await cautious.prompt("Do it.")
    assert do.invocations == []
    with pytest.raises(InvalidInputError, match="not started in that workspace"):
        await Agent(script(), workspace=tmp_path, **options).prompt("Here.")


async def test_a_prompt_that_is_refused_changes_nothing(rig, tmp_path):
    r = rig(Turn().hang())
    with pytest.raises(ConfigurationError):
        await r.sdk.agent(agent="nobody", workspace=tmp_path).prompt("Go.")
    assert await r.sdk.list_sessions() == []
    running = r.start()
    await until(lambda: r.model.open_streams)
    with pytest.raises(BusyError):
        await r.sdk.agent(conversation=r.conversation, mode=PermissionMode.BYPASS).prompt("Go.")
    assert await r.sdk.list_sessions() == [r.session]
    await r.sdk.close()
    await running


async def test_an_agents_mode_is_its_conversations_alone(rig):
    do = Probe("do")
    r = rig("Hi.", "Hi.", calls("do"), "No.", tools=[do])
    await r.send()
    await r.sdk.agent(conversation=r.conversation, mode=PermissionMode.READ_ONLY).prompt("Hello.")
    await r.send()
    assert (do.invocations, await r.sdk.list_sessions()) == ([], [r.session])


async def test_a_stream_can_be_steered_and_interrupted_from_its_first_line():
    agent = Agent(script(Turn().hang()))
    async with agent.stream("Go.") as stream:
        await agent.steer("And this.")
        assert await agent.interrupt()
    assert stream.result.exit is ExitReason.INTERRUPTED


async def test_two_first_prompts_for_one_id_make_one_conversation(rig, tmp_path):
    r = rig(model=MockLlmClient(default="Hi."), storage=SqliteStorage(tmp_path / "db"))
    prompts = [r.sdk.agent(conversation="c").prompt("Hello.") for _ in range(2)]
    outcomes = await asyncio.gather(*prompts, return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} <= {RunResult, BusyError}
    assert len(await r.sdk.list_sessions()) == len(await r.sdk.list_conversations()) == 1


def test_instructions_come_from_one_place():
    with pytest.raises(InvalidInputError, match="not both"):
        Agent(script(), system="Be brief.", agent="code")


@pytest.mark.parametrize("model", ["gpt", "/gpt", "openai/"])
def test_a_model_needs_its_provider(model):
    with pytest.raises(InvalidInputError, match="PROVIDER/MODEL"):
        Agent(model)


async def test_a_stream_gives_events_or_text_and_then_the_result():
    agent = Agent(script(Turn().reasoning("Hm.").text("Ye", "s."), "No."))
    async with agent.stream("Well?") as stream:
        with pytest.raises(RunIncompleteError, match="has not ended"):
            _ = stream.result
        assert [text async for text in stream.text()] == ["Ye", "s."]
    assert stream.result.text == "Yes."
    async with agent.stream("And?") as stream:
        events = [event async for event in stream]
    assert (type(events[0]), events[-1].result) == (RunStarted, stream.result)
    with pytest.raises(RunIncompleteError, match="async with"):
        aiter(agent.stream("Without the block."))


async def test_leaving_a_stream_early_interrupts_the_run():
    model = script(Turn().text("Once").hang(), "Once upon a time.")
    agent = Agent(model)
    async with agent.stream("A story.") as stream:
        async for event in stream:
            if getattr(event, "delta", None):
                break
    assert (stream.result.exit, model.open_streams) == (ExitReason.INTERRUPTED, 0)
    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert (await agent.resume()).text == "Once upon a time."


async def test_a_stream_that_could_not_start_says_why(monkeypatch):
    monkeypatch.delenv("GROQ_API_KEY", raising=False)
    with pytest.raises(ConfigurationError, match="GROQ_API_KEY"):
        async with Agent("groq/some-model").stream("Hello.") as stream:
            assert [event async for event in stream] == []


async def test_text_is_never_lost_silently():
    def chatter(ctx: ToolContext) -> None:
        for _ in range(5000):
            ctx.progress("More.")

    agent, ended = Agent(script(calls("chatter"), "Done."), tools=[chatter]), asyncio.Event()
    agent.subscribe(lambda event: isinstance(event, RunEnded) and ended.set())
    async with agent.stream("Go.") as stream:
        await ended.wait()
        with pytest.raises(RunIncompleteError, match="fell so far behind"):
            await anext(stream.text())


async def test_closing_a_hosted_agent_stops_only_its_own_run(rig):
    r = rig(Turn().hang(), Turn().hang())
    agent = r.sdk.agent()
    own, other = asyncio.create_task(agent.prompt("Mine.")), r.start()
    await until(lambda: r.model.open_streams == 2)
    await agent.close()
    assert ((await own).exit, other.done()) == (ExitReason.INTERRUPTED, False)


def test_the_sync_methods_can_be_called_again_and_again():
    loops = []

    async def note() -> None:
        loops.append(asyncio.get_running_loop())

    agent = Agent(script(calls("note"), "One.", calls("pay", "note"), "Two."), tools=[note, pay])
    assert agent.prompt_sync("a").text == "One."
    assert agent.resume_sync(allow_all(agent.prompt_sync("b"))).text == "Two."
    assert loops[0] is loops[1]


async def test_prompt_sync_works_inside_an_event_loop_and_can_be_interrupted_from_it():
    agent = Agent(model := script("Hi.", Turn().hang()))
    assert agent.prompt_sync("As in a notebook.").text == "Hi."
    blocked = asyncio.create_task(asyncio.to_thread(agent.prompt_sync, "Wait."))
    await until(lambda: model.open_streams)
    assert await agent.interrupt()
    assert (await blocked).exit is ExitReason.INTERRUPTED


def test_a_keyboard_interrupt_in_a_tool_does_not_break_later_calls():
    program = """
import concurrent.futures, contextlib, time
from runably_sdk import Agent, MockLlmClient, Turn

async def press() -> None:
    raise KeyboardInterrupt

with contextlib.suppress(concurrent.futures.CancelledError, KeyboardInterrupt):
    Agent(MockLlmClient(default=Turn().tool_call("press")), tools=[press]).prompt_sync("Go.")
while len(__import__("threading").enumerate()) > 1:
    time.sleep(0.01)
print(Agent(MockLlmClient(default="Fine.")).prompt_sync("Go.").text)
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).stdout == b"Fine.\n"


def test_an_async_tool_cannot_deadlock_on_prompt_sync(caplog):
    async def nested() -> str:
        return Agent(script()).prompt_sync("Hello.").text

    Agent(script(calls("nested"), "Done."), tools=[nested]).prompt_sync("Go.")
    assert "Await the other" in caplog.text


def test_ctrl_c_leaves_a_conversation_that_continues():
    async def press(*_):
        await asyncio.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        await forever()

    agent = Agent(script(calls("press"), "Back."), tools=[Probe("press", press)])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        agent.prompt_sync("Go.")
    signal.signal(signal.SIGINT, before)
    assert agent.resume_sync().text == "Back."
