"""What `on_reply` masks or refuses reaches no model, event, trace, log or store."""

import pytest
from harness import Probe, calls, forever, until
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from runably_sdk import (
    AgentDefinition,
    AgentTool,
    BlockedError,
    ConversationStatus,
    ErrorKind,
    ExitReason,
    FinishReason,
    MemoryStorage,
    MessageUpdated,
    NoHooks,
    Opaque,
    OtelSink,
    PromptBlocked,
    ReasoningPart,
    TextPart,
    Turn,
    Usage,
)

CARD = "4111 zq11"
HALF = "4111 z"
SIGNED = Opaque("mock", "mock", {"signature": "s"})


@pytest.fixture(params=["local", "staged"])
def driver(request):
    return request.param


class Guard(NoHooks):
    waiting = False

    async def on_reply(self, state):
        if "explode" in state.text:
            raise ValueError(state.text)
        if "ponder" in state.text:
            self.waiting = True
            await forever()
        state.refusal = "Not here." if "forbidden" in state.text else None
        state.mask(lambda text: text.replace(CARD, "[card]").replace("41110011", "[card]"))


@pytest.fixture
def guarded(rig, caplog):
    """A rig with the guard. Whatever a test does with it, no part of the card may get out."""

    def make(*turns, hooks=(), **options):
        spans, provider, store = InMemorySpanExporter(), TracerProvider(), MemoryStorage()
        provider.add_span_processor(SimpleSpanProcessor(spans))
        sink, guard = OtelSink(content=True, tracer_provider=provider), Guard()
        r = rig(*turns, hooks=[guard, *hooks], sink=sink, storage=store, **options)

        async def leaks():
            journals = [await store.read_entries(c.id) for c in await store.list_conversations()]
            traces = [span.to_json() for span in spans.get_finished_spans()]
            return HALF in repr([r.model.received, r.events, journals, traces, caplog.text])

        r.leaks, r.spans, r.guard = leaks, spans, guard
        return r

    return make


async def test_text_reasoning_and_arguments_are_masked(guarded):
    first = Turn().reasoning(f"It is {CARD}.", opaque=SIGNED).text("Card ", HALF, "q11.")
    last = Turn().reasoning("Fine.", opaque=SIGNED).text("Done.")
    r = guarded(first.tool_call("refund", {"card": CARD}), last, tools=[tool := Probe("refund")])
    assert ((await r.send()).text, tool.invocations) == ("Done.", [{"card": "[card]"}])
    _, masked, untouched = (await r.state()).messages
    assert masked.parts[:2] == (ReasoningPart("It is [card]."), TextPart("Card [card]."))
    assert (untouched.parts[0], await r.leaks()) == (ReasoningPart("Fine.", SIGNED), False)


async def test_a_mask_reaches_every_depth_of_the_arguments_and_changes_nothing_else(guarded):
    def arguments(text, number):
        return {"rows": [{text: f"Mine is {text}.", "n": number}], "rest": [1, 2.5, True, None]}

    pay = Probe("pay")
    r = guarded(calls(("pay", arguments(CARD, 41110011))), "Paid.", tools=[pay])
    await r.send()
    [call] = (await r.state()).messages[1].calls
    assert (call.arguments, await r.leaks()) == (arguments("[card]", "[card]"), False)


async def test_a_refused_reply_runs_no_call_and_the_conversation_goes_on(guarded):
    refused = Turn().text(f"A forbidden {CARD}.").tool_call("refund").usage(Usage(7, 3))
    hushed = Turn().reasoning(f"A forbidden {CARD}.").text("Hello.")
    r = guarded(refused, hushed, tools=[tool := Probe("refund")])
    run = await r.send()
    assert (run.exit, run.refusal, run.usage) == (ExitReason.BLOCKED, "Not here.", Usage(7, 3))
    assert (await r.resume(), (await r.state()).status) == (run, ConversationStatus.IDLE)
    assert ((await r.send()).text, tool.invocations, await r.leaks()) == ("Hello.", [], False)


