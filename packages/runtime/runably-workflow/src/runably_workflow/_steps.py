"""Performs a run's steps, a few at a time, and remembers the answers.

Only answers are recorded. Where an unfinished step stands is for the invoker to know, so there is
no second account of it for a crash or a race to leave wrong.
"""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from runably_models import (
    Clock,
    ConfigurationError,
    ExitReason,
    InvalidInputError,
    SessionId,
    Usage,
)
from runably_storage import Record, RecordStore, forget_record, key_prefix, update_record
from runably_tool import Cancellation, CancelReason
from runably_workflow._budget import WorkflowBudget
from runably_workflow._invoker import AgentInvocation, AgentInvoker
from runably_workflow._outcomes import StepCompleted, StepFailed, StepInterrupted, StepOutcome
from runably_workflow._tasks import outlast

T = TypeVar("T")

_NAMESPACE = "workflow-steps"


class _Answer(Struct, frozen=True):
    """This is a storage format. A field that is added needs a default."""

    text: str
    usage: Usage
    cost: float | None


class Steps:
    def __init__(
        self, invoker: AgentInvoker, records: RecordStore, budget: WorkflowBudget, clock: Clock
    ) -> None:
        self._invoker = invoker
        self._records = records
        self._budget = budget
        self._clock = clock
        self._slots = asyncio.Semaphore(budget.concurrency)
        """Held by steps alone, and a step waits for no other, so no nesting can deadlock."""

    async def perform(
        self, invocation: AgentInvocation[T], note: Callable[[StepOutcome[Any], bool], None]
    ) -> StepOutcome[T]:
        """`note` gets the outcome even if the caller is cancelled, and whether it was."""
        if not self._budget.concurrency:
            raise ConfigurationError("No agent can run at concurrency 0. Raise it in the budget.")
        stop = Cancellation()

        async def step() -> StepOutcome[T]:
            outcome = await self._reuse_or_invoke(invocation, stop)
            note(outcome, stop.cancelled)
            return outcome

        async with self._slots:
            task = asyncio.create_task(step())
            await outlast([task], stop)
            return task.result()

    async def _reuse_or_invoke(
        self, invocation: AgentInvocation[T], stop: Cancellation
    ) -> StepOutcome[T]:
        key = f"{key_prefix(invocation.session)}{invocation.run_id}/{invocation.conversation}"
        if record := await self._records.get_record(_NAMESPACE, key):
            with suppress(InvalidInputError):  # A validator has changed, which no schema shows.
                return self._recall(invocation, record)
        outcome = await self._invoke(invocation, stop)
        if isinstance(outcome, StepCompleted):
            value = msgspec.json.encode(_Answer(outcome.text, outcome.usage, outcome.cost))
            await update_record(self._records, _NAMESPACE, key, lambda _: value)
        return outcome

    def _recall(self, invocation: AgentInvocation[T], record: Record) -> StepCompleted[T]:
        answer = msgspec.json.decode(record.value, type=_Answer)
        return StepCompleted(
            answer.text,
            self._invoker.parse(answer.text, invocation.output),
            usage=answer.usage,
            cost=answer.cost,
            session=invocation.session,
            conversation=invocation.conversation,
        )

    async def _invoke(self, invocation: AgentInvocation[T], stop: Cancellation) -> StepOutcome[T]:
        with ExitStack() as cleanup:
            if limit := self._budget.timeout:
                timer = self._clock.call_later(limit, lambda: stop.cancel(CancelReason.TIMEOUT))
                cleanup.callback(timer.cancel)
            outcome = await self._invoker.invoke(invocation, stop)
        if isinstance(outcome, StepInterrupted) and stop.reason is CancelReason.TIMEOUT:
            message = f"The agent took more than {limit:g} s."
            return StepFailed(message, ExitReason.TIMEOUT, **msgspec.structs.asdict(outcome))
        return outcome


async def forget_steps(records: RecordStore, session: SessionId) -> None:
    """Drop the answers of every run in a session."""
    for record in await records.list_records(_NAMESPACE, key_prefix(session)):
        await forget_record(records, _NAMESPACE, record.key)
