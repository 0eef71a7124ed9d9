"""The SDK's calls, with the driving left to workers."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from datetime import timedelta
from functools import partial
from typing import Any, Generic, TypeVar

from temporalio.client import Client

from runably_sdk import (
    AgentDefinition,
    AgentInvocation,
    Answer,
    Component,
    InvalidInputError,
    LoopConfig,
    ModelRef,
    PermissionMode,
    Prompt,
    RunablyError,
    RunablySDK,
    RunResult,
    Session,
    StorageError,
    SubmittedRun,
    Workflow,
    WorkflowBudget,
    WorkflowOutcome,
    get_logger,
)
from runably_temporal._workflow import WAKE, WORKFLOW, Plan

T = TypeVar("T")

TASK_QUEUE = "runably"

_log = get_logger(Component.SESSION)
_READ_AGAIN = 1.0
_TO_ANSWER = timedelta(seconds=30)


class NotScheduledError(RunablyError):
    """The request is stored, but Temporal may not have heard of it."""

    def __init__(self, conversation: str) -> None:
        super().__init__(conversation)
        self.conversation = conversation

    def __str__(self) -> str:
        return (
            f"The request to {self.conversation!r} is stored, but Temporal could not be asked for "
            "a worker. Once it can, `resume` the conversation with no answers."
        )


class FleetRun(Generic[T]):
    def __init__(self, submitted: SubmittedRun[T]) -> None:
        self.conversation = submitted.conversation
        self._submitted = submitted

    async def result(self) -> RunResult[T]:
        """Wait for the run, through any outage of the store. Cancelling leaves the run alone."""
        while True:
            try:
                return await self._submitted.result()
            except StorageError:
                _log.warning("A run's result could not be read this time", exc_info=True)
                await asyncio.sleep(_READ_AGAIN)


class Fleet:
    """Each request goes into the store first. Temporal is then told the conversation's id.

    Args:
        sdk: Built as the workers' is, on the same store. It needs no provider's key.
        task_queue: Or a function that names one for each session, to pin it to some workers.
        heartbeat_timeout: Seconds of silence after which a worker's drives go to others.
    """

    def __init__(
        self,
        temporal: Client,
        sdk: RunablySDK,
        *,
        task_queue: str | Callable[[Session], str] = TASK_QUEUE,
        heartbeat_timeout: float = 30.0,
    ) -> None:
        if not heartbeat_timeout >= 1:
            raise InvalidInputError(
                f"heartbeat_timeout must be 1 or more, not {heartbeat_timeout}."
            )
        self._temporal = temporal
        self._sdk = sdk
        self._task_queue = task_queue
        self._heartbeat_timeout = heartbeat_timeout

    async def send(
        self,
        session: Session | str,
        prompt: Prompt,
        *,
        conversation: str | None = None,
        agent: str | AgentDefinition | None = None,
        model: str | ModelRef | None = None,
        output: type[T] = str,
        config: LoopConfig | None = None,
        mode: PermissionMode | None = None,
        key: str | None = None,
    ) -> RunResult[T]:
        """Run the agent on a prompt. The run goes on if this is cancelled, or the process ends."""
        run = await self.start(
            session,
            prompt,
            conversation=conversation,
            agent=agent,
            model=model,
            output=output,
            config=config,
            mode=mode,
            key=key,
        )
        return await run.result()

    async def start(
        self,
        session: Session | str,
        prompt: Prompt,
        *,
        conversation: str | None = None,
        agent: str | AgentDefinition | None = None,
        model: str | ModelRef | None = None,
        output: type[T] = str,
        config: LoopConfig | None = None,
        mode: PermissionMode | None = None,
        key: str | None = None,
    ) -> FleetRun[T]:
        """`send`, but it returns once the prompt is stored and Temporal has been told."""
        storing = self._sdk.relay.send(
            session,
            prompt,
            conversation=conversation,
            agent=agent,
            model=model,
            output=output,
            config=config,
            mode=mode,
            key=key,
        )
        return await self._schedule(storing)

    async def resume(
        self,
        conversation: str,
        answers: Iterable[Answer] = (),
        *,
        model: str | ModelRef | None = None,
        output: type[T] = str,
        config: LoopConfig | None = None,
        mode: PermissionMode | None = None,
    ) -> RunResult[T]:
        """Answer some or all waits. With no answers, carry on, or join the run that is going."""
        storing = self._sdk.relay.resume(
            conversation, answers, model=model, output=output, config=config, mode=mode
        )
        return await (await self._schedule(storing)).result()

    async def interrupt(self, conversation: str) -> bool:
        """End the run, even if no worker has it yet, and wait for that. False if there is none."""
        return await self._sdk.relay.interrupt(conversation)

    async def run_workflow(
        self,
        session: Session | str,
        workflow: str | Workflow[Any, T],
        input: object,
        *,
        run_id: str | None = None,
        model: str | ModelRef | None = None,
        config: LoopConfig | None = None,
        budget: WorkflowBudget | None = None,
    ) -> WorkflowOutcome[T]:
        """The workflow's own code runs here, and each of its steps on a worker."""
        return await self._sdk.run_workflow(
            session,
            workflow,
            input,
            run_id=run_id,
            model=model,
            budget=budget,
            send_step=partial(self._send_step, config),
        )

    async def _send_step(
        self, config: LoopConfig | None, step: AgentInvocation[T], prompt: Prompt, key: str
    ) -> RunResult[T]:
        try:
            return await self.send(
                step.session,
                prompt,
                conversation=step.conversation,
                agent=step.agent,
                model=step.model,
                output=step.output,
                config=config,
                key=key,
            )
        except asyncio.CancelledError:
            await self.interrupt(step.conversation)
            raise

    async def _schedule(self, storing: Awaitable[SubmittedRun[T]]) -> FleetRun[T]:
        """A cancel is put off, or it could leave a stored request that no worker is told of."""

        async def both_steps() -> FleetRun[T]:
            submitted = await storing
            if submitted.due:
                try:
                    await self._wake(submitted.conversation)
                except Exception as error:  # Whatever it was, the request is stored.
                    raise NotScheduledError(submitted.conversation) from error
            return FleetRun(submitted)

        task = asyncio.create_task(both_steps())
        try:
            return await asyncio.shield(task)
        finally:
            await asyncio.gather(task, return_exceptions=True)

    async def _wake(self, conversation: str) -> None:
        """One atomic call signals the workflow or, if it has just ended, starts another."""
        queue = self._task_queue
        if callable(queue):
            stored = await self._sdk.get_conversation(conversation)
            queue = queue(await self._sdk.get_session(stored.session))
        await self._temporal.start_workflow(
            WORKFLOW,
            Plan(conversation, self._heartbeat_timeout),
            id=f"runably/{conversation}",
            task_queue=queue,
            start_signal=WAKE,
            rpc_timeout=_TO_ANSWER,
        )
