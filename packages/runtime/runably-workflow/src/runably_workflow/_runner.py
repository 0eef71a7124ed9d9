"""Runs a workflow under an id."""

from typing import Any, TypeVar

from runably_models import (
    Clock,
    InvalidInputError,
    ModelRef,
    SessionId,
    SystemClock,
    derived_id,
    new_id,
)
from runably_storage import RecordStore
from runably_tool import Cancellation
from runably_workflow._budget import WorkflowBudget
from runably_workflow._context import Run, Workflow, WorkflowWorkspace
from runably_workflow._input import typed_input
from runably_workflow._invoker import AgentInvoker
from runably_workflow._outcomes import WorkflowOutcome
from runably_workflow._registry import check_workflow
from runably_workflow._steps import Steps

T = TypeVar("T")


def new_workflow_run_id() -> str:
    """An id to keep before the run starts, so that it can be carried on after a crash."""
    return new_id("flow")


class WorkflowRunner:
    """Runs a workflow to its outcome."""

    def __init__(
        self, invoker: AgentInvoker, records: RecordStore, clock: Clock | None = None
    ) -> None:
        self._invoker = invoker
        self._records = records
        self._clock = clock or SystemClock()

    async def run(
        self,
        workflow: Workflow[Any, T],
        input: object,
        *,
        run_id: str,
        session: str = "",
        model: ModelRef | None = None,
        workspace: WorkflowWorkspace | None = None,
        budget: WorkflowBudget | None = None,
        cancellation: Cancellation | None = None,
    ) -> WorkflowOutcome[T]:
        """Start the run, or carry it on. It never raises for what the workflow or an agent did.

        Cancelling the caller interrupts the run, and is raised once all of it has stopped.
        """
        check_workflow(workflow)
        if not run_id.strip():
            raise InvalidInputError("The run's id is empty. Give it a name, or leave it out.")
        budget = budget or WorkflowBudget()
        run = Run(
            id=run_id,
            session=SessionId(session),
            budget=budget,
            model=model,
            workspace=workspace,
            steps=Steps(self._invoker, self._records, budget, self._clock),
        )
        return await run.enter(
            workflow.execute,
            typed_input(workflow, input),
            path=derived_id("run", session, run_id, workflow.name),
            parent=None,
            depth=0,
            cancellation=cancellation or Cancellation(),
        )
