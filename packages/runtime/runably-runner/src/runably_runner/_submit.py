"""Checks a request and stores it. One that is refused changes nothing."""

import math
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from runably_engine import LeasedConversation
from runably_event import SessionEvent, WaitAnswered
from runably_loop import Backoff, OutputFormat, Recorder, RunControl
from runably_models import (
    AlreadyExistsError,
    Answer,
    BusyError,
    CallAnswered,
    ConfigurationError,
    Conversation,
    ConversationId,
    Ended,
    ExitReason,
    InvalidInputError,
    Message,
    MessageAdded,
    MessageId,
    Paused,
    Request,
    Role,
    RunClosed,
    RunId,
    RunOpened,
    RunResult,
    Segment,
    Transcript,
    Until,
    Verdict,
    WaitingError,
    WaitNotOpenError,
    derived_id,
    new_id,
    new_message_id,
    result_of,
    standing,
)
from runably_runner._advance import count_child, remember_approvals
from runably_runner._answers import check_answers, check_runnable
from runably_runner._guardrails import guard
from runably_runner._handoffs import with_handoffs
from runably_runner._lineage import open_waits, root_of, with_waits_below
from runably_runner._options import Submission, check_storable, config_to_store
from runably_runner._planner import Plan, agent_id
from runably_runner._policy_names import check_policy_names
from runably_runner._services import Services
from runably_runner._sessions import validated
from runably_runner._sidebar import excerpt_of
from runably_runner._tree import Tree
from runably_storage import QueuedInput
from runably_tool import Tool

_EXPIRED = "Nobody answered in time."
_FINAL = (ExitReason.COMPLETED, ExitReason.BLOCKED)
_LEASE_OUTLASTS_EXIT = 2.0
"""Seconds for which a caller that drives waits for a lease whose run has ended."""


class Accepted(NamedTuple):
    run: RunId
    position: int
    """Where in the root's journal the run's events begin for this caller."""
    events: Sequence[SessionEvent] = ()
    """Those of what has been recorded, for a driver to emit once it has said that it runs."""


