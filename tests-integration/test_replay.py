"""Stored conversations, against today's prompts, tools and rules."""

import json
import random
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
from harness import Probe, Rig, allow_all, calls

from runably_sdk import (
    Agent,
    AgentDefinition,
    AgentTool,
    Answer,
    CodeMode,
    Custom,
    ErrorKind,
    InvalidInputError,
    LoopConfig,
    MemoryStorage,
    MockLlmClient,
    ModelSettings,
    NoAttachments,
    NoHooks,
    NotFoundError,
    PermissionRules,
    Remember,
    RunablyError,
    RunablySDK,
    SetupChanged,
    SqliteStorage,
    ToolPolicy,
    ToolSpec,
    ToolSuccess,
    Turn,
    Usage,
    WebSearch,
    default_tools,
    tool,
)

SYSTEM = "Help with orders. " * 20


@dataclass
class Total:
    cents: int


class Shop:
    """A prompt for each order, and for each prompt a refund and then an answer."""

    def __init__(self, limit=10**6, about="Refund an order."):
        self.refunded = []

        def refund(order: int, cents: int) -> str:
            self.refunded.append(order)
            return "Refunded."

        refund.__doc__ = about
        self.tools = [tool(refund, approval=lambda cents: cents > limit)]

    def agent(self, model=None, **options):
        return Agent(model, **{"system": SYSTEM, "tools": self.tools} | options)

    async def exported(self, file, orders=10, **options):
        turns = [
            (calls(("refund", {"order": n, "cents": n * 100})), "Done.") for n in range(orders)
        ]
        model = MockLlmClient.from_turns(*(turn for pair in turns for turn in pair))
        agent = self.agent(model, storage=(storage := MemoryStorage()), **options)
        for order in range(orders):
            await agent.prompt(f"Refund order {order}.")
        sdk = RunablySDK.builder().with_storage(storage).build()
        file.write_bytes(await sdk.export(agent.conversation))
        return file


class Guard(NoHooks):
    def __init__(self, prompt=lambda state: None, call=lambda state: None):
        self.prompt, self.call = prompt, call

    async def on_prompt(self, state):
        self.prompt(state)

    async def pre_tool(self, state):
        self.call(state)


@pytest.fixture
async def file(tmp_path):
    return await Shop().exported(tmp_path / "refunds.json")


async def test_an_unchanged_agent_replays_the_same_and_runs_no_tool(file):
    replay = await (shop := Shop()).agent("anthropic/needs-a-key").replay(file)
    replay.check()
    assert (replay.turns, shop.refunded) == (20, [])


@pytest.mark.parametrize("seed", range(20))
async def test_a_seeded_change_is_found_at_its_turn(file, seed):
    order = random.Random(seed).randrange(10)

    def deny(state):
        state.denial = "No." if state.arguments["order"] == order else None

    def refuse(state):
        state.refusal = "No." if f"order {order}" in state.text else None

    def mask(state):
        state.text = state.text.replace(f"order {order}", "order ###")

    prompts = iter(range(10))
    then = 2 * order + 1
    shop, options, turn, kind = [
        (Shop(limit=order * 100 - 1), {}, then, "verdict"),
        (Shop(), {"hooks": [Guard(call=deny)]}, then, "verdict"),
        (Shop(), {"hooks": [Guard(refuse)]}, then, "guardrail"),
        (Shop(), {"hooks": [Guard(mask)]}, then, "guardrail"),
        (
            Shop(),
            {"system": lambda _: SYSTEM + "!" * (next(prompts) == order)},
            then,
            "instructions",
        ),
        (Shop(), {"mode": "read-only"}, 1, "verdict"),
        (Shop(), {"system": "Be curt."}, 1, "instructions"),
        (Shop(about="Pay back."), {}, 1, "tools"),
        (Shop(), {"tools": []}, 1, "tools"),
        (Shop(), {"config": LoopConfig(settings=ModelSettings(temperature=1))}, 1, "settings"),
    ][seed % 10]
    if callable(options.get("system")):
        await Shop().exported(file, system=lambda _: SYSTEM)
    replay = await shop.agent(**options).replay(file)
    assert (replay.difference.turn, replay.difference.kind, shop.refunded) == (turn, kind, [])
    with pytest.raises(AssertionError, match=f"turn {turn}, {kind}"):
        replay.check()


