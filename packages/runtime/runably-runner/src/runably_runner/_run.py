"""A run as its caller sees it, wherever it is driven."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any, Generic, Self, TypeVar, cast

from msgspec import UNSET
from msgspec.structs import replace

from runably_engine import Replica
from runably_event import (
    Lagged,
    MessageEnded,
    MessageStarted,
    MessageUpdated,
    RunEnded,
    RunStarted,
    SessionEvent,
    TextWithdrawn,
)
from runably_log import Component, get_logger
from runably_loop import OutputFormat
from runably_models import (
    ConversationId,
    FinishReason,
    Role,
    RunablyError,
    RunId,
    RunIncompleteError,
    RunResult,
    StorageError,
    TextDelta,
)
from runably_plumbing import run_to_end
from runably_runner._events import EventStream
from runably_runner._outputs import GrowingOutput, typed, with_output
from runably_runner._planner import Plan
from runably_runner._services import Services
from runably_runner._stop import interrupt
from runably_runner._watch import Follower

T = TypeVar("T")

_log = get_logger(Component.SESSION)
_READ_AGAIN = 1.0
_CONTINUED = (FinishReason.LENGTH, FinishReason.PAUSE)
_OF_TEXT = frozenset({MessageUpdated, MessageEnded, TextWithdrawn})
_OF_OUTPUT = frozenset({MessageUpdated, MessageStarted})
_WITHDRAWN = "\n\n[The unfinished text above is withdrawn.]\n\n"


class Run(Generic[T]):
    """A request that is in the store. Cancelling a wait for it stops nothing."""

    def __init__(
        self,
        services: Services | None,
        run: RunId,
        conversation: ConversationId,
        result: Callable[[], Awaitable[RunResult[T]]],
        events: AsyncIterator[SessionEvent],
        output: OutputFormat[T] | None = None,
    ) -> None:
        self.id = run
        self.conversation = conversation
        """The root, if a subagent was named."""
        self.due = services is not None
        """False if the store had the result already, so that nothing runs."""
        self._services = services
        self._result = result
        self._ended: RunResult[T] | None = None
        self._output = output
        self._events = events

    async def result(self) -> RunResult[T]:
        """Wait for the run's exit."""
        self._ended = self._ended or await self._result()
        return self._ended

    async def interrupt(self) -> bool:
        """End this run, and never a later one, with `INTERRUPTED`. False if it has ended."""
        return bool(self._services and await interrupt(self._services, self.conversation, self.id))

    def events(self) -> AsyncIterator[SessionEvent]:
        """The run's events from its start to its end, for one reader."""
        return self._events_of(None)

    def _events_of(self, kinds: frozenset[type] | None) -> AsyncIterator[SessionEvent]:
        """Others may come too."""
        if isinstance(self._events, EventStream):
            self._events.wanted = kinds
        return self._events

    async def text(self) -> AsyncIterator[str]:
        """The visible text, piece by piece, with a blank line between two replies.

        That of subagents is left out. It ends quietly at an answer or a pause. At any other exit
        it raises `RunIncompleteError`, so that part of an answer cannot pass for all of it.
        Pieces cannot be taken back, so a line in brackets follows any that were withdrawn.
        """
        shown, gap = False, ""
        async for event in self._events_of(_OF_TEXT):
            if event.conversation != self.conversation:
                continue
            if type(event) is MessageUpdated and type(event.delta) is TextDelta:
                yield gap + event.delta.text
                shown, gap = True, ""
            elif type(event) is MessageEnded and shown and not event.message.synthetic:
                message = event.message
                silent = message.role is Role.ASSISTANT and not message.text
                if message.calls or not (silent or message.finish in _CONTINUED):
                    gap = gap or "\n\n"
            elif type(event) is TextWithdrawn and shown and event.text.strip():
                gap = _WITHDRAWN
            elif type(event) is Lagged:
                raise RunIncompleteError(
                    "The reader fell so far behind that text was lost. Read it from the result."
                )
        result = await self.result()
        if not result.waits and (answer := result.text) and not shown:
            yield answer  # It was given before this caller came.

    async def partial(self) -> AsyncIterator[T]:
        """The output as it grows. Each value is of the type, and the last is `result.output`.

        Only the last has passed the `check`. It ends quietly at a pause, and raises as `text` does.
        """
        growing, last = GrowingOutput(self._output), cast("Any", UNSET)
        async for event in self._events_of(_OF_OUTPUT):
            if type(event) is Lagged:  # Pieces are lost, so only the last value can be trusted.
                break
            if event.conversation != self.conversation:
                continue
            if type(event) is MessageStarted:
                growing = GrowingOutput(self._output)
            elif type(event) is MessageUpdated and type(event.delta) is TextDelta:
                value = growing.add(event.delta.text)
                if value is not UNSET and value != last:
                    yield (last := value)
        result = await self.result()
        if not result.waits and result.output != last:
            yield result.output


