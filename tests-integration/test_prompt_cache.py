"""Each request extends the last, or an event says why not. Each can be rebuilt from the store."""

import json
import random
from contextlib import aclosing
from dataclasses import dataclass
from itertools import pairwise

import msgspec
import pytest
from harness import Probe, Rig, allow_all, calls
from strict_server import MODELS, StrictServer

from runably_sdk import (
    AgentDefinition,
    Answer,
    CacheBroken,
    CompactionConfig,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    LoopConfig,
    MemoryStorage,
    MockLlmClient,
    ModelSettings,
    NoHooks,
    Retrying,
    RunablySDK,
    RunEnded,
    ToolEnded,
    ToolPolicy,
    ToolStarted,
    Turn,
    tool,
)

AGENTS = (
    AgentDefinition("triage", "Route.", handoffs=("billing",)),
    AgentDefinition("billing", "Bill.", handoffs=("triage",)),
)


@dataclass
class City:
    name: str


@tool(approval=True)
def pay(cents: int = 0) -> str:
    """Pay."""
    return f"Paid {cents}."


def many(count):
    schema = {"type": "object", "properties": {"id": {"type": "string"}}}
    return [Probe(f"get_thing_{n}", read_only=True, schema=schema) for n in range(count)]


def through(name, **arguments):
    return "call_tool", {"name": name, "arguments": arguments}


def unmarked(value):
    """Where a provider is told to cache moves on with each request, and is no content."""
    if isinstance(value, dict):
        return {key: unmarked(each) for key, each in value.items() if key != "cache_control"}
    if isinstance(value, list):
        return [unmarked(each) for each in value if "cachePoint" not in json.dumps(each)[:14]]
    return value


def as_cached(body):
    """All but the history, and then the history, left open where more can join its end."""
    body = unmarked(body)
    history = next(body.pop(key) for key in ("messages", "input", "contents") if key in body)
    return json.dumps(body) + json.dumps(history).rstrip("]}")


@pytest.fixture(scope="module")
def server():
    with StrictServer() as running:
        yield running


def some_reply(chance):
    wanted = [
        ("tool_search", {"query": "thing 7"}),
        through("get_thing_7", id="é"),
        through("pay", cents=5),
        ("get_thing_8", {}),
        ("no_such", {}),
        ("handoff", {"agent": "billing"}),
    ]
    return {
        "reasoning": chance.choice([None, "Hm."]),
        "text": chance.choice([None, "Well.", "Well. " * 400]),
        "calls": chance.sample(wanted, chance.randint(1, 2)),
        "share": chance.choice([1, 1, 1, 1, 0.3, 0.8]),
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", MODELS)
async def test_no_break_is_unannounced_and_each_body_is_rebuilt(server, model, seed):
    chance, storage, announced = random.Random(seed), MemoryStorage(), {}
    server.requests, server.refusals = [], []

    def note(event):
        if isinstance(event, CacheBroken):
            announced[len(server.requests)] = event.causes

    for step in range(14):  # Each step is a new runtime, as after a restart.
        builder = RunablySDK.builder().with_storage(storage).with_agents(*AGENTS)
        builder.with_provider(model.partition("/")[0], api_key="a-key", base_url=server.url)
        builder.with_toolsets([*many(70), pay]).with_config(LoopConfig(max_retries=0))
        sdk = builder.with_compaction(CompactionConfig(context_limit=100_000)).build()
        sdk.subscribe(note)
        agent = sdk.agent(model, agent="triage", conversation="c")
        server.replies = [some_reply(chance) for _ in range(chance.randint(0, 2))]
        server.replies.append({"text": '{"name": "Oslo"}'})
        state, output = await agent.state(), City if step in (5, 6) else str
        if step and chance.random() < 0.3:
            await agent.steer("And hurry.")
        if step == 10 and not state.waits:
            server.replies = []
            await sdk.compact("c")
        elif state.waits and step not in (5, 7) and chance.random() < 0.8:
            answer = chance.choice([Answer.allow, Answer.deny])
            await agent.resume([answer(wait.id) for wait in state.waits], output=output)
        else:
            await agent.prompt("Go on. " * 100, output=output)

    sent = [body for _, body in server.requests]
    assert server.refusals == []
    assert [json.loads(body) async for body in sdk.request_bodies("c")] == sent
    requests = await sdk.requests("c")
    assert {at: each.breaks for at, each in enumerate(requests) if each.breaks} == announced
    for at, (before, after) in enumerate(pairwise(map(as_cached, sent)), 1):
        if requests[at].reply:  # That for a summary may share less than all of the history.
            assert after.startswith(before) == (at not in announced), (at, announced)
    assert len(announced) < len(sent) / 3


def causes(rig):
    return [event.causes for event in rig.seen(CacheBroken)]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"config": LoopConfig(settings=ModelSettings(temperature=0.5))}, []),
        ({"config": LoopConfig(settings=ModelSettings(reasoning_effort="low"))}, [("settings",)]),
        ({"system": "Be long."}, [("instructions",)]),
        ({"tools": [pay]}, [("tools",)]),
        ({"output": City}, [("output",)]),
    ],
)
async def test_a_change_between_prompts_is_named(change, expected):
    rig = Rig("Hi.", '{"name": "Oslo"}')
    await rig.send(system="Be brief.")
    await rig.send(**change)
    assert causes(rig) == expected


