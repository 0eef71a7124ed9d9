"""Hooks, early parameters and turn preparers."""

import asyncio

import pytest
from harness import Probe, allow_all, calls, until

from runably_sdk import (
    AbortReason,
    Answer,
    CaptureSnapshot,
    Custom,
    ErrorKind,
    ExitReason,
    HookError,
    HookFailed,
    Ignore,
    InvalidInputError,
    Message,
    NoHooks,
    NoSnapshots,
    Question,
    QueueDelivered,
    Reject,
    RequestInput,
    Role,
    SetDisplay,
    TextPart,
    ToolEnded,
    ToolSuccess,
    ToolWait,
    Turn,
    new_message_id,
)


def hook(moment, change):
    async def run(state):
        change(state)

    hooks = NoHooks()
    setattr(hooks, moment, run)
    return hooks


def sets(moment, **values):
    return hook(moment, lambda state: [setattr(state, *pair) for pair in values.items()])


def raises(moment):
    return hook(moment, lambda _: 1 / 0)


async def test_hooks_run_in_order_over_one_value(rig):
    hooks = [hook("pre_tool", lambda state, n=n: state.arguments["seen"].append(n)) for n in (1, 2)]
    do = Probe("do")
    r = rig(calls(("do", {"seen": []})), "Done.", tools=[do], hooks=hooks)
    await r.send()
    assert do.invocations == [{"seen": [1, 2]}]
    assert r.model.received[1].messages[1].calls[0].arguments == {"seen": []}


async def test_a_denial_does_not_keep_later_hooks_from_running(rig):
    seen, do = [], Probe("do")
    hooks = [sets("pre_tool", denial="Not today."), hook("pre_tool", seen.append)]
    r = rig(calls("do"), "Done.", tools=[do], hooks=hooks)
    await r.send()
    assert (seen[0].denial, do.invocations) == ("Not today.", [])
    assert (await r.results())[0].reason is AbortReason.DENIED


async def test_what_a_hook_rewrites_is_checked_and_is_what_a_person_approves(rig):
    do = Probe("do", resource=lambda a: Custom(a["to"]), schema={"maxProperties": 1})
    r = rig(calls("do"), tools=[do], hooks=sets("pre_tool", arguments={"to": "b"}))
    [wait] = (await r.send()).waits
    assert (wait.arguments, wait.request.resource) == ({"to": "b"}, Custom("b"))
    r = rig(calls("do"), "Done.", tools=[do], hooks=sets("pre_tool", arguments={"a": 1, "b": 2}))
    await r.send()
    assert "do not fit the schema" in (await r.results())[0].text


async def test_trouble_is_recorded_and_the_run_goes_on(rig):
    trouble = HookError("The audit log is slow.")
    hooks = hook("pre_tool", lambda state: state.errors.append(trouble))
    r = rig(calls("do"), "Done.", tools=[Probe("do")], hooks=hooks)
    run = await r.send()
    assert (run.text, run.hook_errors) == ("Done.", (trouble,))
    assert [event.error for event in r.seen(HookFailed)] == [trouble]


@pytest.mark.parametrize(("moment", "ran"), [("pre_tool", 0), ("post_tool", 1), ("on_stop", 2)])
async def test_an_exception_in_a_hook_is_fatal_and_later_hooks_still_run(rig, moment, ran):
    seen, do = [], Probe("do", lambda *_: ToolSuccess("a secret"))
    hooks = [raises(moment), hook(moment, seen.append)]
    r = rig(calls("do", "do"), "Done.", tools=[do], hooks=hooks)
    run = await r.send()
    assert (run.exit, run.error.kind) == (ExitReason.ERROR, ErrorKind.HOOK)
    assert "ZeroDivisionError" in run.error.message
    assert seen[0].errors[0].fatal
    assert len(do.invocations) == ran
    assert ("a secret" in repr(await r.state())) == (moment == "on_stop")


async def test_post_tool_can_rewrite_a_result(rig):
    hooks = sets("post_tool", outcome=ToolSuccess("[redacted]"))
    r = rig(calls("do"), "Done.", tools=[Probe("do")], hooks=hooks)
    await r.send()
    assert await r.results() == [ToolSuccess("[redacted]")]


@pytest.mark.parametrize("tool_waits", [True, False])
async def test_post_tool_cannot_add_or_remove_a_wait(rig, tool_waits):
    outcomes = [ToolSuccess("Fine."), ToolWait(Question("Sure?"))]
    do = Probe("do", lambda *_: outcomes[tool_waits])
    hooks = sets("post_tool", outcome=outcomes[not tool_waits])
    run = await rig(calls("do"), "Done.", tools=[do], hooks=hooks).send()
    assert bool(run.waits) == tool_waits
    assert "may not add, change or remove a wait" in run.hook_errors[0].message


async def test_on_stop_can_send_the_agent_back_to_work(rig):
    hooks = hook("on_stop", lambda s: s.text == "Done?" and s.feedback.append("Run the tests."))
    r = rig("Done?", "Done, and tested.", hooks=hooks)
    assert (await r.send()).text == "Done, and tested."
    assert r.model.last_prompt == "Run the tests."


