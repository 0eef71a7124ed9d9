"""Sends and resumes: finds the conversation, plans the run and sees its whole tree through."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

from msgspec.structs import replace

from runably_engine import Hold
from runably_loop import Chore, Deadline, OutputFormat, RunControl, RunSpec, run_to_end
from runably_models import (
    Answer,
    BusyError,
    Conversation,
    ConversationId,
    ConversationStatus,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    InvalidInputError,
    Message,
    Role,
    RunResult,
    SessionId,
    Spent,
    WaitNotOpenError,
    new_message_id,
)
from runably_runner._bridge import SubagentBridge
from runably_runner._planner import RunOptions
from runably_runner._prompts import Prompt, segments_of
from runably_runner._sessions import OwnSession, Sessions, validated
from runably_runner._tree import Services, Tree
from runably_storage import InputQueue


class Plan(NamedTuple):
    spec: RunSpec
    options: RunOptions
    planned: Conversation
    """What `stored` is to become, once the call is sure not to be refused."""
    stored: Conversation


class Runner:
    """A call that is refused changes nothing: what a conversation remembers is stored last."""

    def __init__(self, services: Services, sessions: Sessions, queue: InputQueue) -> None:
        self.live = services.live
        self._services = services
        self._planner = services.planner
        self._sessions = sessions
        self._queue = queue

    async def send(
        self,
        place: SessionId | OwnSession,
        conversation_id: ConversationId,
        prompt: Prompt,
        key: str | None,
        options: RunOptions,
    ) -> RunResult[Any]:
        now = self._services.clock.now()
        message = validated(Message(new_message_id(), Role.USER, segments_of(prompt), now, key=key))

        async def begin(tree: Tree, hold: Hold, spec: RunSpec) -> RunResult[Any]:
            await self._refuse_if_children_run(hold)
            await tree.save_rules(hold)
            await self.remember(plan)
            repeated = key in hold.transcript.keys
            if not repeated:  # First, or their waits could still be answered during the new run.
                children = [call.child for call in hold.transcript.unsettled if call.child]
                await SubagentBridge(tree, spec).give_up_on(children)
            _carry_over(hold, spec, same_task=repeated)
            return await hold.run(spec, message)

        with self.live.track(conversation_id, options.control):
            plan = await self.plan_send(place, conversation_id, options)
            return await self._see_through(plan, begin)

    async def resume(
        self,
        place: OwnSession,
        conversation_id: ConversationId,
        answers: Iterable[Answer],
        options: RunOptions,
    ) -> RunResult[Any]:
        """A child that its parent still waits for is resumed through its root."""
        given = list(answers)

        async def begin(tree: Tree, hold: Hold, spec: RunSpec) -> RunResult[Any]:
            if given:
                await self.claim(tree, hold, spec, given, runs_here=True)
            else:
                await self._refuse_if_children_run(hold)
                await tree.save_rules(hold)
            await self.remember(plan)
            spec.control.started.set()
            _carry_over(hold, spec, same_task=True)
            has_input = bool(await self._queue.list_queued(plan.stored.id))
            return await hold.drive_resume(spec, has_input=has_input)

        with self.live.track(conversation_id, options.control):
            plan = await self.plan_resume(place, conversation_id, options)
            with self.live.track(plan.stored.id, options.control):
                return await self._see_through(plan, begin)

    async def plan_send(
        self, place: SessionId | OwnSession, conversation_id: ConversationId, options: RunOptions
    ) -> Plan:
        """A new conversation is stored, still empty."""
        while True:  # Once more if another first send stores the conversation meanwhile.
            session, stored = await self._sessions.locate(conversation_id, place)
            new_session = None
            if isinstance(place, OwnSession) and not stored:
                session = new_session = validated(
                    replace(session, mode=options.mode or session.mode)
                )
            new = Conversation(conversation_id, session.id, created_at=self._services.clock.now())
            spec, planned = await self._planner.plan(session, stored or new, options)
            if stored or await self._sessions.begin(planned, new_session):
                return Plan(spec, options, planned, stored or planned)

    async def plan_resume(
        self, place: OwnSession, conversation_id: ConversationId, options: RunOptions
    ) -> Plan:
        root = await self._services.lineage.root(conversation_id)
        session, _ = await self._sessions.locate(root.id, place)
        options = replace(options, config=options.config or self._planner.config_of(root))
        spec, planned = await self._planner.plan(session, root, options)
        return Plan(spec, options, planned, root)

    async def do(
        self, conversation_id: ConversationId, chore: Chore, options: RunOptions
    ) -> RunResult[Any]:
        """Work on the history, with the agent and model that the conversation last ran with."""
        services = self._services
        with self.live.track(conversation_id, options.control):
            stored = await services.store.get_conversation(conversation_id)
            session, _ = await self._sessions.locate(conversation_id, OwnSession())
            spec, _ = await self._planner.plan(session, stored, options)
            async with (
                services.stops.heeded(conversation_id, spec.control),
                services.engine.hold(conversation_id) as hold,
            ):
                return await hold.do(spec, chore)

    async def _see_through(
        self, plan: Plan, begin: Callable[[Tree, Hold, RunSpec], Awaitable[RunResult[Any]]]
    ) -> RunResult[Any]:
        spec = plan.spec
        tree = Tree(self._services, spec, plan.options)
        bridge = SubagentBridge(tree, spec)

        async def first_run() -> RunResult[Any]:
            async with self._services.engine.hold(spec.info.conversation) as hold:
                result = await begin(tree, hold, bridge.spec)
                bridge.note(hold)
                return result

        # The loop keeps the deadline while it drives, and this while it is parked on children.
        with Deadline(self._services.clock, spec.config.total_deadline, spec.control.run):
            result = await run_to_end(bridge.see_through(first_run), spec.control.run.cancel)
        return with_output(result, spec.output)

    async def claim(
        self,
        tree: Tree,
        root: Hold,
        spec: RunSpec,
        answers: list[Answer],
        *,
        runs_here: bool = False,
    ) -> None:
        """Every conversation is held, and every answer is checked, before any is taken."""
        services, here = self._services, spec.info.conversation
        homes = {wait.id: wait.conversation for wait in await services.lineage.waits(here)}
        by_home: dict[ConversationId, list[Answer]] = {}
        for answer in answers:
            if answer.wait not in homes:
                raise WaitNotOpenError(answer.wait)
            by_home.setdefault(homes[answer.wait], []).append(answer)
        async with AsyncExitStack() as stack:
            claims = [(root, spec, by_home.pop(here, []))]
            for conversation, own in by_home.items():
                child = await services.store.get_conversation(conversation)
                hold = await stack.enter_async_context(services.engine.hold(conversation))
                claims.append((hold, await tree.plan_child(child, RunControl()), own))
            for hold, planned, own in claims:
                hold.check(planned, own)
                if runs_here:
                    await hold.check_runnable(planned, own)
            for hold, planned, own in claims:
                await hold.claim_resume(planned, own)
                await tree.save_rules(hold)

    async def remember(self, plan: Plan) -> None:
        if plan.planned != plan.stored:
            await self._services.store.update_conversation(plan.planned)

    async def _refuse_if_children_run(self, hold: Hold) -> None:
        waits = hold.transcript.waits
        if ConversationStatus.RUNNING in await self._services.lineage.statuses(waits):
            raise BusyError(waits[0].conversation)


def _carry_over(hold: Hold, spec: RunSpec, *, same_task: bool) -> None:
    """A budget spans pauses and crashes, and starts again after any other exit."""
    spent = hold.transcript.spent if same_task and not hold.ending() else Spent()
    spec.ledger.carry_over(spec.info.conversation, spent)


def with_output(result: RunResult[Any], output: OutputFormat[Any] | None) -> RunResult[Any]:
    if not output or result.exit is not ExitReason.COMPLETED:
        return result
    try:
        return replace(result, parsed=output.parse(result.text))
    except InvalidInputError as problem:  # An earlier run gave it, with no such type in mind.
        error = ErrorInfo(ErrorKind.INVALID_OUTPUT, f"The answer has the wrong shape. {problem}.")
        return replace(result, exit=ExitReason.ERROR, error=error)
