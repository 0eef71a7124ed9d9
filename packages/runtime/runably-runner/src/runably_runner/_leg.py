"""Drives one conversation of a tree for as long as it needs no other, and no person.

A leg starts no child and waits for none. It names those that are due, and whoever called it has
them advanced, anywhere, and then this conversation again. All that a leg knows is in the record,
so one that is repeated, or comes too early or too late, does no harm.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from runably_engine import Hold
from runably_event import RunEnded
from runably_log import Component, get_logger
from runably_loop import Deadline, Ledger, RunControl, RunSpec, run_to_end
from runably_models import (
    Answer,
    CallInfo,
    ConflictError,
    Conversation,
    ConversationId,
    Delegation,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    Message,
    Role,
    RunablyError,
    Session,
    Spent,
    StorageError,
    TextPart,
    Wait,
    clean_text,
    new_message_id,
)
from runably_runner._attachments import JournalStore
from runably_runner._bridge import Report, SubagentBridge, answer_from
from runably_runner._ending import close, end, end_abandoned, end_orphan, reopen
from runably_runner._planner import RunOptions
from runably_runner._survey import Stage, Survey, delegations, has_ended
from runably_runner._tree import Services, Tree
from runably_tool import Cancellation, CancelReason

_log = get_logger(Component.SESSION)


class Progress(Struct, frozen=True):
    """With no children and no hand-over, the conversation has ended or needs a person."""

    children: tuple[ConversationId, ...] = ()
    """Advance each of these as far as it goes, and then the conversation again."""
    concurrency: int = 1
    """How many subagents of the whole tree may be advanced at once."""
    handed_over: bool = False
    """It stopped between two turns, as it was asked to. Advance it again."""


class Terms(Struct, frozen=True, kw_only=True):
    conversation: ConversationId
    root: ConversationId
    hand_over: asyncio.Event
    context: Callable[[Session], Awaitable[object]] | None


class _SharedLedger(Ledger):
    elsewhere = Spent()

    @property
    def spent(self) -> Spent:
        return super().spent + self.elsewhere


class Leg:
    def __init__(self, services: Services, journals: JournalStore, terms: Terms) -> None:
        self._services = services
        self._journals = journals
        self._terms = terms
        self._id = terms.conversation
        self._survey = Survey(journals)
        self._control = RunControl()
        self._control.between_turns = self._between_turns
        self._ledger = _SharedLedger()
        self._shares_budget = False
        self._task = ""
        """A subagent's first prompt."""

    async def run(self) -> Progress:
        services, survey = self._services, self._survey
        line = await self._line()
        if line[0].id != self._terms.root:
            await end_orphan(services, survey, self._id)
            return Progress()
        above = {ancestor.id: RunControl() for ancestor in line[:-1]}
        async with AsyncExitStack() as stack:
            stack.enter_context(services.live.track(self._id, self._control))
            for conversation, control in {**above, self._id: self._control}.items():
                await stack.enter_async_context(services.stops.heeded(conversation, control))
                control.run.on_cancel(self._control.run.cancel)
            hold = progress = None
            while not (hold and progress):
                async with services.engine.hold(self._id, after=hold) as hold:
                    # Until the lease was taken, a new request could still change the options.
                    line[0] = await services.store.get_conversation(line[0].id)
                    with await self._deadline(line[0]):
                        progress = await self._step(hold, line)
        # A parked ancestor has no driver of its own to hear that it should stop.
        stopped = [ancestor for ancestor, control in above.items() if control.run.cancelled]
        if stopped and len(await self._line()) == len(line):
            await end(services, survey, stopped[0])
        await end_abandoned(services, survey, hold.transcript)
        return progress

    async def _line(self) -> list[Conversation]:
        """From the root, or as far up as each is waited for, down to this conversation."""
        store = self._services.store
        line = [await store.get_conversation(self._id)]
        while line[0].id != self._terms.root and (parent := line[0].parent):
            match delegations(await store.list_waits(parent.conversation)).get(line[0].id):
                case Wait(request=Delegation(prompt=task)):
                    self._task = self._task or task
                    line.insert(0, await store.get_conversation(parent.conversation))
                case _:
                    break
        return line

    async def _deadline(self, root: Conversation) -> Deadline:
        services, run = self._services, self._control.run
        if left := services.planner.config_of(root).total_deadline:
            left = max(0, left - await services.timekeeper.elapsed(root.id))
            if not left:
                run.cancel(CancelReason.TIMEOUT)
        return Deadline(services.clock, left, run)

    async def _step(self, hold: Hold, line: list[Conversation]) -> Progress | None:
        """None if the conversation has parked on children, and must be looked at again."""
        transcript = hold.transcript
        if has_ended(transcript) or not (transcript.messages or line[1:]):
            return Progress()
        waits = delegations(transcript.waits)
        stages = {child: await self._survey.stage(child) for child in waits}
        due = tuple(child for child in waits if stages[child] is Stage.DUE)
        if due and not self._control.run.cancelled:
            return Progress(due, self._services.planner.config_of(line[0]).subagent_concurrency)
        answers = [self._answer(waits[c], c) for c in waits if stages[c] is Stage.ENDED]
        if transcript.closed and transcript.waits and not (due or answers):
            below = self._survey.for_people(transcript.waits)
            if waits and below != transcript.closed.waits_below:
                reopen(hold)
                hold.close_on(below)
            return Progress()
        try:
            spec = await self._plan(hold, line)
            await hold.claim_resume(spec, answers)
        except (ConflictError, StorageError):
            raise
        except Exception as error:  # Nobody is here to raise it to, and it would only come again.
            _log.warning("A run could not start", exc_info=True)
            close(hold, ExitReason.ERROR, _as_info(error))
            return Progress()
        await self._drive(hold, spec)
        return None if transcript.awaits_children else Progress(handed_over=not transcript.closed)

    def _answer(self, wait: Wait, child: ConversationId) -> Answer:
        reading = self._survey.readings[child]
        result = reading.exits[-1][1] if has_ended(reading.transcript) else None
        return answer_from(wait, Report(result, reading.transcript.spent))

    async def _plan(self, hold: Hold, line: list[Conversation]) -> RunSpec:
        root, planner, make_context = line[0], self._services.planner, self._terms.context
        session = await self._journals.get_session(root.session)
        context = await make_context(session) if make_context else None
        options = RunOptions(config=planner.config_of(root), context=context, control=self._control)
        spec, _ = await planner.plan(session, root, options)
        tree = Tree(self._services, spec, options)
        if line[1:]:
            spec = await tree.plan_child(line[-1], self._control)
            self._shares_budget = bool(spec.config.token_budget or spec.config.cost_budget)
        await tree.save_rules(hold)
        spawner = _Spawner(tree, spec, hold, partial(self._survey.subagents, root.id))
        return replace(spec, spawner=spawner, ledger=self._ledger)

    async def _drive(self, hold: Hold, spec: RunSpec) -> None:
        self._ledger.carry_over(self._id, hold.transcript.spent)
        if hold.transcript.messages:
            run = hold.drive_resume(spec)
        else:
            now = self._services.clock.now()
            run = hold.run(spec, Message(new_message_id(), Role.USER, (TextPart(self._task),), now))
        # A cancel acts as a crash would: the record must not say that someone interrupted the run.
        dropped = StorageError("The run was dropped here, to be carried on elsewhere.")
        result = await run_to_end(run, partial(hold.journal.abort, dropped))
        if spec.continuity.announced:
            self._services.engine.emit(RunEnded(self._id, spec.info.id, result))
        if result.error and result.error.kind is ErrorKind.STORAGE:
            raise StorageError(result.error.message)
        if self._id != self._terms.root and has_ended(hold.transcript):
            # Nobody is left to hear of its background jobs.
            await asyncio.gather(*(tool.aclose(self._id) for tool in spec.tools))

    async def _between_turns(self) -> bool:
        if self._shares_budget:
            self._ledger.elsewhere = await self._survey.spent(self._terms.root, without=self._id)
        return self._terms.hand_over.is_set()


class _Spawner(SubagentBridge):
    """Stores each child, and leaves it to be started elsewhere."""

    def __init__(
        self, tree: Tree, spec: RunSpec, hold: Hold, count: Callable[[], Awaitable[int]]
    ) -> None:
        super().__init__(tree, spec)
        self._hold = hold
        self._count: Callable[[], Awaitable[int]] | None = count
        self._counting = asyncio.Lock()

    async def prepare(self, call: CallInfo, agent: str, prompt: str) -> Delegation:
        try:
            async with self._counting:
                if self._count:
                    self._tree.children, self._count = await self._count(), None
            return await super().prepare(call, agent, prompt)
        except StorageError as error:  # Or the model would be the one to try again.
            self._hold.journal.abort(error)
            raise

    def start(self, wait: Wait, cancellation: Cancellation) -> None:
        pass


def _as_info(error: Exception) -> ErrorInfo:
    if isinstance(error, RunablyError):
        return ErrorInfo(ErrorKind.CONFIGURATION, clean_text(str(error)))
    return ErrorInfo(ErrorKind.INTERNAL, clean_text(f"The run failed with {error!r}."))