class RunStream(Generic[T]):
    """A run for the length of an `async with`. Leaving early interrupts it, and waits for it."""

    def __init__(self, start: Callable[[], Awaitable[Run[T]]]) -> None:
        self._start = start
        self._run: Run[T] | None = None

    async def __aenter__(self) -> Self:
        async def start() -> None:
            self._run = await self._start()

        try:
            await run_to_end(start())
        except asyncio.CancelledError:
            if self._run:
                await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        async def stop() -> None:
            with suppress(RunablyError):  # The result says what became of it.
                await self.run.interrupt()
            await self.run.result()

        if not self._ended:
            await run_to_end(stop())

    @property
    def run(self) -> Run[T]:
        if not self._run:
            raise RunIncompleteError("The run has not started. Write `async with ... as stream:`.")
        return self._run

    @property
    def result(self) -> RunResult[T]:
        """The run's result, once its events have been read to the end or the block is left."""
        if not (result := self._ended):
            raise RunIncompleteError("The run has not ended. Read `result` after the block.")
        return result

    @property
    def _ended(self) -> RunResult[T] | None:
        return self.run._ended  # pyright: ignore[reportPrivateUsage]

    def __aiter__(self) -> AsyncIterator[SessionEvent]:
        return _to_the_result(self.run)

    def text(self) -> AsyncIterator[str]:
        """As `Run.text`."""
        return self.run.text()

    def partial(self) -> AsyncIterator[T]:
        """As `Run.partial`."""
        return self.run.partial()


async def _to_the_result(run: Run[Any]) -> AsyncIterator[SessionEvent]:
    async for event in run.events():
        yield event
    await run.result()


def reported(result: RunResult[Any]) -> Run[Any]:
    """A run that had ended before it was asked for."""

    async def ready() -> RunResult[Any]:
        return result

    async def events() -> AsyncIterator[SessionEvent]:
        yield RunEnded(result.conversation, result.id, result)

    return Run(None, result.id, result.conversation, ready, events())


def followed(services: Services, replica: Replica, position: int, plan: Plan) -> Run[Any]:
    """The run that a replica awaits, which others drive."""
    conversation, run, output = replica.conversation, replica.awaited, plan.output
    assert run

    async def result() -> RunResult[Any]:
        while not replica.result:
            try:
                await services.store.wait_for_entries(conversation, replica.length)
                await replica.catch_up()
            except StorageError:  # The run goes on through an outage, so its caller does too.
                _log.warning("A run's result could not be read this time", exc_info=True)
                await asyncio.sleep(_READ_AGAIN)
        return typed(replica.result, plan)

    events = run_events(services, conversation, run, position, output)
    return Run(services, run, conversation, result, events, output)


async def run_events(
    services: Services,
    conversation: ConversationId,
    run: RunId,
    position: int,
    output: OutputFormat[Any] | None,
) -> AsyncIterator[SessionEvent]:
    """As a watcher has them, from a position in the journal on."""
    with Follower(services, conversation) as follower:
        await follower.load(position)
        async with aclosing(follower.events()) as events:
            async for event in events:
                if isinstance(event, RunStarted) and event.run != run:  # After a crash.
                    return
                if isinstance(event, RunEnded) and event.run == run:
                    yield replace(event, result=with_output(event.result, output))
                    return
                yield event
