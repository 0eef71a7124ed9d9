"""One step of one conversation: all that it can do with no other conversation and no person.

A step starts no child and waits for none. It names those that are due, and a scheduler has them
advanced, anywhere, and then this conversation again. All that a step knows is in the journals, so
one that is repeated, or comes too early or too late, does no harm.
"""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack, suppress
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from runably_engine import LeasedConversation
from runably_event import RunEnded, RunStarted, SessionEvent, WaitOpened
from runably_log import Component, LogScope, get_logger, log_scope
from runably_loop import (
    AwaitsChildren,
    Deadline,
    Outcome,
    OutputFormat,
    Recorder,
    Yielded,
    drive,
    reconcile,
    schema_type,
)
from runably_models import (
    Answer,
    BusyError,
    CallAnswered,
    ChildCounted,
    ConfigurationError,
    ConflictError,
    Conversation,
    ConversationId,
    ConversationStatus,
    Delegation,
    Due,
    Ended,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    Message,
    NotFoundError,
    Paused,
    Request,
    Role,
    RunablyError,
    RunClosed,
    RunId,
    Running,
    RunOpened,
    RunParked,
    RunResult,
    Standing,
    StorageError,
    Tally,
    TextPart,
    Verdict,
    Wait,
    clean_text,
    new_id,
    new_message_id,
    result_of,
    standing,
    waits_for_people,
)
from runably_plumbing import Backoff
from runably_runner._drafts import DraftWriter
from runably_runner._events import Stretch
from runably_runner._handoffs import plan_next_turn
from runably_runner._live import LiveRun
from runably_runner._outputs import with_output
from runably_runner._planner import Plan, agent_id
from runably_runner._stop_requests import Stop
from runably_runner._subagents import Spawner, StartChild, as_tool_result, still_on_its_task
from runably_runner._tree import Tree
from runably_tool import CancelReason

_log = get_logger(Component.SESSION)

MAX_STARTS = 5
_MAX_STARTS_TO_RECONCILE = 3 * MAX_STARTS
_RUNNING = ConversationStatus.RUNNING
_GIVEN_UP = ErrorInfo(
    ErrorKind.CRASH_LOOP,
    f"The run was started {MAX_STARTS} times, and each time its process died or let go of it "
    "before a turn was done. Its open calls were dropped. `resume` goes on without them.",
)


class Progress(Struct, frozen=True):
    """With no children and no hand-over, the conversation has ended or needs a person."""

    children: tuple[ConversationId, ...] = ()
    """Advance each of these as far as it goes, and then the conversation again."""
    concurrency: int = 1
    """How many subagents of the whole tree may be advanced at once."""
    handed_over: bool = False
    """It stopped between two turns, as it was asked to. Advance it again."""
    due_in: float | None = None
    """It has paused, but the clock answers a wait in so many seconds. Advance it again then."""


