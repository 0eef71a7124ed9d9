"""Cycles, broken streams and timeouts."""

import itertools

import pytest
from harness import Probe, allow_all, calls, forever, settle, until

from runably_sdk import (
    AbortReason,
    Custom,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    MockLlmClient,
    Retrying,
    RetryScheduled,
    ToolSuccess,
    Turn,
)


def steering(r):
    return [m.text for m in r.model.received[-1].messages if m.synthetic]


async def elapse(r, running):
    """Skip each wait on the clock, until the run ends."""
    await settle()
    while not running.done():
        if r.clock.pending:
            await r.clock.next_timer()
        await settle()
    return running.result()


@pytest.mark.parametrize("period", range(1, 6))
async def test_a_cycle_earns_one_warning_and_then_ends_the_run(rig, period):
    turns = [calls(("do", {"n": n % period})) for n in range(5 * period + 1)]
    r = rig(*turns, tools=[Probe("do")])
    assert (await r.send()).error.kind is ErrorKind.CYCLE
    assert r.model.call_count == len(turns)
    assert "repeating" in r.model.last_prompt
    assert len(steering(r)) == 1


async def test_an_agent_that_heeds_the_warning_goes_on(rig):
    same = [calls(("do", {"a": 1, "b": 2})), calls(("do", {"b": 2, "a": 1}))] * 3
    r = rig(*same[:5], calls("do"), "Done.", tools=[Probe("do")])
    assert (await r.send()).text == "Done."
    assert len(steering(r)) == 1


@pytest.mark.parametrize("values", [[1, "1", True, 1.0, [1], None], [0, 1, 2, 3, 4, 5] * 5])
async def test_calls_that_only_look_alike_or_repeat_slowly_are_no_cycle(rig, values):
    r = rig(*(calls(("do", {"n": value})) for value in values), "Done.", tools=[Probe("do")])
    await r.send()
    assert steering(r) == []


async def test_polling_whose_results_change_is_progress(rig):
    ticks = itertools.count()
    poll = Probe("poll", lambda *_: ToolSuccess(str(next(ticks))))
    r = rig(*[calls("poll")] * 30, "Done.", tools=[poll])
    assert (await r.send()).text == "Done."
    assert steering(r) == []


async def test_pauses_do_not_hide_a_cycle(rig):
    r = rig(model=MockLlmClient(default=calls("do")), tools=[Probe("do", resource=Custom("do"))])
    run = await r.send()
    while run.waits:
        run = await r.resume(allow_all(run))
    assert (run.error.kind, r.model.call_count, len(steering(r))) == (ErrorKind.CYCLE, 6, 1)


async def test_retried_turns_count_towards_a_cycle(rig):
    model = MockLlmClient(default=calls("do").error())
    r = rig(model=model, tools=[Probe("do")], config={"max_retries": 20})
    assert (await elapse(r, r.start())).error.kind is ErrorKind.CYCLE
    assert r.clock.delays == [5, 10, 15, 15, 15, 15]


async def test_a_broken_reply_is_kept_and_its_call_does_not_run_twice(rig):
    do = Probe("do")
    broken = Turn().text("Doing it.").tool_call("do").tool_call("do", "{", cut_off=True).error()
    r = rig(broken, "Done.", tools=[do])
    assert (await elapse(r, r.start())).text == "Done."
    assert len(do.invocations) == 1
    kept = r.model.received[1].messages[-1]
    assert (kept.text, kept.calls[0].result.text) == ("Doing it.", "do done")
    assert "broke off" in kept.calls[1].result.text


async def test_retries_wait_longer_each_time_and_then_fail(rig):
    r = rig(*(Turn().text(letter).error(ErrorKind.NETWORK) for letter in "abcd"))
    run = await elapse(r, r.start())
    assert (run.error.kind, run.partial_text) == (ErrorKind.NETWORK, "d")
    assert [(e.attempt, e.delay) for e in r.seen(RetryScheduled)] == [(1, 5), (2, 10), (3, 15)]


async def test_a_good_turn_resets_the_retries(rig):
    broken = Turn().reasoning("Hm.").error()
    r = rig(broken, calls("do"), broken, "Done.", tools=[Probe("do")], config={"max_retries": 1})
    assert (await elapse(r, r.start())).text == "Done."


@pytest.mark.parametrize(
    ("turn", "config"),
    [
        (Turn().created().error(ErrorKind.RATE_LIMIT), {}),
        (Turn().text("a").error(ErrorKind.INVALID_REQUEST), {}),
        (Turn().text("a").error(ErrorKind.SERVER), {"max_retries": 0}),
    ],
)
async def test_the_loop_retries_only_what_is_its_own(rig, turn, config):
    r = rig(turn, config=config)
    assert ((await r.send()).exit, r.clock.delays) == (ExitReason.ERROR, [])


async def test_a_wait_in_a_broken_reply_still_pauses(rig):
    r = rig(calls("do").error(), "Done.", tools=[Probe("do", resource=Custom("do"))])
    assert (await r.resume(allow_all(await r.send()))).text == "Done."


async def test_a_back_off_can_be_interrupted(rig):
    r = rig(Turn().text("a").error())
    running = r.start()
    await until(lambda: r.clock.pending)
    await r.sdk.interrupt(r.conversation)
    assert ((await running).exit, r.clock.pending) == (ExitReason.INTERRUPTED, 0)


async def test_the_deadline_drops_unfinished_text_and_keeps_calls(rig):
    turn = Turn().text("Kept.").tool_call("slow").text("Dropped").hang()
    slow = Probe("slow", forever)
    r = rig(turn, "Done.", tools=[slow], config={"total_deadline": 60})
    running = r.start()
    await until(lambda: slow.invocations)
    r.clock.advance(60)
    run = await running
    assert (run.exit, run.partial_text) == (ExitReason.TIMEOUT, "Kept.Dropped")
    await r.resume()
    kept = r.model.received[1].messages[1]
    assert (kept.text, kept.calls[0].result.reason) == ("Kept.", AbortReason.TIMED_OUT)
    assert r.clock.pending == 0


async def test_silence_is_an_error_that_is_retried(rig):
    r = rig(Turn().hang(), Turn().text("a").end_abruptly(), "b", config={"per_step_timeout": 7})
    assert (await elapse(r, r.start())).text == "b"
    assert r.seen(RetryScheduled)[0].error.message == "The model sent nothing for 7 s."


async def test_a_clients_own_back_off_is_not_silence(rig):
    backing_off = Retrying(1, 30, ErrorInfo(ErrorKind.RATE_LIMIT, "Slow down."))
    turn = Turn().event(backing_off).wait(lambda: r.clock.advance(36) or settle()).text("Done.")
    r = rig(turn, config={"per_step_timeout": 7})
    assert (await r.send()).text == "Done."
    assert [event.delay for event in r.seen(RetryScheduled)] == [30]


async def test_the_tool_timeout_counts_from_each_calls_turn(rig):
    slow = Probe("slow", forever)
    r = rig(calls("slow", "slow"), "Done.", tools=[slow], config={"per_tool_timeout": 9})
    began = r.clock.now()
    assert (await elapse(r, r.start())).text == "Done."
    assert [result.reason for result in await r.results()] == [AbortReason.TIMED_OUT] * 2
    assert r.clock.now() - began == 18