async def test_a_watcher_in_another_process_hears_of_a_break():
    rig = Rig("Hi.", "Hello.", storage=(storage := MemoryStorage()))
    await rig.send()
    async with aclosing(Rig(storage=storage).sdk.watch(rig.conversation)) as watch:
        await anext(watch)
        await rig.send(system="Be long.")
        while not isinstance(event := await anext(watch), CacheBroken | RunEnded):
            pass
    assert event == CacheBroken(rig.conversation, ("instructions",))


async def test_a_handoff_and_a_fallback_are_each_one_cause():
    outage = Turn().error(ErrorKind.QUOTA, "No credit.")
    config = {"fallback_models": [MockLlmClient.from_turns("Done.")]}
    rig = Rig(calls(("handoff", {"agent": "billing"})), outage, config=config, agents=[*AGENTS])
    assert (await rig.send(agent="triage")).text == "Done."
    assert causes(rig) == [("handoff",), ("fallback",)]


async def test_a_request_that_the_client_mends_is_a_break():
    class Mending(MockLlmClient):
        async def stream(self, request):
            yield Retrying(1, 0, ErrorInfo(ErrorKind.INVALID_REQUEST, "No such field."))
            async for event in super().stream(request):
                yield event

    rig = Rig(model=Mending(default="Hi."))
    await rig.send()
    await rig.send()
    assert causes(rig) == [("refusal",)]
    assert [each.breaks for each in await rig.sdk.requests(rig.conversation)] == [(), ("refusal",)]


@pytest.mark.parametrize("model", MODELS)
async def test_a_summary_by_the_same_model_is_nine_tenths_cached(server, model):
    server.requests, server.replies = [], []
    builder = RunablySDK.builder().with_compaction(CompactionConfig(context_limit=50_000))
    sdk = builder.with_provider(model.partition("/")[0], api_key="k", base_url=server.url).build()
    config = LoopConfig(settings=ModelSettings(reasoning_effort="low"))
    agent = sdk.agent(model, conversation="c", config=config)
    for number in range(12):
        server.replies = [{"text": "Some long prose here. " * 300}]
        await agent.prompt(f"Question {number}")
    assert (await sdk.compact("c")).exit is ExitReason.COMPLETED
    last, summary = (as_cached(body) for _, body in server.requests[-2:])
    assert last.startswith(summary[: int(0.9 * len(summary))])


async def test_a_model_that_calls_a_tool_in_place_of_a_summary_gets_a_transcript():
    probe, long = Probe("look"), "Some long prose here. " * 300
    rig = Rig(*[long] * 8, calls("look"), "A summary.", tools=[probe])
    for _ in range(8):
        await rig.send()
    assert (await rig.sdk.compact(rig.conversation, model=rig.model)).exit is ExitReason.COMPLETED
    assert [len(each.tools) for each in rig.model.received[-2:]] == [1, 0]
    assert not probe.invocations


# Tools on demand


async def test_a_thousand_tools_cost_little_until_one_is_found():
    tools = many(1000)
    search = ("tool_search", {"query": "get_thing_777"})
    rig = Rig(calls(search), calls(through("get_thing_777", id="7")), "Done.", tools=tools)
    await rig.send()
    first, _, last = rig.model.received
    assert len(msgspec.json.encode(first.tools)) < 3500  # Bytes, so under 2,000 tokens.
    assert last.tools == first.tools
    found, called = (call for message in last.messages for call in message.calls)
    assert json.loads(found.result.text.split("\n")[1]) == msgspec.to_builtins(tools[777].spec)
    assert (called.name, called.arguments) == through("get_thing_777", id="7")
    assert tools[777].invocations == [{"id": "7"}]
    assert causes(rig) == []


