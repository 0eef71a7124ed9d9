"""A run has one id, one owner and one result, whoever starts it, stops it or waits for it."""

import asyncio
import random
import subprocess
import sys
import threading
from dataclasses import dataclass
from itertools import pairwise

import anyio
import pytest
from harness import Probe, Workers, allow_all, calls, forever, local_only, until
from relay_world import World, agent, script

from runably_sdk import (
    AbortReason,
    Agent,
    AgentDefinition,
    AgentTool,
    BusyError,
    CallSettled,
    ConfigurationError,
    ConversationStatus,
    Custom,
    ErrorKind,
    ExitReason,
    FinishReason,
    InvalidInputError,
    MemoryStorage,
    MockLlmClient,
    Offer,
    PermissionMode,
    RunablySDK,
    RunEnded,
    RunIncompleteError,
    RunStarted,
    SqliteStorage,
    StorageError,
    ToolContext,
    Toolset,
    Turn,
    Usage,
    schema_type,
    tool,
)


@pytest.fixture(params=["local", "staged"])
def driver(request):
    return request.param


async def runs_of(r):
    r.session = r.session or await r.sdk.create_session()
    return r.workers.runs if r.workers else r.sdk


async def start(r, prompt="Go.", **options):
    return await (await runs_of(r)).start(r.session, prompt, conversation=r.conversation, **options)


async def idle(r):
    if r.workers:
        await r.workers.idle()


def guarded(name="do"):
    return Probe(name, resource=Custom(name))


@dataclass
class Receipt:
    cents: int


async def test_a_run_has_one_id_in_its_events_its_result_and_the_store(rig):
    r = rig(Turn().text("Let me look.").tool_call("look"), "Found.", tools=[Probe("look")])
    run = await start(r)
    events = [event async for event in run.events()]
    result = await run.result()
    await idle(r)
    assert [type(events[0]), type(events[-1])] == [RunStarted, RunEnded]
    assert {events[0].run, events[-1].run, result.id, (await r.state()).run} == {run.id}
    assert events[-1].result == result == await r.resume()
    assert not await run.interrupt()


async def test_text_keeps_replies_apart_joins_a_cut_one_and_raises_for_a_failure(rig):
    cut = Turn().text("It has ship").completed(FinishReason.LENGTH)
    failing = Turn().text("The total is 12").error(ErrorKind.QUOTA, "Spent.")
    r = rig(
        Turn().text("Let me look").tool_call("look"), cut, "ped.", failing, tools=[Probe("look")]
    )
    pieces, text = [], (await start(r)).text()
    with pytest.raises(RunIncompleteError, match="output_limit"):
        [pieces.append(piece) async for piece in text]
    await idle(r)
    assert "".join(pieces) == "Let me look\n\nIt has ship"
    assert (await r.resume()).text == "It has shipped."
    with pytest.raises(RunIncompleteError, match="Spent"):
        [piece async for piece in (await start(r)).text()]
    await idle(r)


async def test_a_repeat_streams_the_answer_that_was_given(rig):
    r = rig("Once.")
    first = await r.send(key="k")
    again = await start(r, key="k")
    assert ([piece async for piece in again.text()], again.due, again.id) == (
        ["Once."],
        False,
        first.id,
    )


async def test_a_prompt_and_its_resume_can_be_streamed(rig):
    r = rig(calls("do"), "Done.", tools=[guarded()])
    runs = await runs_of(r)
    async with runs.stream(
        r.session, "Go.", conversation=r.conversation, system="Be brief."
    ) as first:
        assert [piece async for piece in first.text()] == []
    await idle(r)
    async with runs.stream_resume(r.conversation, allow_all(first.result)) as second:
        assert [piece async for piece in second.text()] == ["Done."]
    await idle(r)
    assert first.run.id != second.run.id == second.result.id
    assert {request.system.text for request in r.model.received} == {"Be brief."}


async def test_an_agent_joins_a_session_and_streams_a_resume(rig):
    r = rig(calls("do"), "Done.", tools=[guarded()])
    runs = await runs_of(r)
    helper = runs.agent(session=r.session)
    paused = await helper.prompt("Go.")
    await idle(r)
    async with helper.stream_resume(allow_all(paused)) as stream:
        assert [piece async for piece in stream.text()] == ["Done."]
    await idle(r)
    assert [each.id for each in await r.sdk.list_conversations(r.session)] == [helper.conversation]
    with pytest.raises(InvalidInputError, match="`session` or `workspace`"):
        runs.agent(session=r.session, workspace=".")
    with pytest.raises(TypeError, match="no option 'tool'"):
        await r.send(tool=[])


