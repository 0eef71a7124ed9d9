"""Runs for a host that decides by itself which process drives what."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from runably_models import ConversationId, RunResult, Session
from runably_plumbing import run_to_end
from runably_runner import (
    Model,
    Progress,
    RemoteScheduler,
    RunOptions,
    Wake,
    WorkflowOptions,
    advance,
    checked,
)
from runably_sdk._runs import Runs
from runably_sdk._runtime import Runtime, session_id

if TYPE_CHECKING:
    from runably_sdk._sdk import RunablySDK
    from runably_sdk._workflows import SendStep
    from runably_workflow import Workflow, WorkflowBudget, WorkflowOutcome

T = TypeVar("T")


class RemoteRuns(Runs):
    """The SDK's calls, with the driving left to workers. This process needs no provider's key.

    Each request is stored first. `wake(id, session)` must then see to it that a worker gives that
    id to `sdk.relay.advance`. Cancelling a caller leaves its run alone.
    """

    def __init__(self, sdk: "RunablySDK", wake: Wake) -> None:
        runtime = sdk.relay.runtime
        super().__init__(runtime, RemoteScheduler(runtime.services, wake))
        self._wake = wake

    async def interrupt(self, conversation: str, *, wait: bool = True) -> bool:
        """End the run, or the workflow's run, even if no worker has it yet, and wait for that."""
        from runably_sdk._workflow_jobs import interrupt_job

        stopped = await super().interrupt(conversation, wait=wait)
        return stopped or await interrupt_job(self._runtime, conversation)

    async def compact(self, conversation: str, *, model: Model | None = None) -> RunResult[str]:
        """`RunablySDK.compact`, on a worker."""
        from runably_sdk._compaction_jobs import compact_elsewhere

        named = ConversationId(conversation)
        return await compact_elsewhere(self._runtime, self._wake, named, model)

    async def run_workflow(
        self,
        session: Session | str,
        workflow: "str | Workflow[Any, T]",
        input: object,
        *,
        run_id: str | None = None,
        budget: "WorkflowBudget | None" = None,
        send_step: "SendStep | None" = None,
        **options: Unpack[WorkflowOptions],
    ) -> "WorkflowOutcome[T]":
        """A named one runs on a worker, and outlives this call. An object's code runs here."""
        from runably_sdk._workflow_jobs import WorkflowJob
        from runably_workflow import new_workflow_run_id

        if send_step or not isinstance(workflow, str):
            return await super().run_workflow(
                session,
                workflow,
                input,
                run_id=run_id,
                budget=budget,
                send_step=send_step,
                **options,
            )
        owner = await self._runtime.storage.get_session(session_id(session))
        job = WorkflowJob(self._runtime, owner.id, run_id or new_workflow_run_id())

        async def store_and_wake() -> None:
            await job.submit(workflow, input, checked(RunOptions(**options)), budget)
            await self._wake(job.id, owner)

        await run_to_end(store_and_wake())
        return await job.outcome()


class Relay:
    """A run in stages: one process stores a request, and others advance it."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        runs = Runs(runtime, RemoteScheduler(runtime.services, _leave_to_the_host))
        self.send = runs.start
        """Store a prompt. It refuses what `sdk.send` would, but calls no model and no tool."""
        self.resume = runs.start_resume
        """Claim answers or, with none, have the conversation carry on if it is not doing so."""
        self.interrupt = partial(runs.interrupt, wait=True)
        """End a run, driven or not, and wait until that is stored. False if there is none."""

    async def advance(
        self,
        conversation: str,
        *,
        root: str | None = None,
        hand_over: asyncio.Event | None = None,
        context: Callable[[Session], Awaitable[object]] | None = None,
    ) -> Progress:
        """Do the work that is due in one conversation. It is always safe to call again.

        If it raises, it should be, a little later. A fault of the host's own code is raised four
        times, and then stored as the run's end. Cancelling it drops the run as a crash would.

        Args:
            root: For a subagent, the conversation that the request was for.
            hand_over: Once it is set, the run stops before its next turn.
            context: Makes the object that tools are handed.
        """
        from runably_sdk._compaction_jobs import advance_compaction
        from runably_sdk._workflow_jobs import job_with_id

        if done := await advance_compaction(self.runtime, conversation):
            return done
        leaving = (hand_over or asyncio.Event()).is_set
        if job := job_with_id(self.runtime, conversation):
            return await job.advance(leaving, context)
        ids = ConversationId(conversation), ConversationId(root or conversation)
        return await advance(self.runtime.services, *ids, leaving, context)


async def _leave_to_the_host(due: str, session: Session) -> None:
    pass