async def test_built_in_and_final_tools_stay_in_view():
    rig = Rig("Hi.", tools=[*many(70), Probe("todo"), tool(lambda: 1, name="submit", final=True)])
    await rig.send()
    shown = [spec.name for spec in rig.model.received[0].tools]
    assert shown == ["todo", "submit", "tool_search", "call_tool"]


async def test_a_found_tool_is_checked_under_its_own_name():
    class Spy(NoHooks):
        async def pre_tool(self, state):
            hooked.append(state.call.tool)

    hooked, tools = [], [*many(3), pay]
    turn = calls(
        through("get_thing_0", id=1),
        through("get_thing_1"),
        ("call_tool", {"name": "pay", "arguments": '{"cents": 5}'}),
    )
    rig = Rig(turn, "Done.", tools=tools, config={"max_tools": 2}, hooks=Spy())
    agent = AgentDefinition("a", tools=ToolPolicy(deny=("get_thing_1",)))
    run = await rig.send(agent=agent)
    assert [(wait.tool, wait.arguments) for wait in run.waits] == [("pay", {"cents": 5})]
    await rig.resume(allow_all(run))
    misfit, denied, paid = (result.text for result in await rig.results())
    assert "id" in misfit
    assert "may not use get_thing_1" in denied
    assert paid == "Paid 5."
    assert not any(each.invocations for each in tools[:3])
    assert set(hooked) == {"get_thing_1", "pay"}
    names = ["get_thing_0", "get_thing_1", "pay"]
    assert [event.tool for event in rig.seen(ToolStarted)] == names
    assert [event.tool for event in rig.seen(ToolEnded)] == names
    rig.check_events()


@pytest.mark.parametrize("arguments", [{"id": "secret"}, '{"id": "secret"}'])
async def test_a_guardrail_sees_and_masks_the_real_call(arguments):
    class Mask(NoHooks):
        async def on_reply(self, state):
            for call in state.calls:
                if call.name == "get_thing_0":
                    call.arguments["id"] = "###"

    turn = calls(("call_tool", {"name": "get_thing_0", "arguments": arguments}), "get_thing_1")
    rig = Rig(turn, "Done.", tools=(tools := many(70)), hooks=Mask())
    await rig.send()
    assert tools[0].invocations == [{"id": "###"}]
    assert b"secret" not in await rig.sdk.export(rig.conversation)


@pytest.mark.parametrize(
    ("wrapper", "told"),
    [
        ({"name": "nope"}, "no tool named 'nope'"),
        ({"name": ["pay"]}, "name"),
        ({"name": "pay", "arguments": "{"}, "arguments"),
        ({"name": "pay", "arguments": [1]}, "arguments"),
        ({"name": "pay", "cents": 5}, "cents"),
    ],
)
async def test_a_call_that_cannot_be_unwrapped_goes_back_to_the_model(wrapper, told):
    rig = Rig(calls(("call_tool", wrapper)), "Sorry.", tools=[*many(70), pay])
    await rig.send()
    assert told in (await rig.results())[0].text


@pytest.mark.parametrize(
    ("query", "lines", "last"),
    [
        ("things", 8, "40 more match"),
        ("zebra", 1, "No tool matches"),
        ("get_thing_1, get_thing_2", 3, '{"name":"get_thing_2"'),
        ("huge", 3, "Search for a name to see any of: huge_1"),
    ],
)
async def test_a_search_says_what_it_left_out(query, lines, last):
    huge = [Probe(f"huge_{n}", schema={"type": "object", "title": "x" * 30_000}) for n in (0, 1)]
    rig = Rig(calls(("tool_search", {"query": query})), "Done.", tools=[*many(70), *huge])
    await rig.send()
    found = (await rig.results())[0].text.split("\n")
    assert len(found) == lines
    assert found[-1].startswith(last)


@pytest.mark.parametrize("name", ["call_tool", "tool_search"])
async def test_a_host_that_has_taken_either_name_has_all_its_tools_shown(name):
    rig = Rig("Hi.", tools=[*many(70), Probe(name)])
    await rig.send()
    assert len(rig.model.received[0].tools) == 71