class Submit:
    """`plan` it, `create` what is new, and `store` it. `driving` is for a caller that drives."""

    tree: Tree
    planned: Plan
    _stack: AsyncExitStack

    def __init__(
        self, services: Services, submission: Submission, driving: RunControl | None
    ) -> None:
        self.leased: LeasedConversation | None = None
        """The root, unless another driver has it."""
        self._services = services
        self._given = submission
        self._driving = driving
        self._here = driving is not None
        self._now = services.ports.clock.now()
        self._output = None if submission.output is str else OutputFormat(submission.output)
        self._new: Plan | None = None
        self._planned_for: tuple[object, ...] | None = None
        self._refused: RunClosed | None = None
        self._answers = submission.answers
        self._context: object = submission.options.get("context")
        self._message = None
        if submission.prompt:
            message = Message(new_message_id(), Role.USER, submission.prompt, self._now)
            self._message = validated(replace(message, key=submission.key))

    async def plan(self, stack: AsyncExitStack) -> None:
        """`stack` keeps the host's context open. A subagent is resumed through its root."""
        self._stack = stack
        await self._plan()
        if self._message and self._services.guards_prompts:
            match await guard(self._services, self.planned.info, self._given.prompt):
                case RunClosed() as refused:
                    self._refused = refused
                case parts:
                    self._message = validated(replace(self._message, parts=parts))

    async def _plan(self) -> None:
        services, given = self._services, self._given
        options, output = given.options, self._output
        if not self._here:
            check_storable(options, services.planner.default_config)
        if self._message:
            session, root = await services.sessions.locate(given.conversation, given.session)
            new = Conversation(given.conversation, session.id, created_at=self._now)
            self.tree = Tree(services, root or new)
        else:
            named = await services.store.get_conversation(given.conversation)
            root = await root_of(services.store, named)
            session, _ = await services.sessions.locate(root.id, given.session)
            self.tree = Tree(services, root)
            self._planned_for = _stored_options(await self.tree.replica(root.id).catch_up())
            stored, config = self.tree.stored_config(), options.get("config")
            options = options | {"config": replace(config.over(stored) if config else stored)}
            output = output or (self.tree.stored_output() if self._continues_a_task() else None)
        if self._here and self._context is None:
            self._context = await services.enter_context(self._stack, session)
        options = options | {"context": self._context}
        plan = await services.planner.plan(session, self.tree.root, options, output)
        await with_handoffs(services.planner, plan, plan.info.agent)  # A wrong name is refused.
        if self._message:  # An answer may come from a host that has not got the prompt's tools.
            check_policy_names(plan.info.agent, plan.tools)
        self.planned = self.tree.plan = await services.planner.connect(plan) if self._here else plan
        self._new = None if root else plan
        if self._new:
            self._check_live_options()

    async def create(self) -> None:
        while plan := self._new:
            titled = replace(plan.conversation, excerpt=self._excerpt())
            if await self._services.sessions.begin(titled, plan.session, self._given.session):
                self.tree.root = plan.conversation
                return
            await self._plan()  # Another first send has stored the conversation meanwhile.

    def _excerpt(self) -> str:
        return excerpt_of([self._message] if self._message and not self._refused else [])

    async def store(self, stack: AsyncExitStack) -> Accepted | RunResult[Any]:
        """A result if nothing is left to do. The root's lease, if it is free, lasts with `stack`.

        A prompt is only recorded. It is the lease's holder who waits for it to be on disk.
        """
        engine, backoff = self._services.engine, Backoff()
        replica = self.tree.replica(self.tree.root.id)
        if self._refused:  # It leaves no trace, so it overtakes no wait either.
            nothing = Transcript([replace(self._request(), run=RunId(new_id("run")))])
            nothing.handed_to = (await replica.catch_up()).handed_to
            return result_of(replica.conversation, nothing, self._refused)
        while True:
            with suppress(BusyError):
                self.leased = self.leased or await stack.enter_async_context(engine.lease(replica))
            in_use_here = self._here and not self.leased and replica.conversation in engine.leased
            transcript = await replica.catch_up()
            if self._planned_for not in (None, _stored_options(transcript)):
                raise BusyError(replica.conversation)
            if self.leased or transcript.run_is_open:
                if accepted := await self._accept(transcript):
                    if isinstance(accepted, Accepted):
                        replica.awaited = accepted.run
                    return accepted
            elif in_use_here or self._given.unattended or not transcript.closed:
                raise BusyError(replica.conversation)
            if backoff.waited > (_LEASE_OUTLASTS_EXIT if self._here else math.inf):
                raise BusyError(replica.conversation)
            await backoff.pause()  # An exit can be read before its lease is free.

    async def _accept(self, transcript: Transcript) -> Accepted | RunResult[Any] | None:
        """None if it must be tried again in a moment."""
        if message := self._message:
            if message.key not in transcript.keys:
                return await self._queue(transcript, message) or await self._send(
                    transcript, message
                )
            if overtaken := await self._result_if_overtaken(message):
                return overtaken
        if self._given.unattended and not self.leased:
            raise BusyError(self.tree.root.id)
        self._answers = await self._with_the_clocks(transcript)
        return await (self._claim(transcript) if self._answers else self._carry_on(transcript))

    async def _with_the_clocks(self, transcript: Transcript) -> tuple[Answer, ...]:
        """A wait that has expired takes no other answer, whether or not anyone has noticed yet."""
        answers = {answer.wait: answer for answer in self._given.answers}
        by_the_clock: list[Answer] = []
        for wait in await with_waits_below(self._services.store, transcript.waits):
            if wait.until is None or wait.until > self._services.ports.clock.now():
                continue
            wakes = isinstance(wait.request, Until)
            if wait.id in answers and not wakes:
                raise WaitNotOpenError(wait.id)
            if wait.id not in answers and self.leased:
                verdict, text = (Verdict.REPLY, "") if wakes else (Verdict.DENY, _EXPIRED)
                by_the_clock.append(Answer(wait.id, verdict, text, by="clock"))
        return (*self._given.answers, *by_the_clock)

    async def _queue(self, transcript: Transcript, message: Message) -> RunResult[Any] | None:
        """A prompt that may not decline what waits. The result is that of the run that paused."""
        root, on_wait = self.tree.root.id, self._given.options.get("on_wait") or "decline"
        if on_wait == "decline" or not self.leased:
            return None
        if message.key is not None:  # A repeat must find it, queued or delivered.
            message = replace(message, id=MessageId(derived_id("msg", root, message.key)))
            if (
                any(earlier.id == message.id for earlier in transcript.messages)
                and transcript.closed
            ):
                return result_of(root, transcript, transcript.closed)
        if not transcript.waits:
            return None
        if not (transcript.closed and on_wait == "queue"):
            raise WaitingError(root)
        item = QueuedInput(
            message.id, root, "follow_up", cast("tuple[Segment, ...]", message.parts)
        )
        with suppress(AlreadyExistsError):
            await self._services.store.enqueue(item)
        return result_of(root, transcript, transcript.closed)

    async def _send(self, transcript: Transcript, message: Message) -> Accepted:
        if not (leased := self.leased) or _is_scheduled(transcript):
            raise BusyError(self.tree.root.id)
        self._check_live_options()
        await remember_approvals(self.tree, self.planned, leased)
        await self._prepare()
        if not (self._new or transcript.messages):
            await self._services.sessions.change(self.tree.root.id, excerpt=self._excerpt())
        events: list[SessionEvent] = []
        recorder, position = (
            Recorder(self.tree.root.id, leased, events.append),
            leased.replica.length,
        )
        recorder.finish_cut_reply()
        if transcript.deferred:
            recorder.wind_up()
        # A new message overtakes calls, but not a full set of answers that a crash left unused.
        approved = not transcript.waits and any(call.answered for call in transcript.unsettled)
        request = replace(
            self._request(),
            run=RunId(new_id("run")),
            prompt=message.id,
            deferred=message if approved else None,
        )
        self._open(leased, request)
        if not approved:
            recorder.add_prompt(message)
        return Accepted(request.run, position, events)

    async def _carry_on(self, transcript: Transcript) -> Accepted | RunResult[Any]:
        tree, leased = self.tree, self.leased
        root, position = tree.root.id, tree.replica(tree.root.id).length
        if not self._here and transcript.run_is_open and (not leased or _is_scheduled(transcript)):
            request, mine = transcript.request, self._request()
            if (
                self.planned.conversation != tree.root
                or not request
                or request.config != mine.config
            ):
                raise BusyError(root)  # A run that is under way cannot take other options.
            return Accepted(transcript.run, position)
        if not leased:
            raise BusyError(root)
        if not transcript.messages:
            raise InvalidInputError(f"{root!r} has no message yet. Send one.")
        now = standing(transcript, await tree.below(transcript))
        if self._given.unattended and isinstance(now, Ended | Paused):
            raise BusyError(root)  # Another process has carried it on since it was listed.
        completed = isinstance(now, Ended) and now.closed.exit in _FINAL
        if transcript.closed and (
            isinstance(now, Paused)
            or (completed and not await self._services.store.list_queued(root))
        ):
            await self._remember_options()
            return result_of(root, transcript, transcript.closed)
        self._check_live_options()
        self._require_check()
        await self._prepare()
        position = leased.replica.length
        self._open(leased, request := self._request())
        return Accepted(request.run, position)

    async def _claim(self, transcript: Transcript) -> Accepted | None:
        """Every conversation is held, and every answer is checked, before any is taken."""
        tree, root = self.tree, self.leased
        by_home = await self._by_home()
        if not root and tree.root.id in by_home:
            raise BusyError(tree.root.id)
        self._check_live_options()
        self._require_check()
        async with AsyncExitStack() as stack:
            claims: list[tuple[LeasedConversation, Plan, list[Answer]]] = []
            for home, answers in by_home.items():
                if not (held := await self._hold(stack, home)):
                    return None
                stored = (
                    tree.root if held is root else await self._services.store.get_conversation(home)
                )
                plan = await tree.plan_for(stored)
                claims.append((held, plan, check_answers(plan, held.transcript.waits, answers)))
                if control := self._driving:
                    await self._services.planner.connect(plan)  # A missing key is refused too.
                    await check_runnable(plan, held.transcript, answers, control)
            # The root's driver holds them too while it pauses, so if it has not, it will see these.
            if not (root or (await tree.replica(tree.root.id).catch_up()).run_is_open):
                return None
            await self._by_home()  # Nor has anyone given up on them.
            await self._read_children()
            for held, _, answers in claims:
                for answer in answers:
                    held.record(CallAnswered(answer))
            position = tree.replica(tree.root.id).length
            if root and (self._here or not _is_scheduled(transcript)):
                self._open(root, self._request())
            first, *others = dict.fromkeys(
                [held for held, _, _ in claims] + ([root] if root else [])
            )
            await first.flush_with(others)
            for held, plan, answers in claims:
                for answer in answers:
                    self._services.ports.sink.emit(WaitAnswered(held.replica.conversation, answer))
                await remember_approvals(tree, plan, held)
        await self._remember_options()
        return Accepted(tree.transcript.run, position)

    async def _by_home(self) -> dict[ConversationId, list[Answer]]:
        waits = await open_waits(self._services.store, self.tree.root.id)
        homes = {wait.id: wait.conversation for wait in waits}
        by_home: dict[ConversationId, list[Answer]] = {}
        for answer in self._answers:
            if answer.wait not in homes:
                raise WaitNotOpenError(answer.wait)
            by_home.setdefault(homes[answer.wait], []).append(answer)
        return by_home

    async def _hold(self, stack: AsyncExitStack, home: ConversationId) -> LeasedConversation | None:
        """None if it is at rest, so that whoever has it will let go in a moment."""
        if home == self.tree.root.id:
            return self.leased
        replica = self.tree.replica(home)
        try:
            return await stack.enter_async_context(self._services.engine.lease(replica))
        except BusyError:
            if not (await replica.catch_up()).closed:
                raise
            return None

    def _request(self) -> Request:
        """A run that was cut short keeps its id, and so whoever waits for it gets its result."""
        plan, transcript = self.planned, self.tree.transcript
        typed = bool(self._output and not self._output.by_schema and not self.tree.root.workflow)
        own = [tool.name for tool in plan.options.get("tools") or () if isinstance(tool, Tool)]
        if self._given.unattended and (last := transcript.request):
            typed, own = last.typed, [*last.tools]
        given = self._given
        chooses = "agent" in given.options and not (
            given.keeps_handoff and plan.conversation.agent == self.tree.root.agent
        )
        request = Request(
            transcript.run if transcript.run_is_open else RunId(new_id("run")),
            self._services.ports.clock.now(),
            (None if chooses else transcript.handed_to) or agent_id(plan.conversation),
            plan.conversation.model and str(plan.conversation.model),
            config=config_to_store(plan.config, self._services.planner.default_config),
            output=plan.output and plan.output.value_schema,
            typed=typed,
            tools=tuple(own),
            scheduled=not self._here,
            checked="check" in given.options,
        )
        return validated(request) if request.config or request.output else request

    async def _prepare(self) -> None:
        await self._remember_options()
        await self._read_children()

    async def _read_children(self) -> None:
        for child in [*self.tree.transcript.children]:
            await self.tree.read(child)

    def _open(self, leased: LeasedConversation, request: Request) -> None:
        if request.run != leased.transcript.run:  # What earlier runs' children used is not its.
            for child in [*leased.transcript.children]:
                count_child(self.tree, leased, child)
        leased.record(request)

    async def _remember_options(self) -> None:
        """Only those, since its name or its metadata may have changed meanwhile."""
        if (new := self.planned.conversation) != self.tree.root:
            sessions = self._services.sessions
            await sessions.change(new.id, agent=new.agent, model=new.model, mode=new.mode)

    def _continues_a_task(self) -> bool:
        closed = self.tree.transcript.closed
        return not (closed and closed.exit in _FINAL)

    def _check_live_options(self) -> None:
        """What no store can hold must be given again, before anything is spent."""
        request, continues = (
            self.tree.transcript.request,
            self._planned_for and self._continues_a_task(),
        )
        if self._given.unattended:
            brought = request.tools if request and self._here else ()
            if missing := [name for name in brought if not self.planned.tools.get(name)]:
                raise ConfigurationError(
                    f"Its caller had the tool {missing[0]!r}, and this runtime has not."
                )
        elif continues and request and request.typed and not self._output:
            raise InvalidInputError(
                "This run was asked for a typed answer, and a type is never stored. "
                "Pass the same `output` again."
            )
        if self._here:
            self.planned.check_context()

    def _require_check(self) -> None:
        request = self.tree.transcript.request
        needed = request and request.checked and self._continues_a_task()
        if needed and "check" not in self._given.options:
            raise InvalidInputError(
                "This run's answer has a `check`, and a function is never stored. "
                "Pass the same `check` again."
            )

    async def _result_if_overtaken(self, repeat: Message) -> RunResult[Any] | None:
        """What came of the prompt with this key, if a later one has been sent since."""
        root = self.tree.root.id
        entries = await self._services.engine.journals.read_entries(root)
        sent = {e.message.id: e.message for e in entries if isinstance(e, MessageAdded)}
        sent |= {
            e.deferred.id: e.deferred for e in entries if isinstance(e, Request) and e.deferred
        }
        original = next((m for m in sent.values() if m.key == repeat.key), repeat)
        if original.parts != repeat.parts:
            raise InvalidInputError(
                f"The key {repeat.key!r} was used for another prompt. Give each its own key."
            )
        then, seen = Transcript(), False
        for entry in entries:
            if isinstance(entry, Request | RunOpened) and entry.prompt in sent:
                if seen:
                    now = standing(then, {})
                    closed = (
                        now.closed if isinstance(now, Ended) else RunClosed(ExitReason.INTERRUPTED)
                    )
                    return result_of(root, then, closed)
                seen = entry.prompt == original.id
            then.apply(entry)
        return None


def _is_scheduled(transcript: Transcript) -> bool:
    """Such a run has the conversation from when it is stored, with or without a driver."""
    return bool(transcript.run_is_open and transcript.request and transcript.request.scheduled)


def _stored_options(transcript: Transcript) -> tuple[object, ...]:
    request = transcript.request
    return (request.config, request.output) if request else ({}, None)