async def test_a_hook_that_always_adds_to_a_prompt_is_no_change(tmp_path):
    def sign(state):
        state.text += " Thanks."

    file = await Shop().exported(tmp_path / "f", 2, hooks=[Guard(sign)])
    assert (await Shop().agent(hooks=[Guard(sign)]).replay(file)).same


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda state: setattr(state, "text", state.text + "!"), None),
        (lambda state: setattr(state, "text", state.text.replace("Done", "#")), "2, guardrail"),
        (lambda state: [call.arguments.update(cents=0) for call in state.calls], "3, guardrail"),
        (lambda state: setattr(state, "refusal", "No."), "1, guardrail: the reply is now refused"),
    ],
)
async def test_a_guardrail_on_replies_is_asked_too(file, change, found):
    class OnReplies(NoHooks):
        async def on_reply(self, state):
            change(state)

    replay = await Shop().agent(hooks=[OnReplies()]).replay(file)
    assert found in str(replay.difference) if found else replay.same


async def test_pauses_handoffs_compactions_and_typed_answers_replay_the_same(tmp_path):
    @asynccontextmanager
    async def opened(session):
        yield "Kim"

    def process(*turns):
        ask = Probe("ask", resource=Custom("ask"))
        long = Probe("long", lambda *_: ToolSuccess("x\n" * 60_000), read_only=True)
        agents = [AgentDefinition("a", "Route.", handoffs=("b",)), AgentDefinition("b", "Bill.")]
        rules = PermissionRules(ask=["custom(ask)"], deny=["custom(never)"])
        tools = [ask, long, Probe("never", resource=Custom("never"))]
        storage = SqliteStorage(tmp_path / "db")
        return Rig(*turns, tools=tools, agents=agents, rules=rules, storage=storage, context=opened)

    prose = "A long answer. " * 400
    rig = process(
        calls("ask", "never", "no_such", "long"),
        calls(("handoff", {"agent": "b"})),
        *[prose] * 6,
        "A summary.",
        '{"cents": 5}',
    )
    [wait] = (await rig.send(agent="a")).waits
    await rig.resume([Answer.deny(wait.id)])
    for _ in range(5):
        await rig.send()
    await rig.sdk.compact(rig.conversation)
    await rig.send(output=Total)
    async with rig.sdk, (later := process()).sdk as sdk:
        before = await sdk.export(rig.conversation)
        replay = await sdk.replay(rig.conversation)
        replay.check()
        assert replay.turns == 9
        assert (await sdk.replay(rig.conversation, output=Total)).same
        other = (await sdk.replay(rig.conversation, output=list[int])).difference
        assert (other.turn, other.kind) == (9, "output")
        assert (later.events, await sdk.export(rig.conversation)) == ([], before)
        rebuilt = [each.request.messages for each in await sdk.requests(rig.conversation)]
        assert rebuilt == [tuple(each.messages) for each in rig.model.received]


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({}, None),
        ({"prompt": "Pay twice."}, "instructions"),
        ({"tools": ToolPolicy(deny=("refund",))}, "tools"),
    ],
)
async def test_an_agent_that_was_stored_whole_is_replayed_as_it_is_today(change, kind):
    def process(*turns, **change):
        boss = AgentDefinition("boss", "Lead.", tools=ToolPolicy(deny=("audit",)))
        clerk = AgentDefinition("clerk", **{"prompt": "Pay."} | change)
        tools = [AgentTool(), Probe("refund"), Probe("audit")]
        return Rig(*turns, tools=tools, agents=[boss, clerk], storage=storage), clerk

    storage = MemoryStorage()
    rig, clerk = process(calls(("agent", {"agent": "clerk", "prompt": "Go."})), *["Done."] * 3)
    await rig.send(agent="boss")
    await rig.sdk.send(rig.session, "Go.", agent=clerk)
    _, child, direct = await rig.sdk.list_conversations()
    later, _ = process(**change)
    for conversation in (child, direct):
        found = (await later.sdk.replay(conversation.id)).difference
        assert (found and found.kind) == kind


