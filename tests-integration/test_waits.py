"""A pause is an exit, and answers are claimed exactly once."""

import asyncio

import pytest
from harness import Probe, allow_all, calls, forever, local_only, until

from runably_sdk import (
    AbortReason,
    AgentDefinition,
    Answer,
    Ask,
    ConfigurationError,
    ConflictError,
    Continue,
    ConversationStatus,
    Custom,
    ErrorKind,
    ExitReason,
    Fail,
    InvalidInputError,
    LoopConfig,
    NoHooks,
    NotFoundError,
    Preview,
    Question,
    Retry,
    RunIncompleteError,
    SqliteStorage,
    ToolContext,
    ToolFailure,
    ToolSuccess,
    ToolWait,
    WaitAnswered,
    WaitNotOpenError,
    WaitOpened,
    tool,
)

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}}


@pytest.fixture(params=["local", "staged"])
def driver(request):
    return request.param


def guarded():
    return Probe("do", resource=Custom("do"), schema=NUMBER)


class Shown(Probe):
    basis = "first"

    def label(self, arguments):
        return f"number {arguments['n']}"

    async def preview(self, arguments, ctx):
        return Preview("+ a line", basis=self.basis)


async def test_another_process_can_answer(rig, tmp_path):
    first = rig(calls("do"), tools=[guarded()], storage=SqliteStorage(tmp_path / "db"))
    run = await first.send()
    assert run.exit is ExitReason.WAITING_FOR_INPUT
    assert [event.wait for event in first.seen(WaitOpened)] == list(run.waits)
    assert run.waits[0].id == run.waits[0].part
    with pytest.raises(RunIncompleteError, match="Answer its `waits`"):
        _ = run.text
    do = guarded()
    second = rig("Done.", tools=[do], storage=SqliteStorage(tmp_path / "db")).take_over(first)
    assert list(await second.sdk.waits()) == list(run.waits)
    assert (await second.state()).status is ConversationStatus.WAITING
    assert (await second.resume(allow_all(run), context="mine")).text == "Done."
    assert [ctx.context for ctx in do.contexts] == ["mine"]
    assert [event.answer for event in second.seen(WaitAnswered)] == allow_all(run)
    assert not await first.sdk.waits(first.conversation)


async def test_a_wait_can_be_answered_the_moment_it_is_announced(rig):
    r = rig(calls("do"), "Done.", tools=[guarded()])
    with r.sdk.events() as events:
        paused = r.start()
        wait = await anext(e.wait async for e in events if isinstance(e, WaitOpened))
        assert (await r.resume([Answer.allow(wait.id)])).text == "Done."
    await paused


async def test_only_one_of_many_answers_wins(rig):
    do = guarded()
    r = rig(calls("do"), "Done.", tools=[do])
    answers = allow_all(await r.send())
    outcomes = await asyncio.gather(*(r.resume(answers) for _ in range(8)), return_exceptions=True)
    assert sum(isinstance(outcome, ConflictError) for outcome in outcomes) == 7
    with pytest.raises(WaitNotOpenError, match="answered already"):
        await r.resume(answers)
    assert len(do.invocations) == 1


@pytest.mark.parametrize(
    ("second_answer", "error"),
    [
        (lambda first, second: Answer.allow("part_unknown"), WaitNotOpenError),
        (lambda first, second: Answer.deny(first), WaitNotOpenError),
        (lambda first, second: Answer.reply(second, "yes"), InvalidInputError),
        (lambda first, second: Answer.allow(second, arguments={"n": "x"}), InvalidInputError),
        (lambda first, second: Answer.allow(second, arguments={"n": object()}), InvalidInputError),
    ],
)
async def test_a_batch_with_a_bad_answer_takes_none(rig, second_answer, error):
    r = rig(calls("do", "do"), tools=[guarded()])
    waits = (await r.send()).waits
    with pytest.raises(error):
        await r.resume([Answer.allow(waits[0].id), second_answer(waits[0].id, waits[1].id)])
    assert tuple(await r.sdk.waits()) == waits


async def test_an_answer_can_change_the_arguments_or_deny_with_feedback(rig):
    do = guarded()
    r = rig(calls(("do", {"n": 1}), ("do", {"n": 2})), "Done.", tools=[do])
    first, second = (await r.send()).waits
    await r.resume([Answer.deny(second.id, "Too big."), Answer.allow(first.id, arguments={"n": 0})])
    assert do.invocations == [{"n": 0}]
    changed, denied = await r.results()
    assert changed.text == 'The user changed this call\'s arguments to {"n":0}.\ndo done'
    assert (denied.reason, denied.text[-8:]) == (AbortReason.DENIED, "Too big.")


