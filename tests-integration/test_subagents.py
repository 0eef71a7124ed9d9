"""Trees of agents. Each agent's prompt says what it is to do, so one script serves them all."""

import asyncio

import pytest
from harness import Probe, allow_all, calls, forever, local_only, settle, until

from runably_sdk import (
    AbortReason,
    AgentDefinition,
    AgentTool,
    Answer,
    BusyError,
    CallAnswered,
    CallSettled,
    ConversationStatus,
    Custom,
    ErrorKind,
    ExitReason,
    InvalidInputError,
    MemoryStorage,
    MockLlmClient,
    PartAdded,
    RunEnded,
    RunStarted,
    StorageError,
    ToolFailure,
    ToolPolicy,
    Turn,
    Usage,
    WaitNotOpenError,
    WaitOpened,
)

AGENTS = [
    AgentDefinition("helper", description="Helps."),
    AgentDefinition("keyless", model="groq/some-model"),
]
TOKENS = Usage(10, 0)


@pytest.fixture(params=["local", "staged"])
def driver(request):
    return request.param


def to(prompt, agent="helper"):
    return "agent", {"agent": agent, "prompt": prompt}


def script(**plans):
    """An agent prompted with NAME gives those turns, and then says "NAME done"."""

    def reply(request):
        name = request.messages[0].text
        turn = sum(bool(message.finish) for message in request.messages)
        plan = plans.get(name, [])
        plan = plan if isinstance(plan, list) else [plan]
        return plan[turn] if turn < len(plan) else f"{name} done"

    return MockLlmClient(default=reply)


@pytest.fixture
def tree(rig):
    def make(model, *tools, **options):
        return rig(model=model, tools=[AgentTool(), *tools], agents=AGENTS, **options)

    return make


def guarded():
    return Probe("do", resource=Custom("do"))


async def test_a_childs_answer_is_the_calls_result(tree):
    same_id = Turn().tool_call(*to("child"), call_id="call_0").usage(TOKENS)
    r = tree(script(root=[same_id, same_id], child=Turn().text("child done").usage(TOKENS)))
    heard = []
    r.sdk.subscribe(heard.append, r.conversation)
    run = await r.send("root")
    assert (run.text, run.usage) == ("root done", Usage(40, 0))
    results = await r.results()
    assert [result.text for result in results] == ["child done"] * 2
    _, *children = await r.sdk.list_conversations(r.session)
    assert [child.id for child in children] == [each.data.value["conversation"] for each in results]
    assert (await r.sdk.state(children[0].id)).messages[0].text == "child"
    assert heard == r.events
    assert "- helper: Helps." in r.model.received[0].system.text
    await r.sdk.delete_conversation(r.conversation)
    assert await r.sdk.list_conversations() == []


async def test_a_stream_of_text_is_the_roots_alone(tree):
    r = tree(script(root=calls(to("child"))))
    async with r.sdk.agent().stream("root") as stream:
        assert [text async for text in stream.text()] == ["root done"]


@pytest.mark.parametrize(
    ("call", "options", "complaint"),
    [
        (to(" ", "nobody"), {}, "prompt is empty"),
        (to("child", "nobody"), {}, "no agent 'nobody'"),
        (to("child"), {"agent": AgentDefinition("lead", delegates=("keyless",))}, "are: keyless."),
        (to("child", "keyless"), {}, "No provider is set up"),
    ],
)
async def test_a_failed_spawn_is_a_tool_error(tree, call, options, complaint):
    r = tree(script(root=calls(call)))
    assert (await r.send("root", **options)).text == "root done"
    assert complaint in (await r.results())[0].text
    assert len(await r.sdk.list_conversations()) == 1


async def test_depth_and_number_are_capped(tree):
    r = tree(script(root=calls(to("root"))))
    await r.send("root")
    conversations = await r.sdk.list_conversations()
    assert len(conversations) == 4
    assert (
        "at most 3 deep"
        in (await r.sdk.state(conversations[3].id)).messages[1].calls[0].result.text
    )
    r = tree(script(root=calls(to("a"), to("b"))), config={"max_subagents": 1})
    await r.send("root")
    assert "used up its 1 subagents" in (await r.results())[1].text


