"""Workflows on the real runtime, where each step is a conversation."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

from msgspec import Struct

from runably_loop import OutputFormat
from runably_models import (
    AlreadyExistsError,
    BusyError,
    Conversation,
    ConversationId,
    Entry,
    ErrorKind,
    ExitReason,
    ModelRef,
    NotFoundError,
    Origin,
    RunClosed,
    RunResult,
    SessionId,
    Transcript,
)
from runably_plumbing import Backoff
from runably_runner import (
    LiveRun,
    Owner,
    Prompt,
    RemoteScheduler,
    RunOptions,
    Scheduler,
    Submission,
    WorkflowAccount,
    checked,
    interrupt,
    segments_of,
)
from runably_sdk._runtime import Runtime
from runably_tool import Cancellation
from runably_workflow import (
    AgentInvocation,
    StepCompleted,
    StepFailed,
    StepInterrupted,
    StepOutcome,
    StepSuspended,
    Workflow,
    WorkflowBudget,
    WorkflowOutcome,
    WorkflowRegistry,
    WorkflowRunner,
    WorkflowWorkspace,
    new_workflow_run_id,
)

T = TypeVar("T")

SendStep: TypeAlias = Callable[[AgentInvocation[Any], Prompt, str], Awaitable[RunResult[Any]]]
"""Sends a step's prompt with a key, and interrupts the step if it is cancelled."""

_MAX_RESHAPES = 2
_RESHAPE = "Give that answer again, as JSON that fits the schema."


def built_in_workflows() -> list[Workflow[Any, Any]]:
    """`fanout` and `review`."""
    from runably_workflow_fanout import FanoutWorkflow
    from runably_workflow_review import ReviewWorkflow

    return [FanoutWorkflow(), ReviewWorkflow()]


def registry_of(runtime: Runtime) -> WorkflowRegistry:
    return WorkflowRegistry([*built_in_workflows(), *runtime.workflows])


async def run_workflow(
    invoker: "ConversationInvoker",
    session: SessionId,
    workflow: str | Workflow[Any, T],
    input: object,
    run_id: str | None,
    budget: WorkflowBudget | None,
    live: LiveRun,
) -> WorkflowOutcome[T]:
    """It is among the live runs under its id, so that what stops conversations stops it too."""
    runtime, model = invoker.runtime, invoker.options.get("model")
    chosen = registry_of(runtime).get(workflow) if isinstance(workflow, str) else workflow
    run_id = new_workflow_run_id() if run_id is None else run_id
    model = ModelRef.parse(model) if isinstance(model, str) else model
    with live.under(ConversationId(run_id)):
        owner, workspace = await runtime.storage.get_session(session), None
        if owner.workspace:
            root = Path((await runtime.storage.get_workspace(owner.workspace)).root)
            workspace = WorkflowWorkspace(root, await runtime.read_rules(owner))
        return await WorkflowRunner(invoker, runtime.storage, runtime.clock).run(
            chosen,
            input,
            run_id=run_id,
            session=session,
            model=model if isinstance(model, ModelRef) else None,
            workspace=workspace,
            budget=budget,
            cancellation=live.control.run,
        )


class ConversationInvoker(Struct, frozen=True):
    """A `send` with a key starts, carries on or only reports, which is just what a step needs."""

    runtime: Runtime
    scheduler: Scheduler
    options: RunOptions
    send_step: SendStep | None = None
    owner: Owner | None = None

    async def invoke(
        self, invocation: AgentInvocation[T], cancellation: Cancellation
    ) -> StepOutcome[T]:
        step, config = invocation.conversation, self.options.get("config") or self.runtime.config
        account = WorkflowAccount(self.runtime.storage, invocation.session, invocation.run_id)
        await self._create(invocation)
        if budgeted := config.token_budget or config.cost_budget:
            await account.add(step)
        driving = asyncio.create_task(self._drive(invocation))
        cancellation.on_cancel(lambda _: driving.cancel())
        await asyncio.wait([driving])
        run = None if driving.cancelled() else driving.result()
        # From the record, since a host's `resume` or an earlier process may have done the most.
        used = Transcript(await self._entries(step)).total
        if budgeted and run and run.exit is ExitReason.COMPLETED:
            await account.complete(step, used)
        facts: dict[str, Any] = {
            "session": invocation.session,
            "conversation": step,
            "usage": used.usage,
            "cost": used.cost,
        }
        if not run or run.exit is ExitReason.INTERRUPTED:
            return StepInterrupted(**facts)
        if run.exit is ExitReason.COMPLETED:
            return StepCompleted(run.text, run.output, **facts)
        if run.exit is ExitReason.WAITING_FOR_INPUT:
            return StepSuspended(run.waits, **facts)
        if run.error:
            return StepFailed(run.error.message, run.exit, run.error.kind, **facts)
        return StepFailed(f"The agent hit a limit ({run.exit}).", run.exit, **facts)

    def parse(self, text: str, output: type[T]) -> T:
        return cast("T", text) if output is str else OutputFormat(output).parse(text)

    async def _create(self, step: AgentInvocation[Any]) -> None:
        """It is marked as a step, so that whoever drives it keeps to the whole run's budget."""
        conversation = Conversation(
            step.conversation,
            step.session,
            created_at=self.runtime.clock.now(),
            workflow=step.run_id,
            origin=Origin("workflow", step.run_id),
        )
        with suppress(AlreadyExistsError):
            await self.runtime.storage.create_conversation(conversation)

    async def _drive(self, invocation: AgentInvocation[T]) -> RunResult[T]:
        """Another process may have had only the schema, so the answer may need asking for again."""
        prompt: Prompt = invocation.prompt
        asked = 0
        while True:
            run = await self._send_when_free(invocation, prompt, key=f"step-{asked}")
            asked += 1
            if not run.error or run.error.kind is not ErrorKind.INVALID_OUTPUT:
                return run
            entries = await self._entries(invocation.conversation)
            if asked > _MAX_RESHAPES or entries.count(RunClosed(ExitReason.COMPLETED)) < asked:
                return run  # The model was told the type, and did not keep to it.
            prompt = _RESHAPE

    async def _send_when_free(
        self, invocation: AgentInvocation[T], prompt: Prompt, key: str
    ) -> RunResult[T]:
        """If another process is on this step, its work is waited for and not done again."""
        backoff = Backoff()
        while True:
            try:
                return await (self.send_step or self._send)(invocation, prompt, key)
            except BusyError:
                await backoff.pause()

    async def _send(self, invocation: AgentInvocation[T], prompt: Prompt, key: str) -> RunResult[T]:
        model = invocation.model or self.options.get("model")
        step = Submission(
            conversation=invocation.conversation,
            session=invocation.session,
            prompt=segments_of(prompt),
            key=key,
            owner=self.owner,
            output=invocation.output,
            options=checked(self.options | {"agent": invocation.agent, "model": model}),
        )
        try:
            return await self.scheduler.run(step)
        except asyncio.CancelledError:
            if isinstance(self.scheduler, RemoteScheduler):  # Its runs outlive their callers.
                await interrupt(self.runtime.services, invocation.conversation, wait=True)
            raise

    async def _entries(self, conversation: ConversationId) -> list[Entry]:
        try:
            return list(await self.runtime.storage.read_entries(conversation))
        except NotFoundError:
            return []