class Driver:
    """Takes steps of one conversation. To sinks, all those in its block are one run."""

    def __init__(
        self, tree: Tree, conversation: Conversation, live: LiveRun, task: Delegation | None = None
    ) -> None:
        """`task` is what a subagent's parent asks of it."""
        self.tree = tree
        self.id = conversation.id
        self.control = live.control
        self.start_child: StartChild | None = None
        self.on_stored: Callable[[], object] = lambda: None
        self.retries_faults = False
        """Whether a fault of the host's code is raised, for the step to be taken again."""
        self.result: RunResult[Any] | None = None
        """Once the block is left: what sinks were told, if there was anything to do."""
        self._services = tree.services
        self._conversation = conversation
        self._live = live
        self._task = task
        self._stack = AsyncExitStack()
        self._leased: LeasedConversation | None = None
        self._stretch: Stretch | None = None
        self._heeds_limits = False
        self._plan: Plan | None = None
        self._announced: tuple[Wait, ...] = ()
        self._backoff = Backoff()

    async def __aenter__(self) -> Self:
        scope = LogScope(session=self._conversation.session, conversation=self.id)
        self._stack.enter_context(log_scope(scope))
        self._stack.enter_context(self._services.live.track(self.id, self._live))
        if self._conversation.parent and self.id != self.tree.root.id:
            parent = self._conversation.parent.conversation
            self._stack.enter_context(self._services.broadcaster.link(self.id, parent))
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        async with self._stack:
            if self._leased and self._stretch:
                await self._report(self._leased, self._stretch, error)

    @property
    def leaving(self) -> bool:
        return self.control.run.cancelled or self.control.hand_over()

    async def advance(self) -> Progress:
        """Take the lease, or raise `BusyError`, and take a step."""
        async with self._services.engine.lease(self.tree.replica(self.id)) as leased:
            return await self.step(leased)

    async def step(self, leased: LeasedConversation) -> Progress:
        self._leased, transcript = leased, leased.transcript
        below = await self.tree.below(transcript)
        now = standing(transcript, below)
        at_rest = isinstance(now, Ended) or (isinstance(now, Paused) and not self.control.exit)
        if at_rest or not (transcript.messages or self._conversation.parent):
            return Progress()
        await self._begin(leased)
        stop_following = leased.broken.on_cancel(self.control.run.cancel)
        try:
            while not (progress := await self._go_on(leased)):
                pass
        finally:
            stop_following()
        await leased.flush()
        self.on_stored()
        return progress

    def announce(
        self, leased: LeasedConversation, position: int, events: Iterable[SessionEvent] = ()
    ) -> None:
        """From `position` in the journal on, watchers here get this driver's own events."""
        transcript, emit = leased.transcript, self._services.ports.sink.emit
        assert transcript.request
        agent, model = transcript.request.agent, transcript.request.model
        self._leased, self._announced = leased, transcript.announced
        self._live.drive(transcript.run)
        self._stretch = self._services.broadcaster.begin(leased.replica, position)
        emit(RunStarted(self.id, transcript.run, agent, model, self._conversation.parent))
        for event in events:
            emit(event)

    async def _begin(self, leased: LeasedConversation) -> None:
        position, transcript, clock = (
            leased.replica.length,
            leased.transcript,
            self._services.ports.clock,
        )
        events: list[SessionEvent] = []
        if not transcript.run_is_open:  # A subagent's runs begin here, as it comes to be due.
            stored, run = self._conversation, RunId(new_id("run"))
            prompt = new_message_id() if self._task and not transcript.messages else None
            model = stored.model and str(stored.model)
            request = Request(
                run,
                clock.now(),
                transcript.handed_to or agent_id(stored),
                model,
                prompt,
                config=stored.limits,
                output=self._task and self._task.output,
            )
            leased.record(request)
            if prompt and self._task:
                message = Message(prompt, Role.USER, (TextPart(self._task.prompt),), clock.now())
                Recorder(self.id, leased, events.append).add_message(message)
        if not self._stretch:
            self.announce(leased, position, events)
        if not self._heeds_limits:
            self._heeds_limits, stack, node = True, self._stack, self.control.run
            assert self._stretch
            services = self._services
            drafts = DraftWriter(services.store, services.broadcaster, self._stretch)
            stack.push_async_callback(drafts.aclose)
            listening = services.stop_requests.listen(
                self.id, transcript.run, self.control, drafts.on_ask
            )
            await stack.enter_async_context(listening)
            if (request := self.tree.transcript.request) and (
                limit := self.tree.config.total_deadline
            ):
                if (left := request.at + limit - clock.now()) <= 0:
                    node.cancel(CancelReason.TIMEOUT)
                stack.enter_context(Deadline(clock, max(left, 0), node))

    async def _go_on(self, leased: LeasedConversation) -> Progress | None:
        """Do the next thing. None if there is more."""
        transcript, control = leased.transcript, self.control
        if control.exit:
            return await self._close(leased, RunClosed(control.exit))
        if self.leaving:
            return Progress(handed_over=True)
        if transcript.abandoned_children:
            await self._end_abandoned(leased)
            return None
        below = await self.tree.below(transcript)
        if isinstance(now := standing(transcript, below), Due | Running) and now.children:
            return Progress(now.children, self.tree.config.subagent_concurrency)
        self._collect(leased, below)
        if transcript.waits and transcript.parked:
            return await self._pause(leased)
        match await self._drive(leased):
            case Ended(closed):
                return await self._close(leased, closed)
            case Paused():
                return await self._pause(leased)
            case AwaitsChildren() | Yielded():
                if not control.dropped:
                    leased.record(RunParked())
                return None

    def _collect(self, leased: LeasedConversation, below: dict[ConversationId, Standing]) -> None:
        """Count what the children have used, and answer the call of each that has ended."""
        for child, wait in leased.transcript.delegations.items():
            count_child(self.tree, leased, child)
            if isinstance(its := below[child], Ended):
                result = result_of(child, self.tree.replicas.pop(child).transcript, its.closed)
                leased.record(
                    CallAnswered(Answer(wait.id, Verdict.REPLY, result=as_tool_result(result)))
                )

    async def _drive(self, leased: LeasedConversation) -> Outcome:
        transcript, services = leased.transcript, self._services
        if transcript.starts >= MAX_STARTS:
            return Ended(RunClosed(ExitReason.ERROR, _GIVEN_UP))
        leased.record(RunOpened(transcript.run))
        try:
            if not self._plan:
                await leased.flush()  # So that this start counts, even if it kills the process.
                self.on_stored()
            if not self._plan or transcript.handed_to not in (None, self._plan.info.agent.id):
                first = await self.tree.plan_for(self._conversation)
                if self._task and self._task.output:
                    first = replace(first, output=OutputFormat(schema_type(self._task.output)))
                self._plan = await plan_next_turn(services.planner, first, leased)
            if (
                transcript.request
                and transcript.request.checked
                and not self._plan.options.get("check")
            ):
                raise ConfigurationError("Its answer has a `check`. Resume it with the same one.")
            await remember_approvals(self.tree, self._plan, leased)
        except (ConflictError, StorageError):
            raise
        except Exception as error:
            _log.warning("A run could not start", exc_info=True)
            if isinstance(error, RunablyError):
                failure = ErrorInfo(ErrorKind.CONFIGURATION, clean_text(str(error)))
            elif self.retries_faults and transcript.starts < MAX_STARTS:
                raise
            else:
                failure = ErrorInfo(
                    ErrorKind.INTERNAL, clean_text(f"The run failed with {error!r}.")
                )
            return Ended(RunClosed(ExitReason.ERROR, failure))
        spec = self._plan.spec(transcript.run, self.control, self.tree.spent)
        spec = replace(
            spec,
            spawner=Spawner(self.tree, leased, self.start_child),
            cache=leased.replica.encodings,
        )
        return await drive(spec, services.ports, leased)

    async def _pause(self, leased: LeasedConversation) -> Progress | None:
        """The root holds those below while it pauses, so an answer comes wholly before or after."""
        tree, transcript = self.tree, leased.transcript
        below = await tree.below(transcript)
        waits = waits_for_people(transcript, below)
        homes = {wait.conversation for wait in waits} - {self.id} if self.id == tree.root.id else ()
        try:
            async with AsyncExitStack() as stack:
                for home in sorted(homes):
                    await stack.enter_async_context(self._services.engine.lease(tree.replica(home)))
                unchanged = below == await tree.below(transcript) and not self.control.exit
                if unchanged and all(isinstance(its, Paused) for its in below.values()):
                    leased.record(
                        RunClosed(ExitReason.WAITING_FOR_INPUT, waits_below=waits if below else ())
                    )
                    await leased.flush()
                    return Progress()
        except (BusyError, NotFoundError):
            await self._backoff.pause()
        return None

    async def _close(self, leased: LeasedConversation, closed: RunClosed) -> Progress:
        if leased.transcript.reconcilable:
            await self._reconcile(leased)
            if self.control.dropped:
                return Progress(handed_over=True)
        Recorder(self.id, leased, self._services.ports.sink.emit).wind_up()
        await self._end_abandoned(leased)
        leased.record(closed)
        return Progress()

    async def _reconcile(self, leased: LeasedConversation) -> None:
        """It counts as a start, with a limit of its own, in case it is what kills the process."""
        transcript, services = leased.transcript, self._services
        if transcript.starts >= _MAX_STARTS_TO_RECONCILE:
            return
        leased.record(RunOpened(transcript.run))
        await leased.flush()
        try:
            plan = self._plan or await services.planner.connect(
                await self.tree.plan_for(self._conversation)
            )
        except StorageError:
            raise
        except Exception:
            _log.warning("Calls that were cut short cannot be reconciled here", exc_info=True)
            return
        spec = plan.spec(transcript.run, self.control, self.tree.spent)
        await reconcile(spec, services.ports, leased)

    async def _end_abandoned(self, leased: LeasedConversation) -> None:
        """All at once, so that one whose driver is slow to stop keeps no other at work."""
        if children := leased.transcript.abandoned_children:
            await leased.flush()  # From here on, any step of theirs finds that nobody waits.
            ends = (self._end_child(child) for child in children)
            for failure in filter(None, await asyncio.gather(*ends, return_exceptions=True)):
                raise failure
            for child in children:
                count_child(self.tree, leased, child, ended=True)

    async def _end_child(self, child: ConversationId) -> None:
        if branch := self.tree.branches.get(child):
            branch.control.run.cancel()
            await branch.task
        await end_orphan(self.tree, child)

    async def _report(
        self, leased: LeasedConversation, stretch: Stretch, error: BaseException | None
    ) -> None:
        """With no exit on record, sinks are told why this driver has let go."""
        transcript, emit = leased.transcript, self._services.ports.sink.emit
        closed = transcript.closed
        if isinstance(error, RunablyError):
            closed = RunClosed(ExitReason.ERROR, ErrorInfo(ErrorKind.STORAGE, str(error)))
        elif not closed:
            parked = transcript.parked and transcript.waits and not self.control.run.cancelled
            on_its_way = parked and not self.start_child
            closed = RunClosed(
                ExitReason.WAITING_FOR_INPUT if on_its_way else ExitReason.INTERRUPTED
            )
        self.result = with_output(
            result_of(self.id, transcript, closed), self._plan and self._plan.output
        )
        stretch.end, stretch.ends_run = leased.stored, bool(transcript.closed or self.start_child)
        for wait in self.result.waits if closed is transcript.closed else ():
            if wait.conversation == self.id and wait not in self._announced:
                emit(WaitOpened(self.id, wait))
        emit(RunEnded(self.id, self.result.id, self.result))
        if self.id != self.tree.root.id and not self.result.waits:
            tools = (self.tree.plan or self._services.planner).tools
            # Nobody is left to hear of its background jobs.
            await asyncio.gather(*(tool.aclose(self.id) for tool in tools))