async def test_a_late_interrupt_of_a_run_spares_the_next(rig):
    r = rig("One.", calls("hang"), tools=[hang := Probe("hang", forever)])
    first = await start(r)
    await first.result()
    await idle(r)
    second = await start(r)
    await until(lambda: hang.invocations)
    assert not await first.interrupt()
    assert await second.interrupt()
    assert (await second.result()).exit is ExitReason.INTERRUPTED
    await idle(r)


async def test_a_stop_of_an_earlier_run_is_not_heeded_with_a_later_cancel(rig):
    store, hang = MemoryStorage(), Probe("hang", forever)
    r = rig(calls("hang"), calls(("hang", {"n": 2})), "Done.", tools=[hang], storage=store)
    other = rig(storage=store).take_over(r).sdk
    for number, wanted in enumerate([ExitReason.INTERRUPTED, ExitReason.COMPLETED]):
        running = r.start()
        await until(lambda number=number: len(hang.contexts) > number)
        part = hang.contexts[number].part
        await (
            other.cancel_call(r.conversation, part) if number else other.interrupt(r.conversation)
        )
        assert (await running).exit is wanted


async def test_a_resume_that_lacks_its_type_is_refused_and_one_by_schema_goes_on(rig):
    r = rig(calls("do"), '{"cents": 5}', calls("do"), "Prose.", '{"n": 1}', tools=[guarded()])
    paused = await r.send(output=Receipt)
    with pytest.raises(InvalidInputError, match="same `output` again"):
        await r.resume(allow_all(paused))
    assert (await r.resume(allow_all(paused), output=Receipt)).output == Receipt(5)
    paused = await r.send(output=schema_type({"type": "object", "properties": {}}))
    assert (await r.resume(allow_all(paused))).output == {"n": 1}


@local_only
async def test_a_call_that_lacks_its_tools_context_spends_nothing(rig):
    def orders(ctx: ToolContext[Receipt]) -> str:
        return "None."

    class Late(Toolset):
        async def offer(self, run, messages):
            return Offer([tool(orders)])

        async def aclose(self):
            pass

    r = rig("Unsaid.")
    with pytest.raises(ConfigurationError, match="'orders' needs a context"):
        await r.send(tools=[orders])
    assert await r.sdk.list_conversations() == []
    assert (await r.send(tools=[Late()])).error.kind is ErrorKind.CONFIGURATION
    assert r.model.call_count == 0


async def test_a_stop_a_shutdown_an_error_and_a_fork_can_be_told_apart(rig):
    store, hang, seen = MemoryStorage(), Probe("hang", forever), {}
    for how in ("stop", "shutdown", "error"):
        turn = Turn().error(ErrorKind.AUTH, "No.") if how == "error" else calls("hang")
        r = rig(turn, tools=[hang], storage=store)
        hang.invocations.clear()
        await start(r)
        await until(lambda how=how: hang.invocations or how == "error")
        if how == "stop":
            await r.sdk.interrupt(r.conversation, wait=True)
        await r.sdk.close(grace=60 * (how == "error"))
        await idle(r)
        seen[how] = r.conversation
    seen["fork"] = (await r.sdk.fork(seen["shutdown"])).id
    states = {how: await r.sdk.state(conversation) for how, conversation in seen.items()}
    assert [(state.status, state.exit) for state in states.values()][:2] == [
        (ConversationStatus.STOPPED, ExitReason.INTERRUPTED),
        (ConversationStatus.UNFINISHED, None),
    ]
    assert states["fork"].status is ConversationStatus.IDLE
    assert seen["shutdown"] in [each.id for each in await store.list_due(r.clock.now())]


@local_only
async def test_close_lets_turns_end_and_leaves_the_whole_tree_to_carry_on(driver):
    world = World(MemoryStorage())
    sdk = world.worker()
    prompt = script([agent([("block", "a")], [("note", "b")], "Noted.")], "All done.")
    run = await sdk.start(await sdk.create_session(), prompt)
    await until(lambda: world.blocked["a"])
    closing = asyncio.create_task(sdk.close(grace=60))
    await asyncio.sleep(0)
    world.gates["a"].set()
    await closing
    assert ((await run.result()).exit, world.effects) == (ExitReason.INTERRUPTED, ["a"])
    done = await world.worker().resume(run.conversation)
    assert (done.id, done.text, done.usage, world.effects) == (
        run.id,
        "All done.",
        Usage(45, 5),
        ["a", "b"],
    )


