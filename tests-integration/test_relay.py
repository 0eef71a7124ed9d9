"""Runs in stages: one runtime stores a request, and a new one drives each leg."""

import asyncio
from dataclasses import dataclass

import pytest
from harness import Probe, allow_all, until
from relay_world import World, agent, results, script

from runably_sdk import (
    AbortReason,
    Answer,
    BusyError,
    ConfigurationError,
    ConversationStatus,
    ErrorKind,
    ExitReason,
    FakeClock,
    HistoryReplaced,
    InvalidInputError,
    LoopConfig,
    MemoryStorage,
    MockLlmClient,
    ModelRef,
    ModelSettings,
    NotFoundError,
    Progress,
    RemoteRuns,
    ReplyFinished,
    RunablySDK,
    RunClosed,
    RunEnded,
    RunStarted,
    StorageError,
    ToolFailure,
    Usage,
    WaitNotOpenError,
    WorkflowFailed,
)

ROOT = "root"


class Yard(World):
    async def send(self, *turns, **options):
        return await self.relay.send(self.session, script(*turns), conversation=ROOT, **options)

    async def advance(self, conversation=ROOT, **options):
        return await self.worker().relay.advance(conversation, root=ROOT, **options)

    async def carry(self, conversation=ROOT, **options):
        """All that a scheduler has to do."""
        while True:
            try:
                children = (await self.advance(conversation, **options)).children
            except BusyError:  # Whoever interrupts holds the lease for a moment.
                await asyncio.sleep(0.001)
                continue
            if not children:
                return
            await asyncio.gather(*(self.carry(child, **options) for child in children))

    async def finish(self, submitting, **options):
        submitted = await submitting
        await self.carry(**options)
        return await submitted.result()

    async def exits(self, conversation=ROOT):
        entries = await self.storage.read_entries(conversation)
        return [entry.exit for entry in entries if isinstance(entry, RunClosed)]

    def fake_time(self):
        clock = FakeClock()
        self.worker = lambda: self.builder().with_clock(clock).build()
        self.relay = self.builder(keys=False).with_clock(clock).build().relay
        return clock

    def fail_once(self, method):
        real = getattr(self.storage, method)

        async def fail(*arguments, **options):
            setattr(self.storage, method, real)
            raise StorageError("The database is down.")

        setattr(self.storage, method, fail)


@pytest.fixture
async def yard():
    yard = Yard(MemoryStorage())
    yard.sdk = yard.client()
    yard.relay, yard.session = yard.sdk.relay, await yard.sdk.create_session()
    yield yard
    kinds = [type(event) for event in yard.events]
    assert kinds.count(RunStarted) == kinds.count(RunEnded)
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_prompt_is_stored_with_no_key_and_driven_elsewhere(yard):
    submitted = await yard.send([("note", "a")], "All noted.")
    assert (submitted.due, yard.model.call_count) == (True, 0)
    assert [each.id for each in await yard.sdk.unfinished()] == [ROOT]

    async def context(session):
        return session.id

    assert await yard.advance(context=context) == Progress()
    run = await submitted.result()
    assert (run.text, run.usage, yard.contexts) == ("All noted.", Usage(18, 2), [yard.session.id])


async def test_advancing_again_restarts_no_run_that_has_ended(yard):
    run = await yard.finish(yard.send([("note", "a")], config=LoopConfig(max_turns=1)))
    before = await yard.storage.read_entries(ROOT)
    await yard.carry()
    assert run.exit is ExitReason.MAX_TURNS
    assert await yard.storage.read_entries(ROOT) == before
    assert (await yard.finish(yard.relay.resume(ROOT))).text == "Done."


async def test_a_stored_prompt_makes_the_conversation_busy_but_its_key_joins_the_run(yard):
    first = await yard.send("One.", key="k")
    with pytest.raises(BusyError):
        await yard.send("Two.")
    with pytest.raises(BusyError):
        await yard.relay.resume(ROOT, config=LoopConfig(max_turns=3))
    joined = [first, await yard.send("One.", key="k"), await yard.relay.resume(ROOT)]
    await yard.carry()
    late = [await yard.send("One.", key="k"), await yard.relay.resume(ROOT)]
    assert [each.due for each in joined + late] == [True] * 3 + [False] * 2
    assert {(await each.result()).text for each in joined + late} == {"One."}
    assert yard.model.call_count == 1


