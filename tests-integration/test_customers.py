"""What an agent needs in front of customers: guarded prompts, handoffs, a context, and time."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from harness import Probe, allow_all, calls, forever, local_only, until
from msgspec.structs import replace

from runably_sdk import (
    AbortReason,
    Agent,
    AgentDefinition,
    AgentTool,
    Answer,
    AskUserTool,
    BlockedError,
    ConfigurationError,
    ConversationStatus,
    Custom,
    ErrorKind,
    ExitReason,
    InvalidInputError,
    LoopConfig,
    MemoryStorage,
    MockLlmClient,
    ModelSettings,
    NoHooks,
    RunablySDK,
    RunIncompleteError,
    SleepTool,
    ToolFailure,
    ToolPolicy,
    Turn,
    Until,
    WaitingError,
)

CARD = "4111 1111"


@pytest.fixture(params=["local", "staged"])
def driver(request):
    return request.param


def guarded():
    return Probe("refund", resource=Custom("refund"))


class Guard(NoHooks):
    def on_prompt(self, state):
        if "explode" in state.text:
            raise ValueError(state.text)
        state.text = state.text.replace(CARD, "[card]")
        state.refusal = "Not here." if "forbidden" in state.text else None


async def test_what_a_guardrail_masks_reaches_no_model_event_or_store(rig):
    r = rig(
        calls("refund"),
        "Done.",
        "Again.",
        tools=[guarded()],
        hooks=Guard(),
        storage=(store := MemoryStorage()),
    )
    paused = await r.send(f"Refund {CARD}.", key="k")
    assert await r.send(f"Refund {CARD}.", key="k") == paused
    await r.sdk.steer(r.conversation, f"It is {CARD}.")
    await r.sdk.follow_up(r.conversation, ["Or", CARD])
    assert (await r.resume(allow_all(paused))).text == "Again."
    seen = repr([r.model.received, r.events, await store.read_entries(r.conversation)])
    assert (CARD in seen, r.model.received[0].messages[0].text) == (False, "Refund [card].")


async def test_a_refused_prompt_leaves_the_conversation_as_it_was(rig):
    r = rig(calls("refund"), "Done.", tools=[guarded()], hooks=Guard())
    first = await r.send("Something forbidden.")
    assert (first.exit, first.refusal, r.model.call_count) == (ExitReason.BLOCKED, "Not here.", 0)
    with pytest.raises(RunIncompleteError, match="BLOCKED"):
        _ = first.text
    paused = await r.send("Refund me.")
    assert (await r.send("Again forbidden.")).exit is ExitReason.BLOCKED
    failed = await r.send(f"Now explode with {CARD}.")
    assert (failed.error.kind, CARD in failed.error.message) == (ErrorKind.HOOK, False)
    with pytest.raises(BlockedError, match="Not here"):
        await r.sdk.steer(r.conversation, "A forbidden steer.")
    assert (await r.resume(allow_all(paused))).text == "Done."
    assert "forbidden" not in repr(await r.state())


@pytest.mark.parametrize("make", [Answer.deny, Answer.reply])
async def test_what_a_person_types_in_an_answer_is_guarded_as_a_prompt_is(rig, make):
    r = rig(
        calls("refund", ("ask_user", {"question": "Which card?"})),
        "Done.",
        tools=[guarded(), AskUserTool()],
        hooks=Guard(),
        storage=(store := MemoryStorage()),
    )
    paused = await r.send("Refund me.")
    while paused.waits[-1].kind != "question":
        paused = await r.resume(allow_all(paused))
    *others, question = paused.waits
    rest = [Answer.deny(wait.id) for wait in others]

    refused = await r.resume([*rest, make(question.id, "The forbidden one.")])
    assert (refused.exit, refused.refusal) == (ExitReason.BLOCKED, "Not here.")
    failed = await r.resume([*rest, make(question.id, f"Now explode with {CARD}.")])
    assert (failed.error.kind, (await r.state()).waits) == (ErrorKind.HOOK, paused.waits)

    assert (await r.resume([*rest, make(question.id, f"Use {CARD}.")])).text == "Done."
    seen = repr([r.model.received, r.events, await store.read_entries(r.conversation)])
    assert (CARD in seen, "forbidden" in seen) == (False, False)
    assert "Use [card]." in r.model.received[-1].messages[-1].calls[-1].result.text


async def test_a_guardrail_leaves_the_option_to_retry_with_alone(rig):
    outcomes = [ToolFailure("Declined.", recoverable=True, retry_options=("forbidden",)), "Paid."]

    def pay():
        """Pay."""
        return outcomes.pop(0)

    r = rig(calls("pay"), "Done.", tools=[pay], hooks=Guard())
    (wait,) = (await r.send("Pay.")).waits
    assert (await r.resume([Answer.reply(wait.id, "forbidden")])).text == "Done."
    assert outcomes == []


TRIAGE = AgentDefinition("triage", "Route.", tools=ToolPolicy(allow=()), handoffs=("billing",))
BILLING = AgentDefinition("billing", "Bill.", "Refunds.", handoffs=("triage",))


@pytest.mark.parametrize("name", ["on_prompt", "on_reply"])
@pytest.mark.parametrize(
    ("hook", "cure"),
    [
        (lambda state: "[card]", "Set `state.text`"),
        (lambda state: setattr(state, "refusal", True), "a string or None"),
        (lambda state: setattr(state, "text", None), "a string in `state.text`"),
    ],
)
async def test_a_guardrail_that_is_written_wrongly_lets_nothing_through(rig, name, hook, cure):
    r = rig(CARD, hooks=[SimpleNamespace(**{name: hook})])
    run = await r.send(CARD if name == "on_prompt" else "Which card?")
    assert (run.error.kind, cure in run.error.message) == (ErrorKind.HOOK, True)
    assert CARD not in repr([r.events, r.model.received])


def hand_to(agent):
    return calls(("handoff", {"agent": agent}))


async def test_a_handoff_holds_for_whoever_resumes_and_for_the_next_message(rig):
    store, setup = MemoryStorage(), {"tools": [guarded()], "agents": [TRIAGE, BILLING]}
    first = rig(hand_to("billing"), calls("refund"), storage=store, **setup)
    paused = await first.send(agent="triage")
    assert (paused.agent, paused.waits[0].request.agent) == ("billing", "billing")
    assert [tool.name for tool in first.model.received[0].tools] == ["handoff"]
    r = rig("Refunded.", "Still me.", "Triage again.", storage=store, **setup).take_over(first)
    assert (await r.resume(allow_all(paused))).text == "Refunded."
    fork = await r.sdk.fork(r.conversation)
    assert (await r.sdk.resume(fork.id)).agent == "billing"
    assert (await r.send("And?")).agent == "billing"
    assert (await r.send("Start over.", agent="triage")).agent == "triage"
    assert [request.system.sections[0] for request in r.model.received] == [
        "Bill.",
        "Bill.",
        "Route.",
    ]
    wrote = [message.agent for message in (await r.state()).messages if message.finish]
    assert wrote == ["triage", "billing", "billing", "billing", "triage"]


async def test_a_send_that_is_retried_with_its_key_does_not_undo_a_handoff(rig):
    r = rig(hand_to("billing"), Turn().error(ErrorKind.AUTH), "Billed.", agents=[TRIAGE, BILLING])
    assert (await r.send(agent="triage", key="k")).error
    assert (await r.send(agent="triage", key="k")).agent == "billing"
    assert r.model.received[-1].system.sections[0] == "Bill."


async def test_two_agents_cannot_pass_a_customer_around_for_ever(rig):
    def reply(request):
        other = "billing" if request.system.sections[0] == "Route." else "triage"
        return calls(("handoff", {"agent": other, "reason": f"Try {len(request.messages)}."}))

    r = rig(model=MockLlmClient(default=reply), agents=[TRIAGE, BILLING])
    run = await r.send(agent="triage")
    assert (run.error.kind, r.model.call_count) == (ErrorKind.CYCLE, 9)
    assert (await r.send(config=LoopConfig(max_turns=3))).exit is ExitReason.MAX_TURNS


@local_only
async def test_an_agent_keeps_a_handoff_and_names_a_missing_specialist(driver):
    model = MockLlmClient.from_turns(hand_to("billing"), "Billing.", hand_to("triage"), "Triage.")
    agent = Agent(model, agent=TRIAGE, agents=[BILLING], hooks=[Guard()])
    assert [(await agent.prompt(text)).agent for text in ("One.", "Two.")] == ["billing", "triage"]
    with pytest.raises(ConfigurationError, match="hands off to 'billing'"):
        await Agent(model, agent=TRIAGE).prompt("Hello.")


async def test_a_subagent_hands_nothing_on(rig):
    task = calls(("agent", {"agent": "billing", "prompt": "Bill."}))
    r = rig(task, "Billed.", "Done.", tools=[AgentTool()], agents=[TRIAGE, BILLING])
    await r.send()
    assert "handoff" not in [tool.name for tool in r.model.received[1].tools]


def shop(log):
    @asynccontextmanager
    async def open_shop(session):
        log.append("open")
        yield f"shop {log.count('open')}"
        log.append("close")

    return open_shop


@local_only
async def test_the_context_is_opened_for_each_stretch_and_instructions_last_a_prompt(rig):
    log, refund = [], guarded()
    r = rig(calls("refund"), "Done.", "Next.", tools=[refund], context=shop(log))
    system = {"system": lambda context: f"Help {context}."}
    paused = await r.send(**system)
    assert log == ["open", "close"]
    await r.resume(allow_all(paused))
    await r.send(**system)
    assert (refund.contexts[0].context, log) == ("shop 2", ["open", "close"] * 3)
    said = [request.system.text for request in r.model.received]
    assert said == ["Help shop 1.", "Help shop 1.", "Help shop 3."]
    assert (await r.send(system=lambda context: None)).error.kind is ErrorKind.CONFIGURATION


@local_only
async def test_a_worker_opens_the_context_and_asks_for_the_instructions(rig):
    async def instructions(context):
        return f"For {context}."

    log, model = [], MockLlmClient(default="Hello.")
    builder = (
        RunablySDK.builder().with_model(model).with_context(shop(log)).with_agents(BILLING, TRIAGE)
    )
    sdk = builder.with_instructions("billing", instructions).build()
    run = await sdk.relay.send(await sdk.create_session(), "Hi.", agent="billing")
    assert log == []
    await sdk.relay.advance(run.conversation)
    assert (log, model.received[0].system.text) == (["open", "close"], "Bill.\n\nFor shop 1.")


@local_only
@pytest.mark.parametrize(
    ("mistake", "cure"),
    [
        (lambda: Agent(None, hooks=[Guard]), r"hooks=\[Guard\(\)\]"),
        (lambda: Agent(None, hooks=[type("G", (NoHooks,), {"on_promt": id})()]), "`on_prompt`"),
        (lambda: Agent(None, open_context=forever), "asynccontextmanager"),
        (lambda: Agent(None, on_wait="later"), '"queue"'),
        (lambda: AgentDefinition("a", lambda context: ""), "with_instructions"),
        (lambda: AgentDefinition("a", handoffs=(BILLING,)), "takes agents' ids"),
        (lambda: AgentDefinition("a", tools=[forever]), "names its tools"),
        (lambda: Until(datetime.now(UTC)), r"moment\.timestamp"),
        (lambda: ToolPolicy(allow=(forever,)), "names its tools"),
        (lambda: Agent(None, config={"max_turns": 2}), "LoopConfig"),
        (lambda: AgentDefinition("a", handoffs="billing"), "takes agents' ids"),
    ],
)
def test_a_newcomers_mistake_is_given_the_right_spelling(driver, mistake, cure):
    with pytest.raises(InvalidInputError, match=cure):
        mistake()


async def test_a_runs_config_overrides_only_what_it_sets(rig):
    usual = {"max_turns": 1, "settings": ModelSettings(temperature=0.5)}
    r = rig(model=MockLlmClient(default=calls("refund")), tools=[guarded()], config=usual)
    paused = await r.send(config=LoopConfig(settings=ModelSettings(max_output_tokens=9)))
    assert r.model.received[0].settings == ModelSettings(temperature=0.5, max_output_tokens=9)
    assert (await r.resume(allow_all(paused))).exit is ExitReason.MAX_TURNS
    paused = await r.send(config=LoopConfig(max_turns=200))
    assert (await r.resume(allow_all(paused), config=LoopConfig(max_retries=0))).waits
    await r.send(config=replace(r.sdk.config, settings=ModelSettings()))
    assert r.model.received[-1].settings == ModelSettings()


@local_only
async def test_a_calls_config_goes_over_its_agents(driver):
    model = MockLlmClient(default=calls("look"))
    agent = Agent(model, tools=[Probe("look")], config=LoopConfig(max_turns=2))
    assert (
        await agent.prompt("Go.", config=LoopConfig(max_retries=0))
    ).exit is ExitReason.MAX_TURNS
    assert model.call_count == 2


async def test_a_message_can_wait_its_turn_behind_an_approval(rig):
    r = rig("Hello.", calls("refund"), "Refunded.", "No more news.", tools=[refund := guarded()])
    assert (await r.send("Hi.", on_wait="queue")).text == "Hello."
    paused = await r.send("Refund me.")
    with pytest.raises(WaitingError, match="is waiting"):
        await r.send("Hurry.", on_wait="refuse")
    for _ in range(2):
        assert await r.send("Any news?", on_wait="queue", key="k") == paused
    done = await r.resume([Answer.allow(paused.waits[0].id, by="kim")])
    assert (done.text, len(refund.invocations)) == ("No more news.", 1)
    assert await r.send("Any news?", on_wait="queue", key="k") == done
    [call] = (call for message in (await r.state()).messages for call in message.calls)
    assert call.answered[0].answer.by == "kim"


async def due(r):
    results = await (r.workers.runs if r.workers else r.sdk).resume_due()
    if r.workers:
        await r.workers.idle()
    return results


async def test_a_sleeping_subagent_wakes_once_and_in_time(rig):
    store, after = MemoryStorage(), Probe("after")
    task = calls(("agent", {"agent": "billing", "prompt": "Wait."}))
    turns = task, calls(("sleep", {"seconds": 60}), "after"), "Woke.", "Done."
    r = rig(
        *turns, tools=[AgentTool(), SleepTool(), after], agents=[BILLING, TRIAGE], storage=store
    )
    [wait] = (await r.send()).waits
    assert (wait.kind, wait.until, after.invocations) == ("time", r.clock.now() + 60, [])
    r.clock.advance(59)
    assert (await due(r), (await r.resume()).waits) == ([], (wait,))
    r.clock.advance(1)
    woken = [run for runs in await asyncio.gather(due(r), due(r)) for run in runs]
    assert ({run.text for run in woken}, len(after.invocations)) == ({"Done."}, 1)
    assert await due(r) == []


@pytest.mark.parametrize("below", [False, True])
async def test_a_conversation_that_is_stopped_in_its_sleep_never_wakes(rig, below):
    after, task = Probe("after"), calls(("agent", {"agent": "billing", "prompt": "Wait."}))
    turns = *[task] * below, calls(("sleep", {"seconds": 60}), "after"), "Hello again."
    r = rig(*turns, tools=[AgentTool(), SleepTool(), after], agents=[BILLING, TRIAGE])
    await r.send()
    assert await r.sdk.interrupt(r.conversation)
    r.clock.advance(60)
    assert (await due(r), await r.sdk.waits(), after.invocations) == ([], [], [])
    assert (await r.state()).status is ConversationStatus.STOPPED
    assert (await r.send()).text == "Hello again."


async def test_a_sleep_can_be_cut_short(rig):
    r = rig(calls(("sleep", {"seconds": 60})), "Up.", tools=[SleepTool()])
    await r.resume(allow_all(await r.send()))
    assert (await r.results())[0].text == "You were woken early."


@local_only
async def test_a_step_says_when_it_is_due_again_and_then_wakes_the_call(rig):
    r = rig(calls(("sleep", {"seconds": 60})), "Up.", tools=[SleepTool()])
    run = await r.sdk.relay.send(
        await r.sdk.create_session(), "Sleep.", conversation=r.conversation
    )
    assert (await r.sdk.relay.advance(run.conversation)).due_in == 60
    r.clock.advance(60)
    assert (await r.sdk.relay.advance(run.conversation)).due_in is None
    assert (await r.state()).messages[-1].text == "Up."


@local_only
async def test_what_was_cut_short_is_carried_on_and_nothing_else(rig, caplog):
    store, hang = MemoryStorage(), Probe("hang", forever)
    before = rig(model=MockLlmClient(default=calls("hang")), tools=[hang], storage=store)
    session = await before.sdk.create_session()
    extras = {"cut": {"output": int}, "stopped": {}, "own tool": {"tools": [Probe("own")]}}
    for name, options in extras.items():
        await before.sdk.start(session, "Go.", conversation=name, **options)
    failing = MockLlmClient(default=Turn().error(ErrorKind.AUTH, "No."))
    await before.sdk.send(session, "Go.", conversation="failed", model=failing)
    await until(lambda: len(hang.invocations) == 3)
    await before.sdk.interrupt("stopped", wait=True)
    await before.sdk.close()

    r = rig(model=MockLlmClient(default='{"value": 7}'), tools=[hang], storage=store).take_over(
        before
    )
    assert [(run.conversation, run.output) for run in await due(r)] == [("cut", 7)]
    assert "had the tool 'own'" in caplog.text
    assert (await r.sdk.state("stopped")).status is ConversationStatus.STOPPED
    [call] = (await r.sdk.state("cut")).messages[1].calls
    assert call.result.reason is AbortReason.OUTCOME_UNKNOWN


@local_only
async def test_a_shutdown_ends_a_sweep(rig):
    r = rig(model=MockLlmClient(default=calls("hang")), tools=[hang := Probe("hang", forever)])
    session = await r.sdk.create_session()
    for _ in range(2):
        await r.sdk.relay.send(session, "Go.")
    r.events.clear()
    sweeping = asyncio.create_task(r.sdk.resume_due(concurrency=1))
    await until(lambda: hang.invocations)
    await r.sdk.close()
    assert len(await sweeping) == 1