@local_only
async def test_approved_calls_outlast_any_number_of_crashes_and_new_messages(rig):
    store, do = MemoryStorage(), Probe("do", forever, resource=Custom("do"))
    r = first = rig(calls(*(("do", {"n": n}) for n in range(4))), tools=[do], storage=store)
    running = asyncio.create_task(r.resume(allow_all(await r.send())))
    for count, prompt in enumerate(["One.", "Two.", "Three."], 1):
        await until(
            lambda count=count, running=running: len(do.contexts) == count or running.done()
        )
        await r.sdk.close()
        await running
        r = rig("Done.", tools=[do], storage=store).take_over(first)
        if prompt == "Three.":
            _, _, one, two = (await r.state()).messages
            assert (await r.sdk.state(r.conversation, last=1, before=two.id)).messages == (one,)
            do.action = None
        running = r.start(prompt)
    assert (await running).text == "Done."
    assert do.invocations == [{"n": n} for n in range(4)]
    assert [m.text for m in r.model.received[0].messages[2:]] == ["One.", "Two.", "Three."]


@local_only
async def test_a_call_that_keeps_killing_its_process_is_given_up(rig):
    store, parse = MemoryStorage(), Probe("parse", forever, read_only=True)
    model = MockLlmClient.from_turns(calls("parse"), "It cannot be parsed.", by_history=True)
    first = rig(model=model, tools=[parse], storage=store)
    for count in range(1, 6):
        r = rig(model=model, tools=[parse], storage=store).take_over(first) if count > 1 else first
        running = asyncio.create_task(r.resume() if count > 1 else r.send())
        await until(lambda count=count: len(parse.invocations) == count)
        await r.sdk.close()
        await running
    assert (await r.resume()).error.kind is ErrorKind.CRASH_LOOP
    assert ((await r.resume()).text, len(parse.invocations)) == ("It cannot be parsed.", 5)


@local_only
@pytest.mark.parametrize("then", [[], [("handoff", {"agent": "billing"})]], ids=["", "handoff"])
async def test_the_result_of_an_effect_is_stored_before_the_model_is_sent_it(driver, then):
    def check(request):
        stored.append(CallSettled in kinds)
        return "Done."

    class Noting(MemoryStorage):
        async def append(self, lease, entries, **changes):
            await super().append(lease, entries, **changes)
            kinds.update(map(type, entries))

    stored, kinds, model = [], set(), MockLlmClient.from_turns(calls("pay", *then), check)
    builder = RunablySDK.builder().with_model(model).with_toolsets([Probe("pay")])
    triage = AgentDefinition("triage", "Route.", handoffs=("billing",))
    builder.with_agents(triage, AgentDefinition("billing", "Bill."))
    async with builder.with_storage(Noting(), write_delay=3600).build() as sdk:
        await sdk.agent(agent="triage").prompt("Pay.")
    assert stored == [True]


@local_only
@pytest.mark.parametrize("seen_by", ["prepare", "on_stop"])
async def test_the_hosts_own_code_sees_no_result_that_is_not_stored(driver, seen_by):
    class Noting(MemoryStorage):
        async def append(self, lease, entries, **changes):
            await super().append(lease, entries, **changes)
            kinds.update(map(type, entries))

    class Judge:
        name = "judge"

        def register(self, registry):
            (registry.add_preparer if seen_by == "prepare" else registry.add_hooks)(self)

        async def prepare(self, _):
            stored.append(CallSettled in kinds)

        on_stop = prepare

    stored, kinds, pay = [], set(), Probe("pay")
    pay.final = seen_by == "on_stop"
    builder = RunablySDK.builder().with_model(MockLlmClient.from_turns(calls("pay"), "Done."))
    builder.with_toolsets([pay]).with_plugin(Judge()).with_storage(Noting(), write_delay=3600)
    async with builder.build() as sdk:
        await sdk.agent().prompt("Pay.")
    assert stored == ([True] if pay.final else [False, True, True])


@local_only
async def test_a_turn_with_an_effect_takes_two_writes(driver):
    class Counting(MemoryStorage):
        writes = 0

        async def append(self, lease, entries, **changes):
            self.writes += 1
            await super().append(lease, entries, **changes)

    def pay(request):
        counts.append(store.writes)
        return calls(("pay", {"n": len(counts)})) if len(counts) < 5 else "Done."

    counts, store = [], Counting()
    builder = RunablySDK.builder().with_model(MockLlmClient(default=pay))
    builder.with_toolsets([Probe("pay")]).with_storage(store, write_delay=3600)
    async with builder.build() as sdk:
        await sdk.agent().prompt("Pay.")
    assert [after - before for before, after in pairwise(counts)] == [2, 2, 2, 2]