async def test_a_result_is_that_of_its_own_request_whatever_came_later(yard):
    first = await yard.send("One.", key="k")
    await yard.carry()
    assert (await yard.finish(yard.send("Two."))).text == "Two."
    assert (await first.result()).text == "One."
    assert (await (await yard.send("One.", key="k")).result()).text == "One."
    with pytest.raises(InvalidInputError, match="another prompt"):
        await yard.send("Three.", key="k")


async def test_answers_are_claimed_once_and_acted_on_only_by_a_driver(yard):
    run = await yard.finish(yard.send([("pay", "a")]))
    assert (await (await yard.relay.resume(ROOT)).result()).waits == run.waits
    submitted = await yard.relay.resume(ROOT, allow_all(run))
    with pytest.raises(WaitNotOpenError):
        await yard.relay.resume(ROOT, allow_all(run))
    assert yard.effects == []
    await yard.carry()
    assert ((await submitted.result()).text, yard.effects) == ("Done.", ["a"])


async def test_an_answer_is_refused_while_its_conversation_is_driven(yard):
    run = await yard.finish(yard.send([("pay", "a"), ("block", "b"), ("pay", "c")]))
    first, second = allow_all(run)
    await yard.relay.resume(ROOT, [first])
    driving = asyncio.create_task(yard.carry())
    await until(lambda: yard.blocked["b"])
    with pytest.raises(BusyError):
        await yard.relay.resume(ROOT, [second])
    yard.gates["b"].set()
    await driving


@pytest.mark.parametrize("answering", [True, False])
async def test_a_lease_that_outlasts_its_run_is_waited_for(yard, answering):
    run = await yard.finish(yard.send([("pay", "a")]))
    await yard.storage.acquire_lease(ROOT, 0.1)
    request = yard.relay.resume(ROOT, allow_all(run)) if answering else yard.send()
    assert (await yard.finish(request)).text == "Done."
    assert yard.effects == ["a"] * answering


async def test_a_queued_message_makes_a_completed_run_due(yard):
    await yard.finish(yard.send("One."))
    await yard.sdk.follow_up(ROOT, script("Two."))
    assert (await yard.finish(yard.relay.resume(ROOT))).text == "Two."


async def test_what_cannot_reach_another_process_is_refused(yard):
    with pytest.raises(InvalidInputError, match="client object"):
        await yard.send(model=yard.model)
    with pytest.raises(InvalidInputError, match="client object"):
        await yard.send(config=LoopConfig(fallback_models=[yard.model]))
    with pytest.raises(InvalidInputError, match="Give them to the workers"):
        await yard.send(context="mine")
    assert await yard.sdk.list_conversations() == []


async def test_settings_and_fallbacks_reach_the_worker(yard):
    settings, fallbacks = ModelSettings(temperature=0), ["other/model", ModelRef("mock", "b")]
    await yard.finish(yard.send(config=LoopConfig(settings=settings)))
    assert yard.model.received[0].settings == settings
    run = await yard.finish(yard.send(config=LoopConfig(fallback_models=fallbacks)))
    assert run.error.message == "There is no key for other."


async def test_a_prompt_that_was_not_stored_is_an_error_and_leaves_nothing_due(yard):
    yard.fail_once("append")
    yard.relay = yard.client().relay
    with pytest.raises(StorageError):
        await yard.send()
    with pytest.raises(InvalidInputError, match="no message"):
        await yard.relay.resume(ROOT)
    assert await yard.advance() == Progress()
    assert (await yard.finish(yard.send())).text == "Done."


@dataclass
class Total:
    cents: int


async def test_a_typed_answer_is_checked_by_the_worker_and_parsed_by_the_sender(yard):
    assert (await yard.finish(yard.send('{"cents": 5}', output=Total))).output == Total(5)
    assert yard.model.received[0].output_schema["required"] == ["cents"]
    assert (await yard.finish(yard.send("5", '{"cents": 6}', output=Total))).output == Total(6)