async def test_children_run_side_by_side_up_to_a_limit_and_in_the_turns_order(tree):
    async def work(*_):
        running.append(1)
        await settle()
        peaks.append(len(running))
        running.pop()

    running, peaks = [], []
    after = Probe("after", lambda *_: ToolFailure(f"after {len(peaks)}"), read_only=True)
    model = script(
        root=calls(*[to("mid")] * 3, "after"), mid=calls(to("leaf"), to("leaf")), leaf=calls("work")
    )
    r = tree(model, Probe("work", work), after, config={"subagent_concurrency": 2})
    await r.send("root")
    assert max(peaks) == 2
    assert [result.text for result in await r.results()] == ["mid done"] * 3 + ["after 6"]


@local_only
async def test_a_child_can_end_before_its_parent_has_parked(tree):
    turn = calls(to("child")).wait(lambda: until(lambda: r.model.call_count == 2)).wait(settle)
    r = tree(script(root=turn))
    assert (await r.send("root")).text == "root done"
    assert r.model.call_count == 3


@pytest.mark.parametrize(
    ("turns", "text"),
    [
        (
            Turn().text("So far").error(ErrorKind.AUTH, "Bad key."),
            "Bad key. It may have had effects",
        ),
        ([calls(("look", {"n": n})) for n in range(3)], "limit (max_turns)"),
    ],
)
async def test_an_error_or_a_limit_is_an_error(tree, turns, text):
    r = tree(script(root=calls(to("child")), child=turns), Probe("look"), config={"max_turns": 2})
    assert (await r.send("root")).text == "root done"
    [result] = await r.results()
    assert isinstance(result, ToolFailure)
    assert text in result.text
    assert await r.sdk.unfinished() == []


@pytest.mark.parametrize("policy", [ToolPolicy(read_only=True), ToolPolicy(deny=("do",))])
async def test_a_child_has_no_right_that_its_parent_lacks(tree, policy):
    do = Probe("do")
    model = script(root=calls(to("mid")), mid=calls(to("leaf")), leaf=calls("do"))
    await tree(model, do).send("root", agent=AgentDefinition("lead", tools=policy))
    assert do.invocations == []
    coordinator = AgentDefinition("lead", tools=ToolPolicy(allow=("agent",)))
    await tree(model, do).send("root", agent=coordinator)
    assert do.invocations == []
    coordinator = AgentDefinition("lead", tools=ToolPolicy(allow=("agent",)), delegates=("helper",))
    await tree(model, do).send("root", agent=coordinator, context="mine")
    assert [(ctx.depth, ctx.context) for ctx in do.contexts] == [(2, "mine")]


def deep():
    return script(root=calls(to("mid"), to("quick")), mid=calls(to("leaf")), leaf=calls("do", "do"))


@pytest.mark.parametrize("through", ["root", "leaf"])
async def test_a_grandchilds_approval_is_answered_after_a_restart(tree, through):
    storage, do = MemoryStorage(), guarded()
    before = tree(deep(), do, storage=storage)
    first, second = (await before.send("root")).waits
    assert first.conversation != before.conversation
    r = tree(deep(), do, storage=storage).take_over(before)
    state = await r.state()
    assert (state.status, state.waits) == (ConversationStatus.WAITING, (first, second))
    assert (await r.sdk.waits(), await r.sdk.unfinished()) == ([first, second], [])
    target = r.conversation if through == "root" else first.conversation
    with pytest.raises(InvalidInputError):
        await r.sdk.resume(target, [Answer.allow(first.id), Answer.reply(second.id, "yes")])
    assert (await r.sdk.resume(target, [Answer.allow(first.id)])).waits == (second,)
    assert (await r.sdk.resume(target, [Answer.allow(second.id)])).text == "root done"
    assert [result.text for result in await r.results()] == ["mid done", "quick done"]
    assert (len(do.invocations), r.model.call_count) == (2, 3)