async def test_a_new_message_declines_what_is_waiting(rig):
    do, free = guarded(), Probe("free")
    r = rig(calls("do", "free", "do"), "Very well.", tools=[do, free])
    first, second = (await r.send()).waits
    await r.resume([Answer.allow(second.id)])
    assert (await r.send("Stop that.")).text == "Very well."
    assert do.invocations == free.invocations == []
    reasons = [result.reason for result in await r.results()]
    assert reasons == [AbortReason.DENIED, AbortReason.NEVER_STARTED, AbortReason.NEVER_STARTED]
    with pytest.raises(WaitNotOpenError):
        await r.resume([Answer.allow(first.id)])


async def test_resuming_a_conversation_at_rest_only_reports_on_it(rig):
    r = rig(calls("do"), "Done.", tools=[guarded()])
    paused = await r.send()
    assert (await r.resume()).waits == paused.waits
    await r.resume(allow_all(paused))
    assert (await r.resume()).text == "Done."
    assert r.model.call_count == 2
    with pytest.raises(NotFoundError, match="no conversation 'conv_x'"):
        await r.sdk.resume("conv_x")


async def test_the_turn_budget_spans_pauses(rig):
    r = rig(calls("do"), calls("do"), tools=[guarded()], config={"max_turns": 2})
    run = await r.resume(allow_all(await r.send()))
    assert (await r.resume(allow_all(run))).exit is ExitReason.MAX_TURNS


async def test_a_prompts_limits_hold_across_a_pause_and_end_with_it(rig):
    r = rig(calls("do"), calls("do"), "Done.", tools=[guarded()])
    paused = await r.send(config=LoopConfig(max_turns=1))
    assert (await r.resume(allow_all(paused))).exit is ExitReason.MAX_TURNS
    assert (await r.resume(allow_all(await r.send()))).text == "Done."


@local_only
async def test_an_approval_is_not_used_up_where_its_tool_is_missing(rig):
    r, do = rig(calls("do"), "Done."), guarded()
    paused = await r.send(tools=[do])
    with pytest.raises(ConfigurationError, match="no tool 'do'"):
        await r.resume(allow_all(paused))
    await r.resume(allow_all(paused), tools=[do])
    assert len(do.invocations) == 1


@local_only
async def test_an_approval_is_not_used_up_where_its_context_is_missing(rig):
    @tool(approval=True)
    def do(ctx: ToolContext[list[str]]) -> None:
        ctx.context.append("done")

    r, effects = rig(calls("do"), "Done.", tools=[do]), []
    paused = await r.send(context=effects)
    with pytest.raises(ConfigurationError, match="Pass `context`"):
        await r.resume(allow_all(paused))
    await r.resume(allow_all(paused), context=effects)
    assert effects == ["done"]


class Rewrite(NoHooks):
    n = 1

    async def pre_tool(self, state):
        state.arguments["n"] = self.n


@pytest.mark.parametrize("change", ["basis", "resource", "arguments", "agent"])
async def test_an_approval_does_not_cover_what_has_changed_since(rig, change):
    do, hooks = Shown("do", resource=Custom("do")), Rewrite()
    r = rig(calls("do"), "Done.", tools=[do], hooks=hooks)
    [wait] = (await r.send()).waits
    assert (wait.request.label, wait.request.preview.text) == ("number 1", "+ a line")
    owner = AgentDefinition("other") if change == "agent" else None
    agent = r.sdk.agent(conversation=r.conversation, agent=owner)
    do.basis = "second" if change == "basis" else do.basis
    do.resource = Custom("else") if change == "resource" else do.resource
    hooks.n += change == "arguments"
    [again] = (await agent.resume([Answer.allow(wait.id)])).waits
    assert (again.id, do.invocations) == (f"{wait.id}.1", [])
    assert "changed since" in again.request.reason
    assert (await agent.resume([Answer.allow(again.id)])).text == "Done."
    assert len(do.invocations) == 1


def asks():
    def action(_, ctx):
        if ctx.answers:
            return ToolSuccess(ctx.answers[-1].text)
        return ToolWait(Question("Which?", ("a", "b")))

    return Probe("ask", action)


class Person:
    def __init__(self, reply):
        self.reply = reply

    async def ask(self, call, question):
        return await self.reply(question)


async def test_a_tool_that_waits_is_invoked_again_with_the_answer(rig):
    tool = asks()
    r = rig(calls("ask"), "Done.", tools=[tool])
    [wait] = (await r.send()).waits
    assert wait.kind == "question"
    with pytest.raises(InvalidInputError, match="takes `reply` or `deny`"):
        await r.resume([Answer.allow(wait.id)])
    await r.resume([Answer.reply(wait.id, "b")])
    assert await r.results() == [ToolSuccess("b")]
    assert [ctx.idempotency_key for ctx in tool.contexts] == [wait.part] * 2


