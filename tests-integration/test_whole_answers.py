"""A completed run's text is all of the model's answer, and no more."""

import asyncio

import pytest
from harness import Probe, calls, local_only, until
from test_guardrails import elapse

from runably_sdk import (
    CompactionConfig,
    ErrorKind,
    ExitReason,
    FakeClock,
    FinishReason,
    MemoryStorage,
    MockLlmClient,
    ModelSettings,
    NoHooks,
    Retry,
    RunablySDK,
    RunEnded,
    Source,
    TextWithdrawn,
    ToolEnded,
    ToolFailure,
    Turn,
)

ROWS = [f"INSERT INTO stock VALUES ({n});\n" for n in range(3)]


def sent(r):
    return [message.text for message in r.model.received[-1].messages]


def withdrawn(r):
    return [event.text for event in r.seen(TextWithdrawn)]


def cut(text):
    return Turn().text(text).completed(FinishReason.LENGTH)


async def stop_midway(r, stop):
    running = r.start()
    await until(lambda: r.streamed_text)
    await stop(running)
    return (await asyncio.gather(running, return_exceptions=True))[0]


@pytest.mark.parametrize("again", ["Hello world.", "Hi there.", "He"])
async def test_a_broken_reply_is_withdrawn_and_asked_for_afresh(rig, again):
    r = rig(Turn().text("Hello wo").end_abruptly(), again)
    assert (await elapse(r, r.start())).text == again
    assert (sent(r), withdrawn(r)) == (["Go."], ["Hello wo"])
    assert [message.text for message in (await r.state()).messages] == ["Go.", "", again]
    r.check_events()


async def test_only_the_text_after_the_last_call_is_withdrawn(rig):
    do = Probe("do")
    r = rig(Turn().text("First.").tool_call("do").text("And th").error(), "Done.", tools=[do])
    assert (await elapse(r, r.start())).text == "Done."
    assert (sent(r), withdrawn(r), len(do.invocations)) == (["Go.", "First."], ["And th"], 1)


async def test_garbled_text_is_withdrawn_at_once(rig):
    r = rig(Turn().text("<tool").error(ErrorKind.BAD_GENERATION), config={"max_retries": 0})
    assert ((await r.send()).partial_text, withdrawn(r)) == ("", ["<tool"])


async def test_after_an_interrupt_a_prompt_keeps_the_text_and_a_resume_does_not(rig):
    r = rig(*[Turn().text("Once up").hang(), "Whole."] * 2)
    run = await stop_midway(r, lambda _: r.sdk.interrupt(r.conversation))
    assert (run.partial_text, withdrawn(r)) == ("Once up", [])
    assert (await r.resume()).text == "Whole."
    assert (sent(r), withdrawn(r)) == (["Go."], ["Once up"])
    r.events.clear()
    await stop_midway(r, lambda _: r.sdk.interrupt(r.conversation))
    await r.send("Shorter.")
    assert (sent(r)[-2:], withdrawn(r)) == (["Once up", "Shorter."], [])


@local_only
async def test_a_watcher_elsewhere_hears_of_text_that_is_withdrawn(rig):
    store = MemoryStorage()
    first = rig(Turn().text("Once up").hang(), storage=store)
    await stop_midway(first, lambda _: first.sdk.interrupt(first.conversation))
    watching = rig(storage=store).sdk.watch(first.conversation)
    snapshot = await anext(watching)
    prompt, reply = snapshot.messages
    assert (reply.text, snapshot.cursor) == ("Once up", prompt.id)
    assert (await rig("Whole.", storage=store).take_over(first).resume()).text == "Whole."
    heard = []
    while not isinstance(event := await anext(watching), RunEnded):
        heard.append(event)
    await watching.aclose()
    assert TextWithdrawn(first.conversation, reply.id, "Once up") in heard


@local_only
async def test_text_that_was_compacted_while_the_run_was_stopped_is_withdrawn_too(rig):
    broken = Turn().text("Once up").error(ErrorKind.QUOTA)
    r = rig("Long. " * 2000, broken, "A summary.", "Whole.")
    await r.send()
    await r.send("More.")
    assert (await r.sdk.compact(r.conversation)).exit is ExitReason.COMPLETED
    assert (await r.resume()).text == "Whole."
    assert sent(r)[-1] == "More."


async def test_pieces_cut_by_the_token_limit_are_joined_exactly(rig):
    r = rig(cut(ROWS[0]), cut(ROWS[1]), Turn().text("INS").error(), Turn().text(" "), ROWS[2])
    await r.send()
    await r.resume()
    assert (await elapse(r, asyncio.create_task(r.resume()))).text == "".join(ROWS)
    assert "Continue from exactly where" in r.model.last_prompt


@local_only
async def test_a_piece_that_a_compaction_cut_is_still_joined_whole(rig):
    store, long = MemoryStorage(), "row\n" * 9000
    small = {"storage": store, "compaction": CompactionConfig(context_limit=4000)}
    first = rig(cut(long), cut("one "), **small)
    await first.send()
    await first.resume()
    assert "was cut here" in sent(first)[1]
    assert (await rig("two", **small).take_over(first).resume()).text == f"{long}one two"


