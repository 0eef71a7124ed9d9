"""Workflows on the real runtime, where each step is a conversation."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar, cast

from msgspec import Struct

from runably_llm import LlmClient
from runably_loop import Ledger, LoopConfig, OutputFormat, RunControl
from runably_models import (
    BusyError,
    Clock,
    ConversationId,
    Entry,
    ErrorKind,
    ExitReason,
    ModelRef,
    NotFoundError,
    RunClosed,
    RunResult,
    Session,
)
from runably_runner import LiveRuns, Model, Prompt, add_up
from runably_sdk._records import session_id
from runably_storage import MessageReader, RecordStore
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

if TYPE_CHECKING:
    from runably_sdk._sdk import RunablySDK

T = TypeVar("T")

ReadRules: TypeAlias = Callable[[Session], Awaitable[Callable[[Path], bool]]]
"""Which resolved paths `read` may open unasked in a session."""

SendStep: TypeAlias = Callable[[AgentInvocation[Any], Prompt, str], Awaitable[RunResult[Any]]]
"""Sends a step's prompt with a key, and interrupts the step if it is cancelled."""

_MAX_RESHAPES = 2
_RESHAPE = "Give that answer again, as JSON that fits the schema."
_FIRST_POLL, _LAST_POLL = 0.02, 0.5


class WorkflowStore(RecordStore, MessageReader, Protocol):
    pass


def built_in_workflows() -> list[Workflow[Any, Any]]:
    """`fanout` and `review`."""
    from runably_workflow_fanout import FanoutWorkflow
    from runably_workflow_review import ReviewWorkflow

    return [FanoutWorkflow(), ReviewWorkflow()]


class Workflows:
    """A run is in `live` under its id, so that what stops conversations stops it too.

    Without `read_rules`, a workflow may put no file of the workspace into a prompt.
    """

    def __init__(
        self,
        sdk: "RunablySDK",
        records: WorkflowStore,
        registry: WorkflowRegistry,
        *,
        read_rules: ReadRules | None = None,
        live: LiveRuns | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.registry = registry
        self._sdk = sdk
        self._records = records
        self._read_rules = read_rules
        self._live = live or LiveRuns()
        self._clock = clock

    async def run(
        self,
        session: Session | str,
        workflow: str | Workflow[Any, T],
        input: object,
        *,
        run_id: str | None = None,
        model: Model | None = None,
        config: LoopConfig | None = None,
        context: object = None,
        budget: WorkflowBudget | None = None,
        send_step: SendStep | None = None,
    ) -> WorkflowOutcome[T]:
        """Run a workflow or, with the id of an earlier run, carry that on."""
        chosen = self.registry.get(workflow) if isinstance(workflow, str) else workflow
        run_id = new_workflow_run_id() if run_id is None else run_id
        model = ModelRef.parse(model) if isinstance(model, str) else model
        named, client = (model, None) if isinstance(model, ModelRef) else (None, model)
        invoker = ConversationInvoker(self._sdk, self._records, client, config, context, send_step)
        control = RunControl()
        with self._live.track(ConversationId(run_id), control):
            owner = await self._sdk.get_session(session_id(session))
            return await WorkflowRunner(invoker, self._records, self._clock).run(
                chosen,
                input,
                run_id=run_id,
                session=owner.id,
                model=named,
                workspace=await self._workspace(owner),
                budget=budget,
                cancellation=control.run,
            )

    async def _workspace(self, session: Session) -> WorkflowWorkspace | None:
        if not session.workspace:
            return None
        root = Path((await self._sdk.get_workspace(session.workspace)).root)
        if not self._read_rules:
            return WorkflowWorkspace(root, lambda _: False)
        return WorkflowWorkspace(root, await self._read_rules(session))


class ConversationInvoker(Struct, frozen=True):
    """A `send` with a key starts, carries on or only reports, which is just what a step needs."""

    sdk: "RunablySDK"
    journals: MessageReader
    client: LlmClient | None = None
    """For the steps that name no model."""
    config: LoopConfig | None = None
    context: object = None
    send_step: SendStep | None = None

    async def invoke(
        self, invocation: AgentInvocation[T], cancellation: Cancellation
    ) -> StepOutcome[T]:
        driving = asyncio.create_task(self._drive(invocation))
        cancellation.on_cancel(lambda _: driving.cancel())
        await asyncio.wait([driving])
        run = None if driving.cancelled() else driving.result()
        # From the record, since a host's `resume` or an earlier process may have done the most.
        spent = Ledger()
        await add_up(await self._entries(invocation.conversation), self.journals, spent)
        facts: dict[str, Any] = {
            "session": invocation.session,
            "conversation": invocation.conversation,
            "usage": spent.usage,
            "cost": spent.cost,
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

    async def _drive(self, invocation: AgentInvocation[T]) -> RunResult[T]:
        """A host that resumes a step need not know its type, so the answer may need asking for."""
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
        delay = _FIRST_POLL
        while True:
            try:
                return await (self.send_step or self._send)(invocation, prompt, key)
            except BusyError:
                await asyncio.sleep(delay)
                delay = min(delay * 2, _LAST_POLL)

    async def _send(self, invocation: AgentInvocation[T], prompt: Prompt, key: str) -> RunResult[T]:
        return await self.sdk.send(
            invocation.session,
            prompt,
            conversation=invocation.conversation,
            agent=invocation.agent,
            model=invocation.model or self.client,
            output=invocation.output,
            context=self.context,
            config=self.config,
            key=key,
        )

    async def _entries(self, conversation: ConversationId) -> list[Entry]:
        try:
            return list(await self.journals.read_entries(conversation))
        except NotFoundError:
            return []
