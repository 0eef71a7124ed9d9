"""Starts a conversation's children, and carries each one's end into the call that waits for it.

Nothing here is state that matters. Each step takes the lease, reads the record and does what it
calls for, so a restart, or a second process on the same tree, comes to the same place. A child's
end is delivered by claiming its parent's wait, and so exactly once.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from runably_engine import Hold
from runably_event import RunEnded
from runably_loop import Ledger, RunControl, RunSpec
from runably_models import (
    AbortReason,
    AlreadyExistsError,
    Answer,
    BusyError,
    CallInfo,
    ConversationId,
    Delegation,
    ErrorKind,
    ExitReason,
    Message,
    NotFoundError,
    PartId,
    Role,
    RunId,
    RunResult,
    Spent,
    TextPart,
    ToolAborted,
    ToolData,
    ToolFailure,
    ToolResult,
    ToolSuccess,
    Verdict,
    Wait,
    new_id,
    new_message_id,
)
from runably_runner._tree import Tree
from runably_tool import Cancellation, CancelReason

_GONE = ToolFailure("The agent's conversation was deleted before it had answered.")


class Report(NamedTuple):
    """Where a child has come to. `result` is None if it no longer exists."""

    result: RunResult[Any] | None
    spent: Spent = Spent()


class _Child(NamedTuple):
    task: asyncio.Task[Report]
    control: RunControl


class SubagentBridge:
    """The `SubagentSpawner` of one conversation."""

    def __init__(self, tree: Tree, spec: RunSpec) -> None:
        self.spec = replace(spec, spawner=self)
        self._tree = tree
        self._services = tree.services
        self._cancellation = spec.control.run
        self._children: dict[PartId, _Child] = {}
        self._last_hold: Hold | None = None

    async def prepare(self, call: CallInfo, agent: str, prompt: str) -> Delegation:
        child = await self._tree.conceive(call, agent)
        await self._tree.plan_child(child, RunControl())  # So that a missing key fails the call.
        if flush := self.spec.control.flush:
            await flush()  # Or a crash could leave a child whose call nobody remembers.
        with suppress(AlreadyExistsError):
            await self._services.store.create_conversation(child)
        return Delegation(child.id, prompt)

    def start(self, wait: Wait, cancellation: Cancellation) -> None:
        assert isinstance(wait.request, Delegation)
        control = RunControl()
        stops = [node.on_cancel(control.run.cancel) for node in (cancellation, self._cancellation)]
        task = asyncio.create_task(self._run_child(wait.request, control))
        task.add_done_callback(lambda _: [stop() for stop in stops])
        self._children[wait.part] = _Child(task, control)

    async def see_through(
        self, first_run: Callable[[], Awaitable[RunResult[Any]]]
    ) -> RunResult[Any]:
        """Go on until the conversation has ended, or every branch left needs a person."""
        spec = self.spec
        result = RunResult[Any](spec.info.conversation, ExitReason.INTERRUPTED)
        try:
            async with self._services.stops.heeded(spec.info.conversation, spec.control):
                result = await self._deliver_ends(await first_run())
        finally:
            await self._stop_children(list(self._children))
            if self._last_hold:
                await self.give_up_on(sorted(self._last_hold.transcript.abandoned_children))
            result = replace(result, usage=spec.ledger.usage, cost=spec.ledger.cost)
            if spec.continuity.announced:
                self._services.engine.emit(RunEnded(result.conversation, spec.info.id, result))
        return result

    async def _deliver_ends(self, result: RunResult[Any]) -> RunResult[Any]:
        while waits := _delegations(result.waits):
            reports = await self._await_children(waits, result.waits)
            results = [report.result for report in reports if report.result]
            if lost := next(filter(_lost_its_store, results), None):
                return replace(result, exit=ExitReason.ERROR, error=lost.error, waits=())
            answers = [
                answer_from(wait, report)
                for wait, report in zip(waits, reports, strict=True)
                if not (report.result and report.result.waits)
            ]
            if answers or self._cancellation.cancelled:
                result = await self.advance(answers)
                continue
            async with self._tree.hold_when_free(self.spec, self._last_hold) as hold:
                self._last_hold = hold
                open_now = await self._services.lineage.waits(self.spec.info.conversation)
                if all(wait in open_now for child in results for wait in child.waits):
                    hold.close_on(open_now)
                    return replace(result, waits=tuple(open_now))
            self._children.clear()  # Someone has answered meanwhile, so look again.
        return result

    async def advance(self, answers: Sequence[Answer], prompt: str = "") -> RunResult[Any]:
        """Deliver the answers that are still awaited, and drive the conversation if it can go."""
        spec, tree = self.spec, self._tree
        async with (
            tree.slots if spec.info.depth else nullcontext(),
            tree.hold_when_free(spec, self._last_hold) as hold,
        ):
            spec.ledger.carry_over(spec.info.conversation, hold.transcript.spent)
            await tree.save_rules(hold)
            awaited = {wait.id for wait in hold.transcript.waits}
            await hold.claim_resume(spec, [each for each in answers if each.wait in awaited])
            if not hold.transcript.messages:
                now = self._services.clock.now()
                message = Message(new_message_id(), Role.USER, (TextPart(prompt),), now)
                result = await hold.run(spec, message)
            else:
                result = hold.ending() or await hold.drive_resume(spec)
            self.note(hold)
            return result

    def note(self, hold: Hold) -> None:
        """The conversation as its last run left it."""
        self._last_hold = hold

    async def give_up_on(self, children: Iterable[ConversationId]) -> None:
        """Settle the calls of these and of all below them, so that nobody answers their waits."""
        for child in children:
            if await self._services.lineage.has_open_calls(child):
                # It never comes to a request, so it needs neither its own model nor its tools.
                info = replace(self.spec.info, id=RunId(new_id("run")), conversation=child)
                bridge = SubagentBridge(self._tree, RunSpec(info=info, model=self.spec.model))
                bridge._cancellation.cancel()
                with suppress(BusyError, NotFoundError):
                    await bridge.see_through(bridge._abandon)

    async def _abandon(self) -> RunResult[Any]:
        async with self._services.engine.hold(self.spec.info.conversation) as hold:
            if still_on_its_task(hold.transcript.messages):
                self.note(hold)
                return hold.ending() or await hold.continue_from(self.spec)
        # The host has since taken it up as a conversation of its own.
        return RunResult[Any](self.spec.info.conversation, ExitReason.INTERRUPTED)

    async def _await_children(self, waits: list[Wait], wanted: Iterable[Wait]) -> list[Report]:
        parts = {wait.part for wait in wanted}
        await self._stop_children([part for part in self._children if part not in parts])
        for wait in waits:
            if wait.part not in self._children:
                self.start(wait, self._cancellation)
        return await asyncio.gather(*(self._children[wait.part].task for wait in waits))

    async def _stop_children(self, parts: Iterable[PartId]) -> None:
        children = [self._children.pop(part) for part in parts]
        for child in children:
            child.control.run.cancel(CancelReason.INTERRUPT)
        await asyncio.gather(*(child.task for child in children), return_exceptions=True)

    async def _run_child(self, delegation: Delegation, control: RunControl) -> Report:
        services, child = self._services, delegation.child
        with (
            services.live.track(child, control),
            services.broadcaster.link(child, self.spec.info.conversation),
        ):
            try:
                stored = await services.store.get_conversation(child)
            except NotFoundError:
                return Report(None)
            spec = await self._tree.plan_child(stored, control)
            bridge = SubagentBridge(self._tree, replace(spec, ledger=Ledger(self.spec.ledger)))
            result = await bridge.see_through(partial(bridge.advance, (), delegation.prompt))
            if not result.waits:  # Nobody is left to hear of its background jobs.
                await asyncio.gather(*(tool.aclose(child) for tool in bridge.spec.tools))
            assert bridge._last_hold
            return Report(result, bridge._last_hold.transcript.spent)


def _delegations(waits: Iterable[Wait]) -> list[Wait]:
    return [wait for wait in waits if isinstance(wait.request, Delegation)]


def still_on_its_task(messages: Iterable[Message]) -> bool:
    return sum(message.role is Role.USER and not message.synthetic for message in messages) <= 1


def _lost_its_store(result: RunResult[Any]) -> bool:
    """Such an end is not on record, so it is not one to deliver."""
    return result.error is not None and result.error.kind is ErrorKind.STORAGE


def answer_from(wait: Wait, report: Report) -> Answer:
    result = _as_tool_result(report.result) if report.result else _GONE
    return Answer(wait.id, Verdict.REPLY, result=result, spent=report.spent)


def _as_tool_result(run: RunResult[Any]) -> ToolResult:
    data = ToolData("subagent", {"conversation": run.conversation, "exit": run.exit})
    if run.exit is ExitReason.COMPLETED:
        return ToolSuccess(run.text or "The agent finished without a word.", data)
    so_far = "It may have had effects. " + (
        f"Its last words were:\n{run.partial_text}" if run.partial_text else ""
    )
    if run.exit is ExitReason.INTERRUPTED:
        text = f"The agent was interrupted. {so_far}".strip()
        return ToolAborted(text, data, reason=AbortReason.INTERRUPTED)
    cause = run.error.message if run.error else f"It hit a limit ({run.exit})."
    return ToolFailure(f"The agent did not finish. {cause} {so_far}".strip(), data)
