"""Stores a prompt, answers or an interrupt, for other processes to act on."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, Generic, TypeVar, cast

from msgspec.structs import replace

from runably_engine import Hold
from runably_llm import LlmClient
from runably_loop import Ledger, OutputFormat
from runably_models import (
    Answer,
    BusyError,
    ConversationId,
    ExitReason,
    InvalidInputError,
    Message,
    ModelRef,
    Role,
    RunResult,
    SessionId,
    TextPart,
    new_message_id,
)
from runably_runner._attachments import JournalStore
from runably_runner._ending import close, end, end_abandoned, reopen
from runably_runner._planner import RunOptions
from runably_runner._prompts import Prompt, segments_of
from runably_runner._runner import Plan, Runner, with_output
from runably_runner._sessions import OwnSession, Sessions, validated
from runably_runner._survey import Stage, Survey, add_up
from runably_runner._tree import Services, Tree
from runably_storage import InputQueue

T = TypeVar("T")

_LEASE_POLL = 0.05


class SubmittedRun(Generic[T]):
    """A request that is in the store."""

    def __init__(
        self,
        conversation: ConversationId,
        result: Callable[[], Awaitable[RunResult[Any]]],
        output: OutputFormat[T] | None,
        *,
        due: bool,
    ) -> None:
        self.conversation = conversation
        """The one to advance: the root, if a subagent was named."""
        self.due = due
        """False if the store has its result already."""
        self._result = result
        self._output = output

    async def result(self) -> RunResult[T]:
        """Wait until the store has it. If this fails or is cancelled, it can be called again."""
        return with_output(await self._result(), self._output)


class _NoClients:
    """No request goes out from here, so this process needs no key."""

    async def resolve(self, model: ModelRef, credential: str | None = None) -> LlmClient:
        return cast("LlmClient", None)


class Submitter:
    """A conversation with work that is due counts as running, whether or not it has a driver."""

    def __init__(
        self, services: Services, sessions: Sessions, journals: JournalStore, queue: InputQueue
    ) -> None:
        self._services = replace(services, planner=replace(services.planner, resolver=_NoClients()))
        self._runner = Runner(self._services, sessions, queue)
        self._journals = journals
        self._queue = queue

    async def send(
        self,
        session: SessionId,
        conversation: ConversationId,
        prompt: Prompt,
        key: str | None,
        options: RunOptions,
    ) -> SubmittedRun[Any]:
        self._check_storable(options)
        parts, survey = segments_of(prompt), Survey(self._journals)
        plan = await self._runner.plan_send(session, conversation, options)
        if output := plan.spec.output:  # The type stays here, so the prompt must describe it.
            parts += (TextPart(output.instruction),)
        now = self._services.clock.now()
        message = validated(Message(new_message_id(), Role.USER, parts, now, key=key))
        async with self._hold_at_rest(conversation, survey) as hold:
            reading = survey.readings[conversation]
            last = next((m for m in reading.transcript.messages if m.id == reading.prompt), None)
            if last and key is not None and (last.key, last.parts) == (key, parts):
                return await self._carry_on(plan, survey, hold)
            if not hold:
                raise BusyError(conversation)
            if key in reading.transcript.keys:  # It is only reported, or refused.
                result = await hold.run(plan.spec, message)
                return SubmittedRun(conversation, partial(_ready, result), output, due=False)
            await self._start_clock(plan)
            await self._overtake(plan, survey, hold)
            submitted = self._from_here(plan, survey)
            plan.spec.continuity.announced = True  # The run starts where it is driven.
            plan.spec.control.between_turns = partial(_ready, True)
            await hold.run(plan.spec, message)
            await hold.journal.flush()  # A run reports the store's failure, and this raises it.
            return submitted

    async def resume(
        self, conversation: ConversationId, answers: Iterable[Answer], options: RunOptions
    ) -> SubmittedRun[Any]:
        self._check_storable(options)
        given, survey = list(answers), Survey(self._journals)
        plan = await self._runner.plan_resume(OwnSession(), conversation, options)
        root = plan.stored.id
        if not given:
            async with self._hold_at_rest(root, survey) as hold:
                if not survey.readings[root].transcript.messages:
                    raise InvalidInputError(f"{root!r} has no message yet. Send one.")
                return await self._carry_on(plan, survey, hold)
        while True:
            try:
                async with self._services.engine.hold(root) as hold:
                    if await survey.stage(root) is Stage.PAUSED:
                        await self._start_clock(plan)
                    submitted = self._from_here(plan, survey)
                    tree = Tree(self._services, plan.spec, plan.options)
                    await self._runner.claim(tree, hold, plan.spec, given)
                    await self._runner.remember(plan)
                    return submitted
            except BusyError as busy:
                if not (await survey.read(busy.args[0])).transcript.closed:
                    raise
            await asyncio.sleep(_LEASE_POLL)  # An exit can be read before its lease is free.

    async def interrupt(self, conversation: ConversationId) -> bool:
        survey = Survey(self._journals)
        if running := await self._is_due(conversation, survey):
            await end(self._services, survey, conversation)
        return running

    async def _carry_on(self, plan: Plan, survey: Survey, hold: Hold | None) -> SubmittedRun[Any]:
        conversation = plan.stored.id
        if hold:
            await self._runner.remember(plan)
            _, last = survey.readings[conversation].exits[-1]
            completed = last.exit is ExitReason.COMPLETED
            if last.waits or (completed and not await self._queue.list_queued(conversation)):
                result = partial(_ready, last)
                return SubmittedRun(conversation, result, plan.spec.output, due=False)
            await self._start_clock(plan)
            reopen(hold)
        elif plan.planned != plan.stored:  # A run that is under way cannot take other options.
            raise BusyError(conversation)
        return self._from_here(plan, survey)

    async def _start_clock(self, plan: Plan) -> None:
        """Only from rest: a request that joins a run gives it no more time."""
        if plan.spec.config.total_deadline:
            await self._services.timekeeper.start(plan.stored.id)

    async def _overtake(self, plan: Plan, survey: Survey, hold: Hold) -> None:
        """The parent is ended first, so that a crash cannot leave it due to hear from a child."""
        await Tree(self._services, plan.spec, plan.options).save_rules(hold)
        await self._runner.remember(plan)
        if hold.transcript.awaits_children:
            close(hold, ExitReason.INTERRUPTED)
            await hold.journal.flush()
            await survey.read(plan.stored.id)
        await end_abandoned(self._services, survey, hold.transcript)

    @asynccontextmanager
    async def _hold_at_rest(
        self, conversation: ConversationId, survey: Survey
    ) -> AsyncGenerator[Hold | None]:
        """None if it has work that is due. An exit can be read before its lease is free."""
        while True:
            async with AsyncExitStack() as stack:
                hold = None
                with suppress(BusyError):
                    hold = await stack.enter_async_context(self._services.engine.hold(conversation))
                if (due := await self._is_due(conversation, survey)) or hold:
                    yield None if due else hold
                    return
            await asyncio.sleep(_LEASE_POLL)

    async def _is_due(self, conversation: ConversationId, survey: Survey) -> bool:
        """A subagent that has not begun is due. An empty conversation of the host's is not."""
        if await survey.stage(conversation) is not Stage.DUE:
            return False
        return bool(survey.readings[conversation].transcript.messages) or (
            (await self._services.lineage.root(conversation)).id != conversation
        )

    def _from_here(self, plan: Plan, survey: Survey) -> SubmittedRun[Any]:
        marks = {conversation: len(each.entries) for conversation, each in survey.readings.items()}
        result = partial(self._next_exit, plan.stored.id, survey, marks)
        return SubmittedRun(plan.stored.id, result, plan.spec.output, due=True)

    async def _next_exit(
        self, root: ConversationId, survey: Survey, marks: dict[ConversationId, int]
    ) -> RunResult[Any]:
        reading = await survey.read(root)
        while not (exits := [each for each in reading.exits if each[0] >= marks[root]]):
            await self._journals.wait_for_entries(root, len(reading.entries))
            await survey.read(root)
        (position, result), used = exits[0], Ledger()
        await add_up(reading.entries[marks[root] : position], self._journals, used)
        for child, mark in marks.items():
            if child != root and (below := await survey.find(child)):
                await add_up(below.entries[mark:], self._journals, used)
        return replace(result, usage=used.usage, cost=used.cost)

    def _check_storable(self, options: RunOptions) -> None:
        default, config = self._services.planner.default_config, options.config
        if not isinstance(options.model, str | ModelRef | None):
            raise InvalidInputError(
                'A client object cannot reach another process. Name the model, as "provider/model".'
            )
        if config and (
            config.settings != default.settings
            or tuple(config.fallback_models) != tuple(default.fallback_models)
        ):
            raise InvalidInputError(
                "Of a config, only the limits reach another process. "
                "Give `settings` and `fallback_models` to the builder's `with_config`."
            )


async def _ready(value: T) -> T:
    return value
