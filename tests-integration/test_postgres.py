"""Runs that are kept in PostgreSQL, driven by one process and reached from another."""

import asyncio
import signal
import subprocess
import sys
from contextlib import aclosing
from types import SimpleNamespace

import pytest
from harness import Probe, allow_all, calls

from runably_sdk import (
    Agent,
    ConversationStatus,
    ErrorKind,
    ExitReason,
    MockLlmClient,
    PostgresStorage,
    Role,
    RunablySDK,
    RunEnded,
    ToolEnded,
    tool,
)

DRIVER = '''
import asyncio, sys
from runably_sdk import MockLlmClient, PostgresStorage, RunablySDK, Turn, tool

async def hold() -> str:
    """Go on when the test says so."""
    print("holding", flush=True)
    reader = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), sys.stdin
    )
    await reader.read()
    return "held"

@tool(approval=True)
def pay() -> str:
    """Pay."""
    return "paid"

async def main():
    model = MockLlmClient.from_turns(Turn().tool_call("hold"), Turn().tool_call("pay"))
    builder = RunablySDK.builder().with_model(model).with_toolsets([hold, pay])
    builder.with_storage(PostgresStorage(sys.argv[1]), lease_ttl=float(sys.argv[2]))
    async with builder.build() as sdk:
        run = await sdk.send(await sdk.create_session(), "Go.", conversation="chat")
        print(run.exit.name)

asyncio.run(main())
'''


@pytest.fixture
def driver(postgres_url):
    """Starts a process whose run is in the middle of a tool call, until its input is closed."""
    started = []

    def start(lease_ttl=3600):
        command = [sys.executable, "-c", DRIVER, postgres_url, str(lease_ttl)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(process := subprocess.Popen(command, text=True, **pipes))
        assert process.stdout.readline() == "holding\n", process.communicate()
        return process

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def here(rig, postgres_url):
    def make(*turns, **options):
        made = rig(*turns, storage=PostgresStorage(postgres_url), **options)
        return made.take_over(SimpleNamespace(conversation="chat", session=None))

    return make


async def test_another_process_watches_steers_and_answers(driver, here):
    @tool(approval=True)
    def pay() -> str:
        """Pay."""
        return "paid"

    process, r = driver(), here("Done.", tools=[Probe("hold"), pay])
    await r.sdk.steer("chat", "Be quick.")
    async with aclosing(r.sdk.watch("chat")) as watch:
        assert (await anext(watch)).messages[0].text == "Go."
        assert process.communicate()[0] == "WAITING_FOR_INPUT\n"
        seen = []
        while not isinstance(event := await anext(watch), RunEnded):
            seen.append(event)
    assert [each.result.text for each in seen if isinstance(each, ToolEnded)] == ["held"]

    assert (await r.resume(allow_all(await r.state()))).text == "Done."
    said = [each.text for each in r.model.received[-1].messages if each.role is Role.USER]
    assert said == ["Go.", "Be quick."]
    assert [result.text for result in await r.results()] == ["held", "paid"]


async def test_another_process_interrupts(driver, here):
    process, r = driver(), here()
    assert await r.sdk.interrupt("chat")
    assert process.stdout.readline() == "INTERRUPTED\n"
    assert (await r.state()).status is ConversationStatus.STOPPED


async def test_a_frozen_driver_is_taken_over_and_writes_nothing_when_it_thaws(driver, here):
    process, r = driver(lease_ttl=1), here("Done.", tools=[Probe("hold")])
    process.send_signal(signal.SIGSTOP)
    while (await r.state()).status is ConversationStatus.RUNNING:  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    assert (await r.resume()).text == "Done."
    state = await r.state()
    process.send_signal(signal.SIGCONT)
    assert process.communicate()[0] == "ERROR\n"
    assert await r.state() == state


async def test_a_run_rides_out_a_restart(rig, postgres_url, postgres_server):
    restart = Probe("restart", lambda *_: asyncio.to_thread(postgres_server.restart))
    storage = PostgresStorage(postgres_url)
    r = rig(calls("restart"), "Done.", tools=[restart], storage=storage)
    assert (await r.send()).text == "Done."
    assert len(await r.results()) == len(restart.invocations) == 1


async def test_a_run_ends_before_its_next_effect_if_the_server_stays_away(
    rig, postgres_url, postgres_server
):
    stop, pay = Probe("stop", lambda *_: asyncio.to_thread(postgres_server.stop)), Probe("pay")
    storage = PostgresStorage(postgres_url, timeout=4)
    r = rig(calls("stop", "pay"), tools=[stop, pay], storage=storage)
    try:
        run = await r.send()
    finally:
        if stop.invocations:
            postgres_server.start()
    assert (run.exit, run.error.kind, pay.invocations) == (ExitReason.ERROR, ErrorKind.STORAGE, [])


def test_blocking_and_async_calls_share_a_store(postgres_url):
    async def go_on():
        async with agent:
            return await agent.prompt("Two?")

    agent = Agent(MockLlmClient.from_turns("One.", "Two."), storage=PostgresStorage(postgres_url))
    assert agent.prompt_sync("One?").text == "One."
    assert asyncio.run(go_on()).text == "Two."


async def test_a_turn_with_an_effect_takes_two_commits(postgres_url):
    async def commits(turns):
        model = MockLlmClient.from_turns(*(calls(("pay", {"n": n})) for n in range(turns)), "Done.")
        assert (await sdk.agent(model).prompt("Pay.")).text == "Done."
        # Each write is one commit, and takes the next serial number of its connection.
        return (await storage._database.values("SELECT sum(serial) FROM receipts"))[0]

    storage, builder = PostgresStorage(postgres_url), RunablySDK.builder()
    builder.with_storage(storage, lease_ttl=3600, write_delay=3600).with_toolsets([Probe("pay")])
    async with builder.build() as sdk:
        first, short, long = await commits(1), await commits(1), await commits(6)
    assert (long - short) - (short - first) == 2 * 5