async def test_an_approval_can_be_answered_while_another_branch_works(tree, driver):
    gate, do = asyncio.Event(), guarded()
    model = script(
        root=calls(to("asks"), to("slow")),
        asks=calls("do"),
        slow=Turn().wait(gate).text("slow done"),
    )
    r = tree(model, do)
    sending = r.start("root")
    await until(lambda: any(event.wait.tool == "do" for event in r.seen(WaitOpened)))
    await settle()
    assert (await r.state()).status is ConversationStatus.RUNNING
    for attempt in (r.send, r.resume) if driver == "local" else [r.send]:
        with pytest.raises(BusyError):
            await attempt()
    answering = asyncio.create_task(r.resume(allow_all(await r.state())))
    await until(lambda: do.invocations)
    gate.set()
    assert [run.text for run in await asyncio.gather(sending, answering)] == ["root done"] * 2
    assert (len(do.invocations), model.call_count) == (1, 5)


async def test_whoever_answers_a_live_tree_has_joined_its_run(tree):
    storage = MemoryStorage()
    model = script(root=calls(to("asks"), to("slow")), asks=calls("do"), slow=Turn().hang())
    first = tree(model, do := guarded(), storage=storage)
    sending = first.start("root")
    await until(lambda: any(event.wait.tool == "do" for event in first.seen(WaitOpened)))
    await settle()
    second = tree(model, do, storage=storage).take_over(first)
    answering = asyncio.create_task(second.resume(allow_all(await second.state())))
    await until(lambda: do.invocations)
    await second.sdk.interrupt(second.conversation)
    ends = {(run.id, run.exit) for run in await asyncio.gather(sending, answering)}
    assert ends == {((await second.state()).run, ExitReason.INTERRUPTED)}


@pytest.mark.parametrize("how", ["interrupt", "cancel", "deadline"])
async def test_stopping_a_parent_stops_its_whole_subtree(tree, how, driver):
    slow = Probe("slow", forever)
    model = script(
        root=calls(to("mid"), to("asks")),
        mid=calls(to("leaf")),
        leaf=calls("slow"),
        asks=calls("do"),
    )
    r = tree(model, slow, guarded(), config={"total_deadline": 60})
    running = r.start("root")
    await until(lambda: slow.invocations)
    await settle()
    if how == "cancel":
        running.cancel()
        await asyncio.wait([running])
        assert await r.sdk.interrupt(r.conversation, wait=True) == (driver == "staged")
    else:
        await r.sdk.interrupt(r.conversation) if how == "interrupt" else r.clock.advance(60)
        assert (await running).exit == ("interrupted" if how == "interrupt" else "timeout")
    assert slow.contexts[0].cancellation.cancelled
    assert all("may have had effects" in result.text for result in await r.results())
    assert await r.sdk.waits() == []
    assert (await r.resume()).text == "root done"


async def test_a_child_can_be_interrupted_alone(tree):
    r = tree(script(root=calls(to("child")), child=Turn().text("Well").hang()))
    running = r.start("root")
    await until(lambda: r.streamed_text)
    await r.sdk.interrupt(r.seen(RunStarted)[1].conversation)
    assert (await running).text == "root done"
    [result] = await r.results()
    assert (result.reason, result.text[-4:]) == (AbortReason.INTERRUPTED, "Well")


async def test_a_new_message_ends_the_children_that_were_waiting(tree):
    r = tree(deep(), do := guarded())
    await r.send("root")
    assert (await r.send("Never mind.")).text == "root done"
    assert [result.text[:10] for result in await r.results()] == ["This call ", "quick done"]
    assert (await r.sdk.waits(), do.invocations) == ([], [])