async def test_a_reply_that_the_limit_cut_is_asked_for_afresh(guarded):
    r = guarded(Turn().text(f"It is {HALF}").completed(FinishReason.LENGTH), f"It is {CARD}.")
    assert (await r.send()).error.kind is ErrorKind.OUTPUT_LIMIT
    assert ((await r.resume()).text, await r.leaks()) == ("It is [card].", False)


async def test_whole_calls_before_the_limit_still_run(guarded):
    cut = calls("refund").text(HALF).completed(FinishReason.LENGTH)
    r = guarded(cut, "Done.", tools=[tool := Probe("refund")])
    assert ((await r.send()).text, tool.invocations, await r.leaks()) == ("Done.", [{}], False)


async def test_a_reply_that_broke_off_is_dropped_with_its_calls(guarded):
    broken = Turn().text(HALF).tool_call("refund").end_abruptly()
    r = guarded(broken, "Done.", tools=[tool := Probe("refund")])
    sent = r.start()
    await until(lambda: r.clock.advance(5) or sent.done())
    assert (sent.result().text, tool.invocations, await r.leaks()) == ("Done.", [], False)


@pytest.mark.parametrize("how", [ExitReason.INTERRUPTED, ExitReason.TIMEOUT])
@pytest.mark.parametrize("in_the_hook", [False, True])
async def test_a_reply_that_is_stopped_leaves_nothing(guarded, how, in_the_hook):
    turn = Turn().reasoning(HALF).text(f"Let me ponder {HALF}")
    r = guarded(turn if in_the_hook else turn.hang(), config={"total_deadline": 9})
    sent = r.start()
    await until(lambda: r.guard.waiting if in_the_hook else r.model.call_count)
    if how is ExitReason.TIMEOUT:
        r.clock.advance(10)
    else:
        await r.sdk.interrupt(r.conversation)
    run = await sent
    assert (run.exit, run.partial_text, await r.leaks()) == (how, "", False)


@pytest.mark.parametrize("part", ["text", "reasoning"])
async def test_a_hook_that_raises_lets_nothing_through(guarded, part):
    r = guarded(getattr(Turn(), part)(f"Now explode {CARD}.").text("Hello."))
    assert ((await r.send()).error.kind, await r.leaks()) == (ErrorKind.HOOK, False)


async def test_a_subagents_reply_is_guarded(guarded):
    task = calls(("agent", {"agent": "helper", "prompt": "Help."}))
    helper = {"tools": [AgentTool()], "agents": [AgentDefinition("helper", "Help.")]}
    r = guarded(task, CARD, task, f"A forbidden {CARD}", "Done.", **helper)
    assert ((await r.send()).text, await r.leaks()) == ("Done.", False)
    told = [result.text for result in await r.results()]
    assert told == ["[card]", "A guardrail refused the agent's reply. Not here."]


async def test_without_the_hook_nothing_is_held_back(rig):
    r = rig(Turn().text("At once.").hang(), hooks=NoHooks())
    sent = r.start()
    await until(lambda: r.seen(MessageUpdated))
    await r.sdk.interrupt(r.conversation)
    assert (await sent).partial_text == "At once."


async def test_a_blocked_prompt_is_seen_in_events_and_traces_without_its_text(guarded):
    class Door(NoHooks):
        def on_prompt(self, state):
            state.refusal = "No cards."

    r = guarded(hooks=[Door()])
    await r.send(CARD)
    with pytest.raises(BlockedError):
        await r.sdk.steer(r.conversation, CARD)
    assert (r.events, await r.leaks()) == ([PromptBlocked(r.conversation, "No cards.")] * 2, False)
    assert [s.attributes["runably.run.exit"] for s in r.spans.get_finished_spans()] == [
        "blocked"
    ] * 2
