"""What a workflow is, and what it can do."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import Struct, field

from runably_functions import json_type
from runably_models import (
    AgentDefinition,
    InvalidInputError,
    ModelRef,
    Segment,
    SessionId,
    TextPart,
    derived_id,
)
from runably_tool import Cancellation, CancelReason
from runably_workflow._budget import WorkflowBudget, check_count
from runably_workflow._fanout import (
    ZERO_CONCURRENCY,
    CollectAll,
    FailFast,
    FanoutPolicy,
    FanoutResult,
    FanoutStatus,
    judge,
)
from runably_workflow._ids import Ids, labels
from runably_workflow._invoker import AgentInvocation
from runably_workflow._outcomes import (
    StepOutcome,
    WorkflowFailed,
    WorkflowInterrupted,
    WorkflowOutcome,
    unwrap,
)
from runably_workflow._scope import Scope
from runably_workflow._steps import Steps
from runably_workflow._tasks import outlast

T = TypeVar("T")
In = TypeVar("In")
In_contra = TypeVar("In_contra", contravariant=True)
Out_co = TypeVar("Out_co", covariant=True)

_COLLECT_ALL = CollectAll()


class Workflow(Protocol[In_contra, Out_co]):
    """Python code that runs agents as its steps."""

    @property
    def name(self) -> str: ...

    async def execute(self, ctx: "WorkflowContext", input: In_contra, /) -> Out_co:
        """Runs from the top each time that the run's id does. Only steps are remembered."""
        ...


class WorkflowWorkspace(Struct, frozen=True):
    """The folder that a workflow works in, and what it may read there."""

    root: Path
    """With every link resolved."""
    may_read: Callable[[Path], bool]
    """Whether a resolved path may go into a prompt with nobody asked. Call it in a thread."""


class Run(Struct, frozen=True, kw_only=True):
    """What all the contexts of one run share."""

    id: str
    session: SessionId
    budget: WorkflowBudget
    model: ModelRef | None
    workspace: WorkflowWorkspace | None
    steps: Steps
    ids: Ids = field(default_factory=Ids)

    async def enter(
        self,
        work: "Callable[[WorkflowContext, In], Awaitable[object]]",
        input: In,
        *,
        path: str,
        parent: Scope | None,
        depth: int,
        cancellation: Cancellation,
    ) -> WorkflowOutcome[Any]:
        """See `work` to its end, in a scope and with a context of its own."""
        scope = Scope(self.id, parent)

        async def body() -> object:
            self.ids.enter(scope, path, named=parent is None)
            return unwrap(await work(WorkflowContext(self, depth, scope.cancellation), input))

        return await scope.conclude(body, cancellation)


class WorkflowContext:
    """What a workflow's code runs its steps with."""

    def __init__(self, run: Run, depth: int, cancellation: Cancellation) -> None:
        self.run_id = run.id
        self.session = run.session
        self.budget = run.budget
        self.workspace = run.workspace
        self.depth = depth
        """How many times `descend` was called on the way here."""
        self.cancellation = cancellation
        """For threads to watch. Tasks are cancelled in the usual way."""
        self._run = run

    async def invoke_agent(
        self,
        prompt: str | Sequence[str | Segment],
        *,
        agent: str | AgentDefinition | None = None,
        model: str | ModelRef | None = None,
        output: type[T] = str,
    ) -> StepOutcome[T]:
        """One step: an agent, in a conversation of its own, unless the run has its answer."""
        run, place = self._run, self._run.ids.here()
        parts = [prompt] if isinstance(prompt, str) else prompt
        segments = tuple(TextPart(part) if isinstance(part, str) else part for part in parts)
        chosen = ModelRef.parse(model) if isinstance(model, str) else model or run.model
        inputs = msgspec.to_builtins([segments, agent, chosen, json_type(output).identity])
        invocation = AgentInvocation(
            session=run.session,
            run_id=run.id,
            conversation=run.ids.step(place, json.dumps(inputs, sort_keys=True)),
            prompt=segments,
            agent=agent,
            model=chosen,
            output=output,
        )
        with place.scope.busy():
            return await run.steps.perform(invocation, place.scope.note)

    async def fanout(
        self,
        inputs: Iterable[In],
        work: "Callable[[WorkflowContext, In], Awaitable[StepOutcome[T] | WorkflowOutcome[T] | T]]",
        *,
        policy: FanoutPolicy = _COLLECT_ALL,
        concurrency: int | None = None,
    ) -> FanoutResult[T]:
        """`work(ctx, input)` for each input, at most `concurrency` at once, or the budget's."""
        if isinstance(inputs, str | bytes):
            raise InvalidInputError("A fan-out takes a list of inputs, not one string.")
        run, place, items = self._run, self._run.ids.here(), list(inputs)
        wanted = run.budget.concurrency if concurrency is None else concurrency
        check_count("concurrency", wanted)
        if not (width := min(wanted, run.budget.concurrency)):
            rejected = (ZERO_CONCURRENCY,) * len(items)
            return FanoutResult(FanoutStatus.REJECTED_ZERO_CONCURRENCY, rejected)
        run.ids.name_task(place, labels(items))
        outcomes: list[WorkflowOutcome[T]] = [WorkflowInterrupted(run_id=run.id)] * len(items)
        unstarted, stop = enumerate(labels(items)), Cancellation()

        async def worker() -> None:
            for position, label in unstarted:
                outcome = outcomes[position] = await run.enter(
                    work,
                    items[position],
                    path=derived_id("input", place.path, label),
                    parent=place.scope,
                    depth=self.depth,
                    cancellation=stop,
                )
                if isinstance(policy, FailFast) and isinstance(outcome, WorkflowFailed):
                    stop.cancel(CancelReason.FAILURE)
                if stop.cancelled:
                    return

        with place.scope.busy():
            workers = [asyncio.create_task(worker()) for _ in range(min(width, len(items)))]
            await outlast(workers, stop)
        return judge(outcomes, policy)

    async def descend(self, workflow: Workflow[In, T], input: In) -> WorkflowOutcome[T]:
        """Run another workflow, or this one again, one level down and within the same budget."""
        run, place = self._run, self._run.ids.here()
        if self.depth >= run.budget.depth:
            message = f"Workflows may nest {run.budget.depth} deep. Raise the budget's `depth`."
            return WorkflowFailed(message, run_id=run.id)
        descent = [workflow.name, *labels([input])]
        run.ids.name_task(place, descent)
        with place.scope.busy():
            return await run.enter(
                workflow.execute,
                input,
                path=derived_id("descent", place.path, *descent),
                parent=place.scope,
                depth=self.depth + 1,
                cancellation=place.scope.cancellation,
            )
