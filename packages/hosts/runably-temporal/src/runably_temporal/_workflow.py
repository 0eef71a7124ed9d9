"""The Temporal workflow of one conversation. It decides what is driven when, and knows only ids.

It lives while there is work or a timer, and ends at a pause that only a person can end. It keeps
nothing that the store could not tell it again, so it can always start afresh from the root, which
is how its history stays bounded.
"""

import asyncio
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

WORKFLOW, WAKE, DRIVE = "runably.conversation", "wake", "runably.drive"

_RETRIES = RetryPolicy(timedelta(seconds=0.25), maximum_interval=timedelta(seconds=5))
_AS_LONG_AS_IT_BEATS = timedelta(days=365)


@dataclass(frozen=True)
class Plan:
    root: str
    heartbeat_timeout: float
    max_events: int = 2000
    """Past this length of history, the drives under way are the execution's last."""


@dataclass(frozen=True)
class Drive:
    conversation: str
    root: str


@dataclass(frozen=True)
class Driven:
    children: list[str]
    concurrency: int
    due_in: float | None = None


# The sandbox would import the package again for every execution. A test replays histories instead.
@workflow.defn(name=WORKFLOW, sandboxed=False)
class ConversationWorkflow:
    @workflow.init
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._wakes = 0
        self._slots: asyncio.Semaphore | None = None
        self._cut_short = False

    @workflow.signal(name=WAKE)
    def wake(self) -> None:
        """The store has a new request, which a drive that is under way may have missed."""
        self._wakes += 1

    @workflow.run
    async def run(self, plan: Plan) -> None:
        await self._see_through(plan.root)
        if self._cut_short:
            workflow.continue_as_new(plan)

    async def _see_through(self, conversation: str) -> None:
        """A parent waits for its children here, where it holds no worker's slot."""
        branches: dict[str, asyncio.Task[None]] = {}

        def at_work() -> bool:
            return not all(branch.done() for branch in branches.values())

        while True:
            wakes = self._wakes
            driven = await self._drive(conversation)
            for child in driven.children:
                if child not in branches or branches[child].done():
                    branches[child] = asyncio.create_task(self._see_through(child))
            if at_work():
                await workflow.wait_condition(lambda w=wakes: self._wakes != w or not at_work())
            elif driven.due_in is not None:
                with suppress(TimeoutError):
                    await workflow.wait_condition(
                        lambda w=wakes: self._wakes != w, timeout=driven.due_in
                    )
            elif self._wakes == wakes:
                return

    async def _drive(self, conversation: str) -> Driven:
        plan = self._plan
        async with self._slots if self._slots and conversation != plan.root else nullcontext():
            if workflow.info().get_current_history_length() > plan.max_events:
                self._cut_short = True
                return Driven([], 1)
            driven: Driven = await workflow.execute_activity(
                DRIVE,
                Drive(conversation, plan.root),
                result_type=Driven,
                start_to_close_timeout=_AS_LONG_AS_IT_BEATS,
                heartbeat_timeout=timedelta(seconds=plan.heartbeat_timeout),
                retry_policy=_RETRIES,
            )
        if driven.children and not self._slots:
            self._slots = asyncio.Semaphore(driven.concurrency)
        return driven