async def test_a_question_can_be_declined(rig):
    r = rig(calls("ask"), "Done.", tools=[asks()])
    [wait] = (await r.send()).waits
    await r.resume([Answer.deny(wait.id)])
    assert (await r.results())[0].text == "The user declined to answer."


async def test_a_person_who_is_there_answers_without_a_pause(rig):
    async def directly(_, ctx):
        return ToolSuccess(await ctx.ask(Question("And?", ("c",))))

    person = Person(lambda question: asyncio.sleep(0, question.options[0]))
    tools = [asks(), Probe("direct", directly)]
    r = rig(calls("ask", "direct"), "Done.", tools=tools, user_input=person)
    assert (await r.send()).text == "Done."
    assert await r.results() == [ToolSuccess("a"), ToolSuccess("c")]


async def test_a_run_can_be_interrupted_while_a_person_thinks(rig):
    tool = asks()
    r = rig(calls("ask"), tools=[tool], user_input=Person(forever))
    running = r.start()
    await until(lambda: tool.invocations)
    await r.sdk.interrupt(r.conversation)
    assert (await running).exit is ExitReason.INTERRUPTED
    assert (await r.results())[0].reason is AbortReason.NEVER_STARTED


FLAKY = ToolFailure("Offline.", recoverable=True, retry_options=("mirror",))


def flaky():
    return Probe("get", lambda _, ctx: ToolSuccess("got") if ctx.retry_option else FLAKY)


class Recover:
    def __init__(self, *decisions):
        self.decisions = decisions

    async def recover(self, request):
        return await self.decisions[request.attempt - 1]()


def decides(*decisions):
    return Recover(*(lambda d=decision: asyncio.sleep(0, d) for decision in decisions))


async def test_a_retried_call_keeps_its_place(rig):
    get = flaky()
    after = Probe("after", lambda *_: ToolSuccess(f"after {len(get.invocations)} tries"))
    recovery = decides(Retry(), Retry("mirror"))
    r = rig(calls("get", "after"), "Done.", tools=[get, after], recovery=recovery)
    await r.send()
    assert [result.text for result in await r.results()] == ["got", "after 3 tries"]


@pytest.mark.parametrize(
    ("failure", "options"),
    [
        (FLAKY, {"recovery": decides(Continue())}),
        (FLAKY, {"session": {"on_ask": "deny"}}),
        (ToolFailure("Not recoverable."), {"recovery": decides(Fail())}),
    ],
)
async def test_a_failure_that_is_not_retried_goes_to_the_model(rig, failure, options):
    r = rig(calls("get"), "Pity.", tools=[Probe("get", lambda *_: failure)], **options)
    assert (await r.send()).text == "Pity."
    assert await r.results() == [failure]


async def test_recovery_can_end_the_run(rig):
    after = Probe("after")
    run = await rig(calls("get", "after"), tools=[flaky(), after], recovery=decides(Fail())).send()
    assert (run.error.kind, after.invocations) == (ErrorKind.TOOL, [])


async def test_recovery_asks_a_person_by_default(rig):
    r = rig(calls("get"), "Done.", tools=[flaky()])
    [wait] = (await r.send()).waits
    assert (wait.kind, wait.request.options) == ("retry", ("mirror",))
    [wait] = (await r.resume([Answer.allow(wait.id)])).waits
    with pytest.raises(InvalidInputError, match="mirror"):
        await r.resume([Answer.reply(wait.id, "other")])
    await r.resume([Answer.reply(wait.id, "mirror")])
    assert await r.results() == [ToolSuccess("got")]


async def test_a_declined_retry_keeps_the_failure(rig):
    r = rig(calls("get"), "Pity.", tools=[flaky()], recovery=decides(Ask()))
    [wait] = (await r.send()).waits
    await r.resume([Answer.deny(wait.id)])
    assert await r.results() == [ToolFailure("Offline.\nThe user declined to retry.")]


@pytest.mark.parametrize("then", [forever, lambda: asyncio.sleep(0, Retry()), None])
async def test_an_interrupt_during_recovery_keeps_the_failure(rig, then):
    async def interrupt():
        await r.sdk.interrupt(r.conversation)
        return await then() if then else Ask()

    get = flaky()
    r = rig(calls("get"), tools=[get], recovery=Recover(interrupt))
    assert (await r.send()).exit is ExitReason.INTERRUPTED
    assert ((await r.results())[0].text, len(get.invocations)) == ("Offline.", 1)