async def test_a_run_that_cannot_start_ends_with_the_reason(yard):
    run = await yard.finish(yard.send(model="other/model"))
    assert (run.error.kind, run.error.message) == ("configuration", "There is no key for other.")

    async def broken(session):
        raise KeyError("tenant")

    submitted = await yard.relay.resume(ROOT, model="mock/model")
    for _ in range(4):
        with pytest.raises(KeyError):
            await yard.advance(context=broken)
    await yard.advance(context=broken)
    run = await submitted.result()
    assert run.error.kind is ErrorKind.INTERNAL
    assert (await yard.finish(yard.relay.resume(ROOT))).text == "Done."


@pytest.mark.parametrize("method", ["get_session", "append", "list_queued", "create_conversation"])
async def test_an_outage_is_raised_to_the_scheduler_and_hidden_from_everyone_else(yard, method):
    submitted = await yard.send([agent([("note", "a")], "Noted.")])
    yard.fail_once(method)
    with pytest.raises(StorageError):
        await yard.advance()
    await yard.carry()
    assert ((await submitted.result()).text, yard.effects) == ("Done.", ["a"])
    assert [result.text for result in await results(yard.sdk, ROOT)] == ["Noted."]


async def test_a_hand_over_lets_the_turn_end_and_leaves_no_exit(yard):
    submitted, hand_over = await yard.send([("block", "a"), ("note", "b")]), asyncio.Event()
    driving = asyncio.create_task(yard.advance(hand_over=hand_over))
    await until(lambda: yard.blocked["a"])
    hand_over.set()
    yard.gates["a"].set()
    assert await driving == Progress(handed_over=True)
    assert (yard.effects, yard.model.call_count, await yard.exits()) == (["a", "b"], 1, [])
    await yard.carry()
    assert (await submitted.result()).text == "Done."


async def test_a_cancelled_leg_reads_as_a_crash(yard):
    submitted = await yard.send([("block", "a")])
    driving = asyncio.create_task(yard.advance())
    await until(lambda: yard.blocked["a"])
    driving.cancel()
    await asyncio.wait([driving])
    await yard.carry()
    assert (await submitted.result()).text == "Done."
    assert await yard.exits() == [ExitReason.COMPLETED]
    assert [r.reason for r in await results(yard.sdk, ROOT)] == [AbortReason.OUTCOME_UNKNOWN]


async def test_a_parent_names_its_children_and_hears_their_ends(yard):
    config = LoopConfig(subagent_concurrency=7)
    submitted = await yard.send([agent("One."), agent([agent("Deep.")], "Two.")], config=config)
    progress = await yard.advance()
    assert (len(progress.children), progress.concurrency, yard.model.call_count) == (2, 7, 1)
    assert await yard.advance() == progress
    await yard.carry()
    assert (await submitted.result()).usage == Usage(54, 6)
    assert [result.text for result in await results(yard.sdk, ROOT)] == ["One.", "Two."]


async def test_waits_far_below_are_answered_at_the_root_one_by_one(yard):
    deep = agent([agent([("pay", "a"), ("pay", "b")])])
    run = await yard.finish(yard.send([deep, agent("Quick.")]))
    assert (await yard.sdk.state(ROOT)).status is ConversationStatus.WAITING
    assert not await yard.relay.interrupt(ROOT)
    first, second = run.waits
    run = await yard.finish(yard.relay.resume(first.conversation, [Answer.allow(first.id)]))
    assert (run.conversation, run.waits, run.usage) == (ROOT, (second,), Usage())
    run = await yard.finish(yard.relay.resume(ROOT, allow_all(run)))
    assert (run.text, run.usage, yard.effects) == ("Done.", Usage(27, 3), ["a", "b"])