async def test_a_conversation_with_no_request_does_not_pass_for_the_same():
    rig = Rig("Hi.")
    await rig.send()
    with pytest.raises(InvalidInputError, match="nothing to replay"):
        await rig.sdk.replay((await rig.sdk.fork(rig.conversation)).id)


async def test_requests_from_format_1_are_said_to_be_beyond_rebuilding(file):
    whole = json.loads(file.read_text())
    whole["entries"] = [each for each in whole["entries"] if each["type"] != "setup"]
    file.write_text(json.dumps(whole))
    with pytest.raises(InvalidInputError, match="cannot be rebuilt: it was stored in format 1"):
        await Shop().agent().replay(file)


async def test_a_file_replays_in_another_folder_with_its_approvals(tmp_path):
    (there := tmp_path / "there").mkdir()
    (here := tmp_path / "here").mkdir()
    writes = [calls(("write", {"path": str(there / "a"), "content": text})) for text in "12"]
    rig = Rig(*writes, "Done.", tools=default_tools(), session={"workspace": there})
    [wait] = (await rig.send()).waits
    await rig.resume([Answer.allow(wait.id, remember=Remember.SESSION)])
    (await rig.sdk.replay(rig.conversation)).check()
    (file := tmp_path / "f").write_bytes(b"\xef\xbb\xbf" + await rig.sdk.export(rig.conversation))

    sdk = RunablySDK.builder().with_toolsets(default_tools()).build()
    (await sdk.agent(workspace=here).replay(file)).check()
    (here / "AGENTS.md").write_text("Use tabs.")
    replay = await sdk.agent(session=await sdk.create_session(here)).replay(file)
    assert "+Use tabs." in replay.difference.detail
    assert [each.name for each in here.iterdir()] == ["AGENTS.md"]
    with pytest.raises(InvalidInputError, match="had a workspace"):
        await sdk.agent().replay(file)


async def test_another_model_is_asked_at_each_turn_and_its_calls_are_compared(tmp_path):
    file = await Shop().exported(tmp_path / "f", 2, tools=[*Shop().tools, WebSearch()])
    same = Turn().usage(Usage(7, 1)).tool_call("refund", {"cents": 0, "order": 0})
    model = MockLlmClient.from_turns(same, "Other words.", "I will not.", "Done.")
    agent = (shop := Shop()).agent(system="Be curt.", tools=[*shop.tools, WebSearch()])
    replay = await agent.replay(file, against=model)
    assert [str(each) for each in replay.calls] == [
        'turn 3, calls: it was refund({"cents":100,"order":1}), and is now no call'
    ]
    assert (replay.difference.kind, replay.usage, shop.refunded) == (
        "instructions",
        Usage(7, 1),
        [],
    )
    asked = {(each.system.text, *each.provider_tools) for each in model.received}
    assert asked == {("Be curt.",)}

    down = MockLlmClient(default=Turn().error(ErrorKind.QUOTA, "No credit."))
    with pytest.raises(RunablyError, match="No credit"):
        await agent.replay(file, against=down)


async def test_a_file_that_is_no_export_is_refused(file):
    whole = json.loads(file.read_text())
    entries = whole["entries"]
    for text, why in [
        ("[]", "not an exported"),
        (json.dumps(whole | {"entries": [e | {"texts": {}} for e in entries]}), "are lost"),
        (json.dumps(whole | {"entries": [e for e in entries if "call_" in e["type"]]}), "order"),
    ]:
        file.write_text(text)
        with pytest.raises(InvalidInputError, match=why):
            await Shop().agent().replay(file)
    with pytest.raises(InvalidInputError, match="cannot be read"):
        await Shop().agent().replay(file.parent)


