"""Runs that belong to the runtime, and so outlive whoever started them."""

import asyncio
from collections.abc import Coroutine
from typing import Any, Generic, TypeVar

from runably_log import Component, get_logger
from runably_loop import RunControl
from runably_models import ConversationId, RunResult

T = TypeVar("T")

_log = get_logger(Component.SESSION)


class StartedRun(Generic[T]):
    def __init__(self, conversation: ConversationId, task: asyncio.Task[RunResult[T]]) -> None:
        self.conversation = conversation
        self._task = task

    async def result(self) -> RunResult[T]:
        """Wait for the run. Cancelling this wait leaves the run alone."""
        return await asyncio.shield(self._task)


class StartedRuns:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    async def start(
        self,
        conversation: ConversationId,
        control: RunControl,
        run: Coroutine[Any, Any, RunResult[T]],
    ) -> StartedRun[T]:
        """Returns once the prompt is stored. Whatever keeps it from that is raised."""
        task = asyncio.create_task(run)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        task.add_done_callback(control.started.set)
        await control.started.wait()
        if task.done():
            task.result()
        if control.flush:
            await control.flush()
        return StartedRun(conversation, task)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()):
            _log.info("A started run was refused", exc_info=error)