@local_only
async def test_the_model_is_not_sent_a_result_that_the_store_refused(driver):
    class Failing(MemoryStorage):
        async def append(self, lease, entries, **changes):
            if CallSettled in map(type, entries):
                raise StorageError("Down.")
            await super().append(lease, entries, **changes)

    sent = []
    model = MockLlmClient.from_turns(calls("pay"), lambda request: sent.append(request) or "Done.")
    builder = RunablySDK.builder().with_model(model).with_toolsets([Probe("pay")])
    async with builder.with_storage(Failing(), write_delay=3600).build() as sdk:
        result = await sdk.agent().prompt("Pay.")
    assert (result.error.kind, sent) == (ErrorKind.STORAGE, [])


async def test_answers_for_several_subagents_are_taken_all_or_not_at_all(rig):
    class Failing(MemoryStorage):
        async def append_all(self, writes):
            if len(writes) > 1 and failures:
                raise failures.pop()
            await super().append_all(writes)

    failures, do, model = [StorageError("Down.")], guarded(), MockLlmClient(default="Done.")
    tasks = [("agent", {"agent": "helper", "prompt": f"Child {n}."}) for n in range(2)]
    model.when(lambda request: len(request.messages) == 1).reply(
        lambda request: calls("do") if "Child" in request.messages[0].text else calls(*tasks)
    )
    r = rig(
        model=model, tools=[do, AgentTool()], agents=AgentDefinition("helper"), storage=Failing()
    )
    paused = await r.send()
    with pytest.raises(StorageError):
        await r.resume(allow_all(paused))
    assert tuple(await r.sdk.waits()) == paused.waits
    assert ((await r.resume(allow_all(paused))).text, len(do.invocations)) == ("Done.", 2)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
async def test_racing_sends_over_trees_each_get_their_own_result(driver, seed, tmp_path):
    world, dice = World(MemoryStorage()), random.Random(seed)
    sdks = []
    for _ in range(2):
        world.storage = SqliteStorage(tmp_path / "race.db")
        sdks.append(world.worker())
    session, fleets = await sdks[0].create_session(), [Workers(sdk) for sdk in sdks]

    def tree(depth):
        below = (
            [agent(*tree(depth - 1), "Below.") for _ in range(dice.randint(1, 2))] if depth else []
        )
        return [below] if below else []

    async def client(number):
        runs = sdks[number % 2] if driver == "local" or number % 3 else fleets[number % 2].runs
        prompt = script(*tree(dice.randint(1, 2)), f"Answer {number}.")
        while True:
            try:
                return await runs.send(session, prompt, conversation="chat")
            except BusyError:
                await asyncio.sleep(dice.random() / 500)

    results = await asyncio.gather(*map(client, range(8)))
    for fleet, sdk in zip(fleets, sdks, strict=True):
        await fleet.idle()
        await sdk.close()
    assert [run.text for run in results] == [f"Answer {number}." for number in range(8)]
    assert sum(run.usage.output_tokens for run in results) == world.model.call_count


@local_only
async def test_a_transcript_whose_write_failed_is_read_again(rig):
    class Failing(MemoryStorage):
        async def append(self, lease, entries, **changes):
            if failures and lease.conversation != "root" and CallSettled in map(type, entries):
                raise failures.pop()
            await super().append(lease, entries, **changes)

    failures, world = [StorageError("Down.")], World(Failing())
    sdk = world.worker()
    run = await sdk.send(
        await sdk.create_session(), script([agent([("note", "a")])]), conversation="root"
    )
    assert run.error.kind is ErrorKind.STORAGE
    assert ((await sdk.resume("root")).text, world.effects) == ("Done.", ["a"])
    _, child = await sdk.list_conversations()
    [call] = (await sdk.state(child.id)).messages[1].calls
    assert call.result.reason is AbortReason.OUTCOME_UNKNOWN


async def test_a_wrong_checkpoint_costs_only_a_longer_read(rig):
    r = rig("One.", "Two.", storage=(store := MemoryStorage()))
    await r.send("First.")
    await store.put_record("journal-bookmarks", r.conversation, b"3", expected=0)
    await r.send("Second.")
    assert [message.text for message in r.model.received[1].messages] == [
        "First.",
        "One.",
        "Second.",
    ]