async def test_a_new_message_ends_the_subagents_that_wait(yard):
    [wait] = (await yard.finish(yard.send([agent([agent([("pay", "a")])])]))).waits
    submitted = await yard.send("Instead.")
    assert await yard.sdk.waits() == []
    await yard.carry()
    assert (await submitted.result()).text == "Instead."
    assert (await yard.exits(wait.conversation))[-1] is ExitReason.INTERRUPTED


@pytest.mark.parametrize("through", ["relay", "sdk"])
async def test_a_run_that_no_driver_has_yet_is_interrupted(yard, through):
    assert not await getattr(yard, through).interrupt(ROOT)
    submitted = await yard.send([agent("One.")])
    [child] = (await yard.advance()).children
    assert await getattr(yard, through).interrupt(ROOT)
    await yard.carry(child)
    await yard.carry()
    assert (await submitted.result()).exit is ExitReason.INTERRUPTED
    assert (await yard.exits(child), yard.model.call_count) == ([ExitReason.INTERRUPTED], 1)


@pytest.mark.parametrize("through", ["relay", "sdk"])
async def test_an_interrupt_of_the_root_stops_the_whole_tree(yard, through):
    blocking = agent([("block", "a")])
    submitted = await yard.send([blocking, agent([blocking]), agent([("pay", "b")])])
    driving = asyncio.create_task(yard.carry())
    await until(lambda: yard.blocked["a"] == 2)
    assert await getattr(yard, through).interrupt(ROOT)
    await driving
    assert (await submitted.result()).exit is ExitReason.INTERRUPTED
    assert (yard.blocked["a"], yard.effects, await yard.sdk.waits()) == (0, [], [])
    for conversation in await yard.sdk.list_conversations():
        assert (await yard.exits(conversation.id))[-1] is ExitReason.INTERRUPTED


async def test_a_stop_that_comes_as_a_parent_lets_go_starts_no_child(yard, monkeypatch):
    async def stop_first(lease):
        monkeypatch.undo()
        assert await yard.client().interrupt(ROOT)
        await yard.storage.release_lease(lease)

    run = await yard.send([agent([("note", "a")])])
    monkeypatch.setattr(yard.storage, "release_lease", stop_first)
    await yard.carry()
    assert ((await run.result()).exit, yard.effects) == (ExitReason.INTERRUPTED, [])


async def test_a_child_that_is_interrupted_or_deleted_ends_its_branch_alone(yard):
    submitted = await yard.send([agent("One."), agent("Two."), agent("Three.")])
    first, second, _ = (await yard.advance()).children
    assert await yard.relay.interrupt(first)
    await yard.sdk.delete_conversation(second)
    assert await yard.advance(second) == Progress()
    await yard.carry()
    assert (await submitted.result()).text == "Done."
    interrupted, deleted, done = await results(yard.sdk, ROOT)
    assert (interrupted.reason, done.text) == (AbortReason.INTERRUPTED, "Three.")
    assert "deleted" in deleted.text


async def test_an_interrupt_that_was_cut_short_is_finished_by_the_next_leg(yard):
    await yard.send([agent([("note", "a")])])
    [child] = (await yard.advance()).children
    acquire = yard.storage.acquire_lease

    async def only_the_root(conversation, ttl):
        if conversation != ROOT:
            raise StorageError("The database is down.")
        return await acquire(conversation, ttl)

    yard.storage.acquire_lease = only_the_root
    with pytest.raises(StorageError):
        await yard.client().relay.interrupt(ROOT)
    yard.storage.acquire_lease = acquire
    await yard.carry(child)
    assert (await yard.exits(child), yard.effects) == ([ExitReason.INTERRUPTED], [])


async def test_children_on_different_drivers_share_one_budget(yard):
    notes = [[("note", str(number))] for number in range(20)]
    children = [agent([("block", name)], *notes) for name in "ab"]
    submitted = await yard.send(children, config=LoopConfig(token_budget=100))
    first, second = (await yard.advance()).children
    drives = [asyncio.create_task(yard.advance(child)) for child in (first, second)]
    await until(lambda: yard.blocked.total() == 2)
    while ReplyFinished not in map(type, entries := await yard.storage.read_entries(second)):
        await yard.storage.wait_for_entries(second, len(entries))  # Its usage is written behind.
    for name, drive in zip("ab", drives, strict=True):
        yard.gates[name].set()
        await drive
    await yard.carry()
    run = await submitted.result()
    assert (run.exit, run.usage) == (ExitReason.BUDGET, Usage(90, 10))


