"""What a host with a user interface or a protocol needs of the SDK."""

import asyncio

import pytest
from harness import Probe, allow_all, calls, forever, until

from runably_sdk import (
    Agent,
    AgentDefinition,
    AgentTool,
    CompactionStarted,
    ConfigurationError,
    Custom,
    Deny,
    ErrorKind,
    ExitReason,
    InvalidInputError,
    LoopConfig,
    MemoryStorage,
    MockLlmClient,
    Offer,
    PermissionMode,
    PermissionRules,
    RunablySDK,
    RunStarted,
    StorageError,
    ToolEnded,
    Toolset,
    WaitNotOpenError,
    schema_type,
)

LONG = "A long answer. " * 400


async def test_a_run_says_whose_it_is_and_when_its_calls_ran(rig):
    async def take_a_while(*_):
        r.clock.advance(3)

    delegate = calls(("agent", {"agent": "helper", "prompt": "Work."}))
    tools, helper = [Probe("work", take_a_while), AgentTool()], AgentDefinition("helper", "Help.")
    r = rig(delegate, calls("work"), "Worked.", "Done.", tools=tools, agents=helper)
    began = r.clock.now()
    await r.send()
    root, child = r.seen(RunStarted)
    assert (root.parent, child.agent) == (None, "helper")
    assert (child.parent.conversation, child.parent.tool) == (r.conversation, "agent")
    reply = (await r.sdk.state(child.conversation)).messages[1]
    [call] = reply.calls
    assert (call.written_at, call.ran.start, call.ran.end) == (began, began, began + 3)
    assert reply.finished_at == began
    assert r.seen(ToolEnded)[0].ran == call.ran


async def test_a_started_resume_returns_once_the_answers_are_in(rig):
    go = asyncio.Event()

    async def wait_to_go(*_):
        await go.wait()

    r = rig(calls("do"), "Done.", tools=[Probe("do", wait_to_go, resource=Custom("do"))])
    answers = allow_all(await r.send())
    started = await r.sdk.start_resume(r.conversation, answers)
    assert not await r.sdk.waits(r.conversation)
    go.set()
    assert (await started.result()).text == "Done."
    with pytest.raises(WaitNotOpenError):
        await r.sdk.start_resume(r.conversation, answers)


async def test_a_mode_given_to_a_run_outranks_the_one_that_was_remembered(rig):
    do = Probe("do", resource=Custom("do"))
    r = rig(calls("do"), "Done.", calls("do"), "Refused.", tools=[do])
    await r.send(mode=PermissionMode.BYPASS)
    await r.send(mode=PermissionMode.READ_ONLY)
    assert len(do.invocations) == 1


async def test_a_run_s_own_tool_takes_the_place_of_one_of_its_name(rig):
    usual, own = Probe("search"), Probe("search")
    await rig(calls("search"), "Done.", tools=[usual]).send(tools=[own])
    assert (usual.invocations, own.invocations) == ([], [{}])


async def test_a_conversation_can_go_back_to_its_session_s_mode(rig):
    r = rig("Done.", calls("do"), tools=[Probe("do", resource=Custom("do"))])
    await r.send(mode=PermissionMode.BYPASS)
    await r.sdk.set_mode(r.conversation, None)
    assert (await r.send()).exit is ExitReason.WAITING_FOR_INPUT


async def test_an_approval_is_kept_if_no_toolset_offers_its_tool(rig):
    class Shelf(Toolset):
        async def offer(self, run, messages):
            return Offer(list(offered))

        async def aclose(self):
            pass

    offered = [pay := Probe("pay", resource=Custom("pay"))]
    r = rig(calls("pay"), "Done.", tools=[Shelf()])
    answers = allow_all(await r.send())
    offered.clear()
    with pytest.raises(ConfigurationError, match="no tool 'pay'"):
        await r.resume(answers)
    offered.append(pay)
    assert (await r.resume(answers)).text == "Done."
    assert pay.invocations == [{}]


async def test_a_wrapper_decides_in_front_of_the_rules():
    class NeverOnSunday:
        def __init__(self, inner):
            self.inner, self.may_read = inner, inner.may_read

        async def check(self, request):
            sunday = request.arguments["day"] == "Sunday"
            return Deny("Closed.") if sunday else await self.inner.check(request)

    shop, days = Probe("shop", resource=Custom("shop")), ("Sunday", "Monday")
    model = MockLlmClient.from_turns(calls(*(("shop", {"day": day}) for day in days)), "Done.")
    builder = RunablySDK.builder().with_model(model).with_toolsets([shop])
    builder.with_rules(PermissionRules(allow=["custom(shop)"])).wrap_permissions(NeverOnSunday)
    async with builder.with_config(LoopConfig(max_turns=7)).build() as sdk:
        await sdk.send(await sdk.create_session(), "Shop.")
        assert sdk.config.max_turns == 7
    assert shop.invocations == [{"day": "Monday"}]