def count_child(
    tree: Tree, leased: LeasedConversation, child: ConversationId, *, ended: bool = False
) -> None:
    """Bring what a child had used, when it was last read, into its parent's journal."""
    theirs = tree.replica(child).transcript
    new = theirs.total - leased.transcript.children[child] if theirs.messages else Tally()
    if ended or new != Tally():
        leased.record(ChildCounted(child, new, ended))


async def remember_approvals(tree: Tree, plan: Plan, leased: LeasedConversation) -> None:
    """From the record, not from the caller's answers: a crash may have followed a claim."""
    for call in leased.transcript.unsettled:
        for given in call.answered:
            await tree.services.remember(plan.info.session, given)


async def end_orphan(tree: Tree, child: ConversationId) -> None:
    """Unless it is gone, or the host has taken it up as a conversation of its own."""
    with suppress(NotFoundError):
        await end(tree, await tree.services.store.get_conversation(child), orphan=True)


async def end(
    tree: Tree, conversation: Conversation, *, wait: bool = True, orphan: bool = False
) -> None:
    """Interrupt a conversation and all below it: here if it has no driver, or else by a request."""
    services, replica, backoff = tree.services, tree.replica(conversation.id), Backoff()
    meant: RunId | None = None
    while not isinstance(await tree.standing(conversation.id), Ended):
        transcript = replica.transcript
        if orphan and not still_on_its_task(transcript.messages):
            return
        if transcript.run_is_open:
            if meant not in (None, transcript.run):  # It has ended, and another has begun.
                return
            meant = transcript.run
            await services.stop_requests.post(conversation.id, Stop("run", run=meant))
            for live in services.live.of(conversation.id):
                if live.driving == meant:
                    live.cancel(live.control.run)
            if not wait and await services.store.get_status(conversation.id) is _RUNNING:
                return
        with suppress(BusyError):
            driver = Driver(tree, conversation, services.live.new())
            driver.control.run.cancel()
            async with driver, services.engine.lease(replica) as leased:
                if meant in (None, leased.transcript.run):
                    await driver.step(leased)
                return
        await backoff.pause()