async def test_sources_go_with_the_text_that_cited_them(rig):
    old, new = Source("https://old.example"), Source("https://new.example")
    r = rig(Turn().text("It").event(old).error(), Turn().text("So.").event(new))
    assert (await elapse(r, r.start())).sources == (new,)


@pytest.mark.parametrize("finish", [FinishReason.OTHER, FinishReason.CONTENT_FILTER])
async def test_a_reply_that_stopped_oddly_is_asked_for_afresh_on_resume(rig, finish):
    r = rig(Turn().text("Half").completed(finish), "Whole.")
    await r.send()
    assert ((await r.resume()).text, sent(r)) == ("Whole.", ["Go."])


@pytest.mark.parametrize("empty", [Turn().text(""), Turn().text(" \n"), Turn().reasoning("Hm.")])
async def test_an_empty_reply_is_asked_for_again_and_then_fails(rig, empty):
    r = rig(empty, "Here.", *[empty] * 4)
    assert (await elapse(r, r.start())).text == "Here."
    assert "empty" in r.model.last_prompt
    run = await elapse(r, r.start())
    assert (run.error.kind, r.model.call_count) == (ErrorKind.BAD_GENERATION, 6)


async def test_a_text_stream_marks_what_was_withdrawn():
    model = MockLlmClient.from_turns(Turn().text("It is 4").end_abruptly(), "It is 42.")
    builder = RunablySDK.builder().with_model(model).with_clock(FakeClock(autojump=True))
    async with builder.build() as sdk, sdk.agent().stream("What?") as stream:
        shown = "".join([piece async for piece in stream.text()])
    assert shown == "It is 4\n\n[The unfinished text above is withdrawn.]\n\nIt is 42."


@pytest.mark.parametrize(
    ("forcing", "after"),
    [
        ({"tool_choice": "required"}, {}),
        ({"extra": {"tool_choice": {"type": "tool", "name": "do"}, "a": 1}}, {"extra": {"a": 1}}),
        ({"extra": {"tool_choice": "auto"}}, {"extra": {"tool_choice": "auto"}}),
    ],
)
async def test_a_forced_call_lapses_once_for_each_prompt(rig, forcing, after):
    forcing, after = ModelSettings(**forcing), ModelSettings(**after)
    r = rig(*[calls("do"), "Done."] * 2, tools=[Probe("do")], config={"settings": forcing})
    await r.send()
    await r.send()
    assert [request.settings for request in r.model.received] == [forcing, after] * 2


@pytest.mark.parametrize(
    ("moment", "change", "named"),
    [
        ("on_stop", lambda state: setattr(state, "text", "Masked."), "`text`"),
        ("on_stop", lambda state: setattr(state, "feedback", "Again."), "`feedback`"),
        ("pre_tool", lambda state: setattr(state, "call", None), "`call`"),
        ("post_tool", lambda state: setattr(state, "arguments", {"n": 2}), "`arguments`"),
        ("post_tool", lambda state: state.arguments.update(n=2), "arguments"),
    ],
)
async def test_a_hooks_change_that_nothing_would_use_is_refused(rig, moment, change, named):
    async def hook(_, state):
        change(state)

    hooks = type("Meddler", (NoHooks,), {moment: hook})()
    run = await rig(calls("do"), "Done.", tools=[Probe("do")], hooks=hooks).send()
    assert run.error.kind is ErrorKind.HOOK
    assert named in run.error.message


async def test_a_fallback_model_gets_retries_of_its_own(rig):
    broken = Turn().text("a").error()
    spare = MockLlmClient.from_turns(broken, "Done.")
    r = rig(broken, broken, config={"max_retries": 1, "fallback_models": [spare]})
    assert (await elapse(r, r.start())).text == "Done."


async def test_a_calls_time_spans_all_of_its_attempts(rig):
    class Again:
        async def recover(self, request):
            return Retry()

    outcomes = iter([ToolFailure("Busy.", recoverable=True), None])
    flaky = Probe("flaky", lambda *_: r.clock.advance(3) or next(outcomes))
    r = rig(calls("flaky"), "Done.", tools=[flaky], recovery=Again())
    await r.send()
    [ended] = r.seen(ToolEnded)
    assert ended.ran.end - ended.ran.start == 6


async def test_a_script_that_goes_by_history_moves_on_from_a_broken_turn(rig):
    turns = Turn().text("Ha").error(), "One.", Turn().text("Ha").hang(), "Two."
    store = MemoryStorage()
    r = rig(model=MockLlmClient.from_turns(*turns, by_history=True), storage=store)
    assert (await elapse(r, r.start())).text == "One."
    r.events.clear()
    await stop_midway(r, lambda _: r.sdk.interrupt(r.conversation))
    later = rig(model=MockLlmClient.from_turns(*turns, by_history=True), storage=store)
    assert (await later.take_over(r).send()).text == "Two."