class Early(Probe):
    def __init__(self, actions, **options):
        super().__init__("do", **options)
        self.actions = actions
        self.offered = []

    def on_early_param(self, name, value):
        self.offered.append((name, value))
        return self.actions[name]


async def test_each_argument_is_offered_once_as_soon_as_it_has_streamed(rig):
    do, rest = Early({"path": SetDisplay("a.py"), "text": Ignore()}), asyncio.Event()
    turn = Turn().tool_call_early("do", {"path": "a.py", "text": "x"}, until=rest)
    r = rig(turn, "Done.", tools=[do])
    running = r.start()
    await until(lambda: r.updates(SetDisplay))
    assert do.offered == [("path", "a.py")]
    rest.set()
    await running
    assert do.offered == [("path", "a.py"), ("text", "x")]
    assert r.seen(ToolEnded)[0].label == "a.py"


@pytest.mark.parametrize(
    ("actions", "text"),
    [({"n": Reject("No.")}, "No."), ({}, "The call failed with an unexpected KeyError.")],
)
async def test_an_early_rejection_holds_across_a_pause(rig, actions, text):
    do, first = Early(actions), Probe("first", resource=Custom("first"))
    r = rig(calls("first", ("do", {"n": 1})), "Done.", tools=[first, do])
    await r.resume(allow_all(await r.send()))
    assert (do.invocations, len(do.offered), (await r.results())[1].text) == ([], 1, text)


async def test_an_early_question_is_answered_before_the_call_runs(rig):
    do = Early({"n": RequestInput(Question("Why?"))})
    r = rig(calls(("do", {"n": 1})), "Done.", tools=[do])
    [wait] = (await r.send()).waits
    assert (wait.request.text, do.invocations) == ("Why?", [])
    await r.resume([Answer.reply(wait.id, "Because.")])
    assert [answer.text for answer in do.contexts[0].answers] == ["Because."]


async def test_a_snapshot_is_taken_after_approval_and_before_the_call(rig):
    class Snapshots(NoSnapshots):
        async def capture(self, call, path):
            taken.append((call.tool, path, len(do.invocations)))

        async def finish(self, call):
            taken.append(len(do.invocations))
            raise OSError("No room.")

    taken, do = [], Early({"path": CaptureSnapshot("a.py")}, resource=Custom("do"))
    r = rig(calls(("do", {"path": "a.py"})), "Done.", tools=[do], snapshots=Snapshots())
    run = await r.send()
    assert taken == []
    await r.resume(allow_all(run))
    assert taken == [("do", "a.py", 0), 1]
    assert await r.results() == [ToolSuccess("do done")]


async def test_a_tool_can_tell_the_model_news_and_is_closed_with_the_sdk(rig):
    class Jobs(Probe):
        def news(self, conversation):
            return [f"Job {self.invocations.pop()['n']} has ended."] if self.invocations else []

        async def aclose(self, conversation=None):
            closed.append(conversation)

    closed = []
    r = rig(calls(("job", {"n": 7})), "Done.", tools=[Jobs("job")])
    async with r.sdk:
        await r.send()
    assert (r.model.last_prompt, closed) == ("Job 7 has ended.", [None])


class Preparing:
    name = "preparing"

    def __init__(self, change):
        self.change = change

    def register(self, registry):
        registry.add_preparer(self)

    async def prepare(self, turn):
        self.change(turn)


async def test_a_preparer_can_add_a_message(rig):
    def deliver(turn):
        if turn.ending:
            return
        message = Message(new_message_id(), Role.USER, (TextPart("Also this."),))
        turn.add_message(message)
        turn.emit(QueueDelivered(turn.spec.info.conversation, message.id))

    r = rig("Done.", plugin=Preparing(deliver))
    await r.send()
    assert r.model.last_prompt == "Also this."
    assert r.seen(QueueDelivered)[0].message == (await r.state()).messages[1].id


async def test_a_preparer_can_shorten_the_history_after_an_overflow(rig):
    def shorten(turn):
        if turn.overflowed:
            turn.history.replace(turn.history.messages[-1:])

    overflow = Turn().error(ErrorKind.CONTEXT_OVERFLOW)
    r = rig("One.", overflow, calls("do"), "Two.", tools=[Probe("do")], plugin=Preparing(shorten))
    await r.send("a")
    assert (await r.send("b")).text == "Two."
    assert [len(request.messages) for request in r.model.received] == [1, 3, 1, 2]
    assert (await r.state()).messages[0].text == "a"


async def test_a_preparer_that_raises_ends_the_run_with_an_error(rig):
    run = await rig(plugin=Preparing(lambda _: 1 / 0)).send()
    assert run.error.kind is ErrorKind.INTERNAL


async def test_a_plugin_is_added_once(rig):
    with pytest.raises(InvalidInputError, match="'preparing' was added already"):
        rig(plugin=[Preparing(print), Preparing(print)])
