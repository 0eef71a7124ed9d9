"""One run, as its events."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, Generic, Self, TypeVar

from runably_event import Lagged, MessageUpdated, SessionEvent
from runably_loop import RunControl, run_to_end
from runably_models import ConversationId, RunIncompleteError, RunResult, TextDelta
from runably_runner._events import Broadcaster, EventStream

T = TypeVar("T")


class RunStream(Generic[T]):
    """`async with` starts the run. Leaving the block early interrupts it, and waits for it."""

    def __init__(
        self,
        source: Broadcaster,
        conversation: ConversationId,
        run: Callable[[RunControl], Coroutine[Any, Any, RunResult[T]]],
    ) -> None:
        self._source = source
        self._conversation = conversation
        self._run = run
        self._control = RunControl()
        self._started: tuple[EventStream, asyncio.Task[RunResult[T]]] | None = None

    async def __aenter__(self) -> Self:
        events = EventStream(self._source, self._conversation)
        task = asyncio.create_task(self._run(self._control))
        task.add_done_callback(lambda _: events.close())
        task.add_done_callback(self._control.started.set)
        self._started = events, task
        try:
            await self._control.started.wait()
            if task.done():
                task.result()  # A run that could not start says why.
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        if not (task := self._running()[1]).done():
            self._control.run.cancel()
            await run_to_end(asyncio.wait([task]))

    def __aiter__(self) -> AsyncIterator[SessionEvent]:
        return self._running()[0]

    async def text(self) -> AsyncIterator[str]:
        """The visible text alone, piece by piece, without that of subagents."""
        async for event in self:
            if type(event) is MessageUpdated:
                if type(event.delta) is TextDelta and event.conversation == self._conversation:
                    yield event.delta.text
            elif type(event) is Lagged and event.conversation == self._conversation:
                raise RunIncompleteError(
                    "The reader fell so far behind that text was lost. Read it from the result."
                )

    @property
    def result(self) -> RunResult[T]:
        _events, task = self._running()
        if not task.done():
            raise RunIncompleteError("The run has not ended. Read `result` after the block.")
        return task.result()

    def _running(self) -> tuple[EventStream, asyncio.Task[RunResult[T]]]:
        if not self._started:
            raise RunIncompleteError("The run has not started. Write `async with ... as stream:`.")
        return self._started