async def test_the_limit_on_subagents_counts_those_of_earlier_legs(yard):
    turns = [agent([agent("Deep.")], "One.")], [agent("Two."), agent("Three.")]
    await yard.finish(yard.send(*turns, config=LoopConfig(max_subagents=3)))
    *allowed, refused = await results(yard.sdk, ROOT)
    assert [result.text for result in allowed] == ["One.", "Two."]
    assert isinstance(refused, ToolFailure)
    assert "used up its 3 subagents" in refused.text


async def test_the_deadline_covers_the_tree_from_the_request_on(yard):
    clock = yard.fake_time()
    submitted = await yard.send([agent([("block", "a")])], config=LoopConfig(total_deadline=60))
    clock.advance(50)
    driving = asyncio.create_task(yard.carry())
    await until(lambda: yard.blocked["a"])
    clock.advance(10)
    await driving
    assert (await submitted.result()).exit is ExitReason.TIMEOUT


async def test_joining_a_run_gives_it_no_more_time(yard):
    clock, options = yard.fake_time(), {"key": "k", "config": LoopConfig(total_deadline=60)}
    await yard.send("One.", **options)
    clock.advance(60)
    await yard.send("One.", **options)
    assert (await yard.finish(yard.relay.resume(ROOT))).exit is ExitReason.TIMEOUT
    assert (await yard.finish(yard.relay.resume(ROOT))).text == "One."


async def test_the_deadline_starts_again_after_a_pause(yard):
    clock = yard.fake_time()
    run = await yard.finish(yard.send([("pay", "a")], config=LoopConfig(total_deadline=60)))
    clock.advance(600)
    assert (await yard.finish(yard.relay.resume(ROOT, allow_all(run)))).text == "Done."


async def test_a_run_taken_over_from_an_ordinary_process_keeps_a_deadline(yard):
    clock, config = yard.fake_time(), LoopConfig(total_deadline=60)
    yard.fail_once("list_queued")
    await yard.worker().send(
        yard.session, script([agent("One.")]), conversation=ROOT, config=config
    )
    submitted = await yard.relay.resume(ROOT)
    await yard.advance()
    clock.advance(60)
    await yard.carry()
    assert (await submitted.result()).exit is ExitReason.TIMEOUT


@pytest.mark.parametrize("at", [None, 0, 1])
async def test_a_fork_takes_a_request(yard, at):
    await yard.finish(yard.send([("note", "a")], "One."))
    messages = (await yard.sdk.state(ROOT)).messages
    fork = await yard.sdk.fork(ROOT, at=None if at is None else messages[at].id)
    submitted = await yard.relay.send(yard.session, script("Two."), conversation=fork.id)
    await yard.worker().relay.advance(fork.id)
    assert (await submitted.result()).text == "Two."


async def test_a_leg_takes_the_options_of_a_request_that_came_as_it_began(yard):
    await yard.finish(yard.send("One."))
    acquire, second = yard.storage.acquire_lease, []

    async def overtaken(conversation, ttl):
        yard.storage.acquire_lease = acquire
        second.append(await yard.send([("note", "a")], config=LoopConfig(max_turns=1)))
        return await acquire(conversation, ttl)

    yard.storage.acquire_lease = overtaken
    await yard.advance()
    assert (await second[0].result()).exit is ExitReason.MAX_TURNS


async def test_a_child_whose_tree_has_spent_its_budget_makes_no_request(yard):
    submitted = await yard.send([agent("One.")] * 5, config=LoopConfig(token_budget=20))
    for child in (await yard.advance()).children:
        await yard.advance(child)
    await yard.carry()
    run = await submitted.result()
    assert (run.exit, run.usage) == (ExitReason.BUDGET, Usage(18, 2))


