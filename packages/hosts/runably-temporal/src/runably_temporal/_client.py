"""The SDK's calls, with the driving left to workers."""

from collections.abc import Callable
from datetime import timedelta

from temporalio.client import Client

from runably_sdk import InvalidInputError, RemoteRuns, RunablyError, RunablySDK, Session
from runably_temporal._workflow import WAKE, WORKFLOW, Plan

TASK_QUEUE = "runably"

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


class Fleet(RemoteRuns):
    """Each request goes into the store first. Temporal is then told the conversation's id.

    Args:
        sdk: Built as the workers' is, on the same store. It needs no provider's key.
        task_queue: Or a function that names one for each session, to pin it to some workers.
        heartbeat_timeout: Seconds of silence after which a worker's runs go to others.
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
        super().__init__(sdk, self._signal)
        self._temporal = temporal
        self._task_queue = task_queue
        self._heartbeat_timeout = heartbeat_timeout

    async def _signal(self, conversation: str, session: Session) -> None:
        """One atomic call signals the workflow or, if it has just ended, starts another."""
        try:
            queue = self._task_queue(session) if callable(self._task_queue) else self._task_queue
            await self._temporal.start_workflow(
                WORKFLOW,
                Plan(conversation, self._heartbeat_timeout),
                id=f"runably/{conversation}",
                task_queue=queue,
                start_signal=WAKE,
                rpc_timeout=_TO_ANSWER,
            )
        except Exception as error:  # Whatever it was, the request is stored.
            raise NotScheduledError(conversation) from error