# What is stored for it


async def test_instructions_are_stored_once_and_not_for_each_turn_or_prompt():
    storage, model = MemoryStorage(), MockLlmClient(default="Hi.")
    for conversation in "aab":
        await Shop().agent(model, storage=storage, conversation=conversation).prompt("Hi.")
    [setup] = [each for each in await storage.read_entries("a") if isinstance(each, SetupChanged)]
    assert setup.texts == {}
    assert setup.system in await storage.list_attachments("a")
    assert await storage.list_attachments("a") == await storage.list_attachments("b")


async def test_a_store_with_no_attachments_keeps_them_in_the_journal():
    class Plain(NoAttachments, MemoryStorage):
        pass

    odd = Probe("odd")
    odd.spec = ToolSpec("odd", "Half of a pair: \ud800", {"type": "object"})
    rig = Rig("Hi.", storage=Plain(), tools=[odd])
    await rig.send(system=SYSTEM)
    [body] = [json.loads(each) async for each in rig.sdk.request_bodies(rig.conversation)]
    assert body["system"] == {"sections": [SYSTEM]}
    assert body["tools"][0]["description"] == "Half of a pair: ?"


async def test_a_conversation_that_is_deleted_under_a_run_ends_it():
    class Emptied(MemoryStorage):
        async def put_attachment(self, conversation, data):
            raise NotFoundError("conversation", conversation)

    run = await Rig("Hi.", storage=Emptied()).send(system=SYSTEM)
    assert run.error.kind is ErrorKind.STORAGE


async def test_a_body_is_written_with_no_key_and_with_no_dialect(tmp_path):
    (script := tmp_path / "script.json").write_text('{"turns": ["Hi."]}')
    sdk = RunablySDK.builder().with_provider("test").build()
    run = await sdk.agent(f"test/{script}").prompt("Hello.")
    [body] = [json.loads(each) async for each in sdk.request_bodies(run.conversation)]
    assert body["messages"][0]["parts"] == [{"type": "text", "text": "Hello."}]


@pytest.mark.parametrize(
    "model",
    [
        "anthropic/claude-fable-5-1",
        "openai/gpt-5.5",
        "bedrock/x",
        "vertex/gemini-3.5-flash",
        "azure/gpt-5.5",
    ],
)
async def test_a_machine_with_no_credentials_gives_the_bodies(model):
    class Scripted:
        async def resolve(self, model, credential):
            return MockLlmClient(default="Hi.")

    builder = RunablySDK.builder().with_storage(storage := MemoryStorage())
    run = await builder.with_resolver(Scripted()).build().agent(model).prompt("Hello.")
    sdk = RunablySDK.builder().with_storage(storage).with_provider(model.split("/")[0]).build()
    [body] = [each async for each in sdk.request_bodies(run.conversation)]
    assert b"Hello." in body
    assert b"created_at" not in body


async def test_the_calls_inside_a_script_are_judged_and_never_run(tmp_path):
    code = "for n in range(3):\n    await refund(order=n, cents=n * 100)\n'Paid.'"
    model = MockLlmClient.from_turns(calls(("run_code", {"code": code})), "Done.")
    sdk, shop = RunablySDK.builder().with_model(model).build(), Shop(limit=150)
    agent = sdk.agent(tools=[CodeMode(shop.tools)])
    await agent.resume(allow_all(await agent.prompt("Refund all.")))
    rebuilt = [each.request.messages for each in await sdk.requests(agent.conversation)]
    assert rebuilt == [tuple(each.messages) for each in model.received]
    (await sdk.replay(agent.conversation, tools=[CodeMode(shop.tools)])).check()
    stricter = await sdk.replay(agent.conversation, tools=[CodeMode(Shop(limit=50).tools)])
    assert str(stricter.difference).startswith(
        "turn 1, verdict: refund was allowed, and is now ask"
    )
    assert shop.refunded == [0, 1, 2]
