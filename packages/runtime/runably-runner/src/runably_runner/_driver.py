"""This process at work on one conversation, as those outside see it: sinks, watchers and stops."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from typing import Any, Self, TypeAlias

from runably_engine import LeasedConversation
from runably_event import RunEnded, RunStarted, SessionEvent, WaitOpened
from runably_log import LogScope, log_scope
from runably_loop import Deadline, Recorder
from runably_models import (
    Conversation,
    Delegation,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    Message,
    Request,
    Role,
    RunablyError,
    RunClosed,
    RunId,
    RunResult,
    TextPart,
    Wait,
    new_id,
    new_message_id,
    result_of,
)
from runably_plumbing import Backoff
from runably_runner._drafts import DraftWriter
from runably_runner._events import Stretch
from runably_runner._live import LiveRun, end_jobs
from runably_runner._outputs import with_output
from runably_runner._planner import Plan, agent_id
from runably_runner._tree import Tree
from runably_tool import Cancellation, CancelReason

StartChild: TypeAlias = Callable[["Driver", Delegation, Cancellation], asyncio.Task[None]]


class Driver:
    """To sinks, all the steps that are taken in its block are one run."""

    def __init__(
        self,
        tree: Tree,
        conversation: Conversation,
        live: LiveRun,
        task: Delegation | None = None,
        start_child: StartChild | None = None,
    ) -> None:
        self.tree = tree
        self.services = tree.services
        self.conversation = conversation
        self.id = conversation.id
        self.live = live
        self.control = live.control
        self.task = task
        """What a subagent's parent asks of it."""
        self.start_child = start_child
        """None on a worker, which leaves children and retries to its scheduler."""
        self.on_stored: Callable[[], object] = bool
        self.leased: LeasedConversation | None = None
        """That of the latest step."""
        self.plan: Plan | None = None
        self.backoff = Backoff()
        self.result: RunResult[Any] | None = None
        """Once the block is left: what sinks were told, if there was anything to do."""
        self._stack = AsyncExitStack()
        self._stretch: Stretch | None = None
        self._heeds_stops = False
        self._announced: tuple[Wait, ...] = ()

    async def __aenter__(self) -> Self:
        scope = LogScope(session=self.conversation.session, conversation=self.id)
        self._stack.enter_context(log_scope(scope))
        self._stack.enter_context(self.live.under(self.id))
        if (parent := self.conversation.parent) and not self.is_root:
            self._stack.enter_context(self.services.broadcaster.link(self.id, parent.conversation))
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        async with self._stack:
            if self.leased and self._stretch:
                await self._report(self.leased, self._stretch, error)

    @property
    def is_root(self) -> bool:
        return self.id == self.tree.root.id

    @property
    def leaving(self) -> bool:
        return self.control.run.cancelled or self.control.hand_over()

    async def begin(self, leased: LeasedConversation) -> None:
        """From here on a run is open, sinks know of it, and it can be stopped from anywhere."""
        position, transcript = leased.replica.length, leased.transcript
        events = () if transcript.run_is_open else self._open_run(leased)
        stretch = self._stretch or self.announce(leased, position, events)
        if not self._heeds_stops:
            self._heeds_stops = True
            await self._heed_requests(stretch, transcript.run)
            self._heed_deadline()

    def announce(
        self, leased: LeasedConversation, position: int, events: Iterable[SessionEvent]
    ) -> Stretch:
        """From `position` in the journal on, watchers here get this driver's own events."""
        transcript, emit = leased.transcript, self.services.ports.sink.emit
        assert transcript.request
        agent, model = transcript.request.agent, transcript.request.model
        self.leased, self._announced = leased, transcript.announced
        self.live.drive(transcript.run)
        self._stretch = self.services.broadcaster.begin(leased.replica, position)
        emit(RunStarted(self.id, transcript.run, agent, model, self.conversation.parent))
        for event in events:
            emit(event)
        return self._stretch

    def _open_run(self, leased: LeasedConversation) -> list[SessionEvent]:
        """A subagent's runs begin here, as it comes to be due."""
        stored, transcript, task = self.conversation, leased.transcript, self.task
        now = self.services.ports.clock.now()
        prompt = new_message_id() if task and not transcript.messages else None
        request = Request(
            RunId(new_id("run")),
            now,
            transcript.handed_to or agent_id(stored),
            stored.model and str(stored.model),
            prompt,
            config=stored.limits,
            output=task and task.output,
        )
        leased.record(request)
        events: list[SessionEvent] = []
        if prompt and task:
            message = Message(prompt, Role.USER, (TextPart(task.prompt),), now)
            Recorder(self.id, leased, events.append).add_message(message)
        return events

    async def _heed_requests(self, stretch: Stretch, run: RunId) -> None:
        services, requests = self.services, self.services.stop_requests
        if services.shares_store:
            drafts = DraftWriter(services.store, services.broadcaster, stretch)
            self._stack.push_async_callback(drafts.aclose)
            listening = requests.listen(self.id, run, self.control, drafts.on_ask)
            await self._stack.enter_async_context(listening)
        elif await requests.is_posted(self.id, run):
            self.control.run.cancel()

    def _heed_deadline(self) -> None:
        clock, node = self.services.ports.clock, self.control.run
        if (request := self.tree.transcript.request) and (limit := self.tree.config.total_deadline):
            if (left := request.at + limit - clock.now()) <= 0:
                node.cancel(CancelReason.TIMEOUT)
            self._stack.enter_context(Deadline(clock, max(left, 0), node))

    async def _report(
        self, leased: LeasedConversation, stretch: Stretch, error: BaseException | None
    ) -> None:
        """With no exit on record, sinks are told why this driver has let go."""
        transcript, emit = leased.transcript, self.services.ports.sink.emit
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
            result_of(self.id, transcript, closed), self.plan and self.plan.output
        )
        stretch.end, stretch.ends_run = leased.stored, bool(transcript.closed or self.start_child)
        for wait in self.result.waits if closed is transcript.closed else ():
            if wait.conversation == self.id and wait not in self._announced:
                emit(WaitOpened(self.id, wait))
        emit(RunEnded(self.id, self.result.id, self.result))
        if not (self.is_root or self.result.waits):  # Nobody is left to hear of its jobs.
            await end_jobs((self.tree.plan or self.services.planner).tools, self.id)