@pytest.mark.parametrize(
    ("schema", "wrong", "right", "value"),
    [
        ({"type": "object", "properties": {"n": {"minimum": 2}}}, '{"n":1}', '{"n":2}', {"n": 2}),
        ({"type": "array", "items": {"type": "string"}}, '{"value":[1]}', '{"value":["a"]}', ["a"]),
    ],
)
async def test_an_answer_is_held_to_a_json_schema(rig, schema, wrong, right, value):
    assert (await rig(wrong, right).send(output=schema_type(schema))).output == value


@pytest.mark.parametrize("schema", [{"type": "thing"}, [], {"$ref": "file:///other.json"}])
def test_a_bad_schema_is_refused(schema):
    with pytest.raises(InvalidInputError, match="not a JSON Schema"):
        schema_type(schema)


async def test_compacting_on_demand_shrinks_the_next_request_and_keeps_the_record(rig):
    r = rig(*[LONG] * 6, "The summary.", "Done.")
    for _ in range(6):
        await r.send()
    assert (await r.sdk.compact(r.conversation)).exit is ExitReason.COMPLETED
    assert (await r.resume()).exit is ExitReason.COMPLETED
    await r.send()
    seen = "".join(message.text for message in r.model.received[-1].messages)
    assert "The summary." in seen
    assert len(seen) < 3 * len(LONG)
    assert len((await r.state()).messages) == 14


async def test_a_compaction_that_fails_or_is_stopped_changes_nothing(rig):
    r = rig("Short.")
    await r.send()
    assert (await r.sdk.compact(r.conversation)).error.kind is ErrorKind.CONTEXT_OVERFLOW
    assert not await r.sdk.unfinished()

    class Silent:
        async def stream(self, request):
            yield await forever()

    r = rig(*[LONG] * 7)
    for _ in range(6):
        await r.send()
    compacting = asyncio.create_task(r.sdk.compact(r.conversation, model=Silent()))
    await until(lambda: r.seen(CompactionStarted))
    await r.sdk.interrupt(r.conversation)
    assert (await compacting).exit is ExitReason.INTERRUPTED
    await r.send()
    assert len(r.model.received[-1].messages) == 13


async def test_a_conversation_that_waits_cannot_be_compacted(rig):
    r = rig(calls("do"), tools=[Probe("do", resource=Custom("do"))])
    await r.send()
    with pytest.raises(InvalidInputError, match="middle of a turn"):
        await r.sdk.compact(r.conversation)


class Counting(MemoryStorage):
    appends = closes = 0
    broken = False

    async def append(self, *args, **standing):
        self.appends += 1
        if self.broken:
            raise StorageError("The disk is full.")
        await super().append(*args, **standing)

    async def aclose(self):
        self.closes += 1


async def test_a_shared_store_is_closed_by_the_last_runtime_and_never_by_an_agent():
    store = Counting()
    await Agent(MockLlmClient(default="Hi."), storage=store).close()
    first, second = (RunablySDK.builder().with_storage(store).build() for _ in range(2))
    await first.close()
    assert store.closes == 0
    await second.close()
    assert store.closes == 1


async def test_an_effect_costs_one_write_before_it_and_one_after():
    async def note_writes(*_):
        writes.append(store.appends)
        store.broken = len(writes) == 2

    store, writes = Counting(), []
    model = MockLlmClient.from_turns(*(calls(("do", {"n": n})) for n in range(3)))
    builder = RunablySDK.builder().with_model(model).with_toolsets([Probe("do", note_writes)])
    async with builder.with_storage(store, write_delay=3600).build() as sdk:
        run = await sdk.send(await sdk.create_session(), "Go.")
    assert (writes, run.error.kind) == ([2, 4], ErrorKind.STORAGE)


async def test_what_nothing_waits_for_is_stored_while_the_model_thinks():
    class Thinking:
        async def stream(self, request):
            yield await forever()

    async with Agent(Thinking()) as agent, agent.stream("Think."), asyncio.timeout(30):
        while len((await agent.state()).messages) < 2:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        assert (await agent.state()).messages[0].text == "Think."