@pytest.mark.parametrize(
    ("session", "own", "runs"),
    [
        (None, "bypass", True),
        ("default", "bypass", False),
        ("bypass", "default", False),
        ("bypass", None, True),
    ],
)
async def test_the_stricter_of_two_modes_wins(rig, session, own, runs):
    r = rig(calls("do"), "Done.", tools=[do := guarded()], session={"mode": session})
    await r.send(mode=own)
    assert bool(do.invocations) == runs


async def test_a_session_that_is_made_stricter_binds_its_conversations(rig):
    r = rig("Hello.", calls("do"), "Done.", tools=[do := guarded()])
    await r.send(mode=PermissionMode.BYPASS)
    await r.sdk.update_session(r.session, mode=PermissionMode.DEFAULT)
    assert ((await r.send()).exit, do.invocations) == (ExitReason.WAITING_FOR_INPUT, [])


class Server(Toolset):
    running = False

    async def offer(self, run, messages):
        self.running = True
        return Offer()

    async def aclose(self):
        self.running = False


@local_only
async def test_a_toolset_is_closed_by_the_last_of_those_that_used_it(rig):
    r, shared, own = rig(model=MockLlmClient(default="Hi.")), Server(), Server()
    await r.send(tools=[shared])
    async with r.sdk.agent(tools=[shared, own]) as visitor:
        await visitor.prompt("Hello.")
    assert (shared.running, own.running) == (True, False)
    await r.sdk.close()
    assert not shared.running


async def test_closing_the_sdk_closes_what_its_unclosed_agents_started(rig):
    r, kept, dropped = rig(model=MockLlmClient(default="Hi.")), Server(), Server()
    await (visitor := r.sdk.agent(tools=[kept])).prompt("Hello.")
    await r.sdk.agent(tools=[dropped]).prompt("Hello.")
    assert (kept.running, dropped.running) == (True, True)
    await r.sdk.close()
    assert (kept.running, dropped.running) == (False, False)
    await visitor.close()


@local_only
async def test_closing_an_agent_spares_a_run_that_another_began(rig):
    gate = asyncio.Event()
    r = rig(Turn().text("Half, ").wait(gate).text("and the rest."))
    running = r.start()
    await until(lambda: r.streamed_text)
    async with r.sdk.agent(conversation=r.conversation) as second:
        with pytest.raises(BusyError):
            await second.prompt("A double click.")
    gate.set()
    assert (await running).text == "Half, and the rest."


@local_only
async def test_a_cancel_from_anyio_is_delivered_once_while_a_tool_stops(driver):
    begun, may_end = threading.Event(), threading.Event()

    def query() -> str:
        begun.set()
        may_end.wait()
        return "Rows."

    async def respond():
        tasks.append(asyncio.current_task())
        await Agent(MockLlmClient.from_turns(calls("query")), tools=[query]).prompt("Go.")

    tasks = []
    async with anyio.create_task_group() as group:
        group.start_soon(respond)
        await until(begun.is_set)
        group.cancel_scope.cancel()
        with anyio.CancelScope(shield=True):
            for _ in range(200):
                await asyncio.sleep(0)
            cancels = tasks[0].cancelling()
            may_end.set()
    assert cancels <= 2


@local_only
async def test_events_of_a_sync_run_wake_a_reader_on_another_loop(rig):
    r = rig("Hello.")
    with r.sdk.events() as events:
        reading = asyncio.create_task(anext(e async for e in events if isinstance(e, RunEnded)))
        await asyncio.sleep(0)
        thread = threading.Thread(target=r.sdk.agent().prompt_sync, args=["Hi."])
        thread.start()
        assert (await reading).result.text == "Hello."
    thread.join()


GUEST = """
import asyncio, os, signal, sys
from runably_sdk import Agent, MockLlmClient, Turn

async def pay() -> str:
    os.kill(os.getpid(), signal.SIGALRM)
    await asyncio.Event().wait()

async def connect() -> str:
    return await asyncio.to_thread(lambda: "Connected.")

def time_limit(*_):
    raise TimeoutError

signal.signal(signal.SIGALRM, time_limit)
model = MockLlmClient.from_turns(Turn().tool_call("pay"), Turn().tool_call("connect"), "Back.")
agent = Agent(model, tools=[pay, connect])
try:
    agent.prompt_sync("Pay.")
except TimeoutError:
    print(asyncio.run(agent.state()).status, flush=True)
if not (child := os.fork()):
    sys.exit()
os.waitpid(child, 0)
print(agent.resume_sync().text)
"""


@local_only
def test_a_sync_caller_may_raise_and_may_fork(driver):
    done = subprocess.run([sys.executable, "-c", GUEST], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["stopped", "Back."]