@pytest.mark.parametrize("begun", [False, True])
async def test_an_ordinary_send_cannot_take_a_request_over_between_its_steps(yard, begun):
    submitted = await yard.send([agent("One.")])
    if begun:
        await yard.advance()
    with pytest.raises(BusyError):
        await yard.worker().send(yard.session, script("Two."), conversation=ROOT)
    await yard.carry()
    assert (await submitted.result()).text == "Done."


async def test_an_ordinary_resume_may_drive_a_request(yard):
    submitted = await yard.send([agent([("note", "a")])])
    await yard.advance()
    await yard.worker().resume(ROOT)
    await yard.carry()
    assert ((await submitted.result()).text, yard.effects) == ("Done.", ["a"])


@pytest.mark.parametrize("what", ["conversation", "session"])
async def test_a_deletion_stops_a_call_that_another_process_runs(yard, what):
    await yard.send([agent([("block", "a")])], [("note", "b")])
    carrying = asyncio.create_task(yard.carry())
    await until(lambda: yard.blocked["a"])
    sdk = yard.client()
    await (sdk.delete_session(yard.session) if what == "session" else sdk.delete_conversation(ROOT))
    assert not yard.blocked["a"]
    await asyncio.gather(carrying, return_exceptions=True)  # It may have found the root held.
    assert (yard.effects, await sdk.list_conversations()) == ([], [])


async def test_nobody_waits_for_a_conversation_that_was_deleted(yard):
    waiting = asyncio.create_task((await yard.send([agent("One.")])).result())
    [child] = (await yard.advance()).children
    await yard.sdk.delete_conversation(ROOT)
    assert await yard.advance(child) == await yard.advance() == Progress()
    with pytest.raises(NotFoundError):
        await waiting


async def test_what_a_child_left_running_is_closed_when_it_ends(yard):
    closed, jobs = [], Probe("jobs")

    async def aclose(conversation):
        closed.append(conversation)

    jobs.aclose = aclose
    yard.worker = lambda: yard.builder().with_toolsets([jobs]).build()
    await yard.finish(yard.send([agent("One.")]))
    assert closed == [(await yard.sdk.list_conversations())[1].id]


async def test_a_watcher_hears_one_end_for_a_run_of_many_legs(yard):
    await yard.finish(yard.send("One."))
    watching = yard.sdk.watch(ROOT)
    await anext(watching)
    run = await yard.finish(yard.send([agent([("pay", "a")])]))
    ended = await anext(event async for event in watching if isinstance(event, RunEnded))
    await watching.aclose()
    assert ended.result.waits == run.waits


async def test_a_step_sent_elsewhere_is_asked_for_its_type_only_so_often(yard):
    class Count:
        name = "count"

        async def execute(self, ctx, input):
            return await ctx.invoke_agent(script("Five."), output=Total)

    async def send_step(step, prompt, key):
        options = {"conversation": step.conversation, "output": step.output, "key": key}
        submitted = await yard.relay.send(step.session, prompt, **options)
        await yard.worker().relay.advance(step.conversation)
        return await submitted.result()

    outcome = await yard.sdk.run_workflow(yard.session, Count(), None, send_step=send_step)
    assert isinstance(outcome, WorkflowFailed)
    assert (outcome.cause.kind, yard.model.call_count) == (ErrorKind.INVALID_OUTPUT, 3)


async def test_a_drive_that_is_tried_again_after_an_outage_keeps_its_limits(yard, monkeypatch):
    async def fail_once_after_an_effect(conversation):
        if yard.effects:
            monkeypatch.undo()
            raise StorageError("The store is away.")
        return ()

    turns = [("block", "a")], [("note", "b")], [("note", "c")]
    submitted = await yard.send(*turns, config=LoopConfig(max_turns=2))
    monkeypatch.setattr(yard.storage, "list_queued", fail_once_after_an_effect)
    yard.gates["a"].set()
    with pytest.raises(StorageError):
        await yard.advance()
    await yard.carry()
    assert ((await submitted.result()).exit, yard.model.call_count) == (ExitReason.MAX_TURNS, 2)