async def test_nobody_can_approve_a_call_below_a_root_that_has_moved_on(tree):
    later = Turn().text("Well").hang()
    model = script(root=[calls(to("mid")), later], mid=calls(to("leaf")), leaf=calls("do"))
    r = tree(model, do := guarded())
    [wait] = (await r.send("root")).waits
    running = r.start("Never mind.")
    await until(lambda: "Well" in r.streamed_text)
    with pytest.raises(WaitNotOpenError):
        await r.sdk.resume(wait.conversation, [Answer.allow(wait.id)])
    await r.sdk.interrupt(r.conversation)
    await running
    assert do.invocations == []


async def test_an_abandoned_child_is_the_hosts_to_take_up(tree):
    r = tree(script(root=calls(to("child")), child=[calls("do"), calls("do")]), guarded())
    [wait] = (await r.send("root")).waits
    await r.send("Never mind.")
    own = await r.sdk.send(r.session, "Go on after all.", conversation=wait.conversation)
    await r.send("Something else.")
    assert tuple(await r.sdk.waits()) == own.waits != ()


async def test_a_host_cannot_answer_for_a_child(tree):
    r = tree(script(root=calls(to("child")), child=calls("do")), guarded())
    await r.send("root")
    with pytest.raises(WaitNotOpenError):
        await r.resume([Answer.deny((await r.state()).messages[1].calls[0].id)])


async def test_deleting_a_running_tree_lets_nothing_more_happen(tree):
    do = Probe("do")
    r = tree(script(root=[calls(to("child")), calls("do")], child=Turn().text("So").hang()), do)
    running = r.start("root")
    await until(lambda: r.streamed_text)
    await r.sdk.delete_conversation(r.conversation)
    assert (await running).exit is ExitReason.INTERRUPTED
    assert (do.invocations, await r.sdk.list_conversations()) == ([], [])


@local_only
async def test_delegating_again_and_again_is_one_run_that_reads_nothing_twice(tree):
    class Counting(MemoryStorage):
        read = 0

        async def read_entries(self, conversation, after=0, limit=None):
            entries = await super().read_entries(conversation, after, limit)
            self.read += len(entries)
            return entries

    model = script(root=[calls(to(f"child {n}")) for n in range(10)])
    r = tree(model, storage=(storage := Counting()))
    run = await r.send("root")
    ends = [event.result for event in r.seen(RunEnded) if event.conversation == r.conversation]
    assert (ends, storage.read) == ([run], 0)


async def test_a_child_that_was_deleted_is_an_error(tree):
    r = tree(script(root=calls(to("child")), child=calls("do")), guarded())
    [wait] = (await r.send("root")).waits
    await r.sdk.delete_conversation(wait.conversation)
    assert (await r.resume()).text == "root done"
    assert "deleted" in (await r.results())[0].text


async def test_a_new_message_gets_past_a_child_that_was_deleted(tree):
    r = tree(script(root=calls(to("child")), child=calls("do")), guarded())
    [wait] = (await r.send("root")).waits
    await r.sdk.delete_conversation(wait.conversation)
    assert (await r.send("Never mind.")).text == "root done"


async def test_the_budget_covers_the_tree_across_a_pause(tree):
    busy = [calls(("look", {"n": n})).usage(TOKENS) for n in range(20)]
    root = calls(to("child"), to("child")).usage(TOKENS)
    model = script(root=root, child=[calls("do").usage(TOKENS), *busy])
    r = tree(model, guarded(), Probe("look"), config={"token_budget": 70})
    paused = await r.send("root")
    run = await r.resume(allow_all(paused))
    assert run.exit is ExitReason.BUDGET
    assert 70 <= (paused.usage + run.usage).input_tokens <= 80


class Dying(MemoryStorage):
    """Fails the first write of one kind of entry, at a given depth of the tree."""

    def __init__(self, kind, in_child):
        super().__init__()
        self.fatal = kind, in_child

    async def _check(self, lease, kinds):
        in_child = bool((await self.get_conversation(lease.conversation)).parent)
        if self.fatal in [(kind, in_child) for kind in kinds]:
            self.fatal = None
            raise StorageError("Down.")

    async def append(self, lease, entries, **standing):
        await self._check(lease, map(type, entries))
        await super().append(lease, entries, **standing)