async def allowed_but_the_worker_lacks_the_tool(yard):
    paused = await yard.finish(yard.send([("pay", "a")], "Paid."))
    resumed = await yard.relay.resume(ROOT, allow_all(paused))
    builder = RunablySDK.builder().with_storage(yard.storage).with_resolver(yard)
    return resumed, builder.build().relay


async def test_a_worker_that_lacks_a_tool_leaves_its_approval_to_another(yard):
    resumed, outdated = await allowed_but_the_worker_lacks_the_tool(yard)
    with pytest.raises(LookupError, match="'pay'"):
        await outdated.advance(ROOT)
    await yard.carry()
    assert ((await resumed.result()).text, yard.effects) == ("Paid.", ["a"])


async def test_a_run_fails_if_no_worker_has_the_tool_that_was_allowed(yard):
    resumed, outdated = await allowed_but_the_worker_lacks_the_tool(yard)
    for _ in range(4):
        with pytest.raises(LookupError):
            await outdated.advance(ROOT)
    await outdated.advance(ROOT)
    assert (await resumed.result()).error.kind is ErrorKind.CONFIGURATION
    assert [each.reason for each in await results(yard.sdk, ROOT)] == [AbortReason.NEVER_STARTED]


async def test_a_worker_needs_no_tool_for_a_call_that_was_denied(yard):
    paused = await yard.finish(yard.send([("pay", "a")], "Not paid."))
    resumed = await yard.relay.resume(ROOT, [Answer.deny(paused.waits[0].id)])
    builder = RunablySDK.builder().with_storage(yard.storage).with_resolver(yard)
    await builder.build().relay.advance(ROOT)
    assert (await resumed.result()).text == "Not paid."


async def compacting(yard, **options):
    """A caller with no key that waits for a compaction, and the id that it has woken."""
    woken = asyncio.Queue()
    fleet = RemoteRuns(yard.sdk, lambda due, session: woken.put(due))
    return asyncio.create_task(fleet.compact(ROOT, **options)), await woken.get()


async def test_a_worker_compacts_for_a_caller_with_no_key(yard):
    for _ in range(4):
        await yard.finish(yard.send("A long answer. " * 400))
    yard.model = MockLlmClient(default="The summary.")
    caller, job = await compacting(yard)
    for _ in range(2):  # The second finds it done.
        assert await yard.worker().relay.advance(job) == Progress()
    result = await caller
    assert result.exit is ExitReason.COMPLETED
    assert result == [each for each in yard.events if type(each) is RunEnded][-1].result
    entries = await yard.storage.read_entries(ROOT)
    assert sum(isinstance(entry, HistoryReplaced) for entry in entries) == 1
    assert await yard.worker().relay.advance(job) == Progress()
    assert "compaction-jobs" not in await yard.storage.list_namespaces()


@pytest.mark.parametrize(
    ("turn", "model", "refusal", "text"),
    [
        ([("pay", "a")], None, InvalidInputError, "middle of a turn"),
        ("Hi.", "other/model", ConfigurationError, "no key for other"),
    ],
)
async def test_a_workers_refusal_to_compact_reaches_the_caller(yard, turn, model, refusal, text):
    await yard.finish(yard.send(turn))
    caller, job = await compacting(yard, model=model)
    await yard.worker().relay.advance(job)
    with pytest.raises(refusal, match=text):
        await caller


async def test_a_compaction_that_never_ends_is_given_up(yard):
    await yard.finish(yard.send("Hi."))
    caller, job = await compacting(yard)
    for _ in range(5):
        yard.fail_once("acquire_lease")
        with pytest.raises(StorageError):
            await yard.worker().relay.advance(job)
    await yard.worker().relay.advance(job)
    assert (await caller).error.kind is ErrorKind.CRASH_LOOP


async def test_a_compaction_goes_with_its_conversation(yard, monkeypatch):
    monkeypatch.setattr("runably_sdk._compaction_jobs._LOOK_AGAIN", 0.001)
    await yard.finish(yard.send("Hi."))
    caller, _ = await compacting(yard)
    await yard.sdk.delete_conversation(ROOT)
    with pytest.raises(NotFoundError, match=ROOT):
        await caller