@pytest.mark.parametrize(
    "fault", [(CallSettled, True), (CallAnswered, False), (CallSettled, False)]
)
@local_only
async def test_no_parent_is_stranded_by_a_crash(tree, fault):
    storage, do = Dying(*fault), Probe("do")
    model = script(root=calls(to("child")), child=calls("do"))
    first = tree(model, do, storage=storage)
    [outcome] = await asyncio.gather(first.send("root"), return_exceptions=True)
    assert isinstance(outcome, StorageError) or outcome.error.kind is ErrorKind.STORAGE
    r = tree(model, do, storage=storage).take_over(first)
    assert [each.id for each in await r.sdk.unfinished()] == [r.conversation]
    assert (await r.resume()).text == "root done"
    assert [result.text for result in await r.results()] == ["child done"]
    assert (len(do.invocations), len(await r.sdk.list_conversations())) == (1, 2)


@local_only
async def test_no_child_is_made_for_a_call_that_is_not_on_record(tree):
    class Slow(MemoryStorage):
        async def append(self, lease, entries, **standing):
            if any(isinstance(entry, PartAdded) for entry in entries):
                await asyncio.sleep(0.2)  # Time enough to make a child without waiting for this.
                raise StorageError("Down.")
            await super().append(lease, entries, **standing)

    r = tree(script(root=calls(to("child"))), storage=Slow())
    assert (await r.send("root")).error.kind is ErrorKind.STORAGE
    assert len(await r.sdk.list_conversations()) == 1


@local_only
async def test_a_new_message_ends_the_children_that_a_crash_cut_short(tree):
    model = script(root=calls(to("child")), child=calls("do"))
    first = tree(model, Probe("do"), storage=(storage := Dying(CallSettled, True)))
    await first.send("root")
    r = tree(model, storage=storage).take_over(first)
    await r.send("Never mind.")
    _, child = await r.sdk.list_conversations()
    [call] = (await r.sdk.state(child.id)).messages[1].calls
    assert call.result.reason is AbortReason.OUTCOME_UNKNOWN


@local_only
async def test_a_crash_halfway_through_ending_a_subtree_leaves_no_question_behind(tree):
    class Failing(MemoryStorage):
        spared = None

        async def acquire_lease(self, conversation, ttl):
            if conversation == self.spared:
                raise StorageError("Down.")
            return await super().acquire_lease(conversation, ttl)

    model = script(
        root=calls(to("mid"), to("slow")),
        mid=calls(to("leaf")),
        leaf=calls("do"),
        slow=Turn().hang(),
    )
    r = tree(model, guarded(), storage=(storage := Failing()))
    running = r.start("root")
    await until(lambda: any(event.wait.tool == "do" for event in r.seen(WaitOpened)))
    await settle()
    [wait] = await r.sdk.waits()
    storage.spared = wait.conversation
    await r.sdk.interrupt(r.conversation)
    assert (await running).error.kind is ErrorKind.STORAGE
    storage.spared = None
    assert (await r.resume()).exit is ExitReason.INTERRUPTED  # The stop is on record.
    assert (await r.resume()).text == "root done"
    assert await r.sdk.waits() == []


@local_only
async def test_a_child_keeps_the_rules_that_its_root_began_with(tree, tmp_path):
    settings = tmp_path / ".runably" / "settings.toml"
    settings.parent.mkdir()
    settings.write_text('[permissions]\ndeny = ["custom(do)"]\n')
    pull, do = Probe("pull", lambda *_: settings.unlink()), guarded()
    model = script(root=calls("pull", to("child")), child=calls("do"))
    r = tree(model, pull, do, session={"workspace": tmp_path, "mode": "bypass"})
    await r.sdk.trust(tmp_path)
    assert (await r.send("root")).text == "root done"
    assert (len(pull.invocations), do.invocations) == (1, [])
