"""Hands a run's events to whoever is watching. Watching cannot influence."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Container, Generator, Iterable
from contextlib import contextmanager, suppress
from inspect import iscoroutinefunction
from itertools import groupby
from typing import Self

from msgspec.structs import replace

from runably_engine import Replica
from runably_event import (
    Lagged,
    MessageStarted,
    MessageUpdated,
    RunEnded,
    SessionEvent,
    ToolProgress,
    ToolUpdated,
    WaitOpened,
)
from runably_log import Component, get_logger
from runably_models import ConversationId, InvalidInputError, Role, ToolCallChunk

_log = get_logger(Component.SESSION)

Listener = Callable[[SessionEvent], object]
"""A function that is called with each event."""
DEFAULT_BUFFER = 4096


class Stretch:
    """The part of a journal that a driver in this process writes, and emits the events of."""

    def __init__(self, replica: Replica, start: int) -> None:
        self.replica = replica
        self.start = start
        self.end: int | None = None
        self.ends_run = True
        """False for one step of a run that goes on elsewhere."""
        self.turn: list[SessionEvent] = []
        """What has been emitted since the latest reply, or the stretch itself, began."""
        self.turn_start = start


class Broadcaster:
    def __init__(self) -> None:
        self._listeners: dict[ConversationId | None, dict[object, Listener]] = {}
        self._parents: dict[ConversationId, list[ConversationId]] = {}
        self.stretches: dict[ConversationId, Stretch] = {}

    def emit(self, event: SessionEvent) -> None:
        conversation = event.conversation
        if stretch := self.stretches.get(conversation):
            if type(event) is MessageStarted and event.role is Role.ASSISTANT:
                stretch.turn[:], stretch.turn_start = [event], stretch.replica.length - 1
            elif type(event) is RunEnded and stretch.end is not None:
                del self.stretches[conversation]
            # Progress has no bound, and is stale by the time that a late watcher asks for it.
            elif not (type(event) is ToolUpdated and type(event.update) is ToolProgress):
                stretch.turn.append(event)
        heard = self._listeners
        # A copy, since a listener may come or go meanwhile.
        listeners = [*heard[conversation].values()] if conversation in heard else []
        while conversation in self._parents:
            conversation = self._parents[conversation][0]
            listeners += heard.get(conversation, {}).values()
        if None in heard:
            listeners += heard[None].values()
        for listener in listeners:
            try:
                listener(event)
            except (Exception, asyncio.CancelledError, SystemExit):
                _log.exception("The subscriber %r raised", listener)

    def begin(self, replica: Replica, position: int) -> Stretch:
        """Call it just before `RunStarted`, and set the stretch's `end` just before `RunEnded`."""
        stretch = self.stretches[replica.conversation] = Stretch(replica, position)
        return stretch

    @contextmanager
    def link(self, child: ConversationId, parent: ConversationId) -> Generator[None]:
        """Within the block, whoever hears the parent hears the child too."""
        links = self._parents.setdefault(child, [])
        links.append(parent)
        try:
            yield
        finally:
            links.pop()
            if not links:
                del self._parents[child]

    def subscribe(
        self, listener: Listener, conversation: ConversationId | None
    ) -> Callable[[], None]:
        if iscoroutinefunction(listener):
            raise InvalidInputError(
                "A subscriber is a plain function that returns at once. "
                "To await between events, iterate over `events()`."
            )
        key, listeners = object(), self._listeners.setdefault(conversation, {})
        listeners[key] = listener

        def unsubscribe() -> None:
            if listeners.pop(key, None) is not None and not listeners:
                del self._listeners[conversation]

        return unsubscribe


class EventStream:
    """Events from the moment it is made until it is closed, for `async for`.

    A reader that falls `limit` events behind gets runs of deltas merged. If that is not enough it
    loses the oldest events, and gets a `Lagged` for each conversation that they belonged to.
    """

    def __init__(
        self,
        source: Broadcaster,
        conversation: ConversationId | None,
        limit: int = DEFAULT_BUFFER,
        *,
        children: bool = True,
    ) -> None:
        self._only = None if children else conversation
        self._limit = limit
        self._buffer: deque[SessionEvent] = deque()
        self._missed: dict[ConversationId, int] = {}
        self._waiters: list[asyncio.Future[None]] = []
        self.wanted: Container[type] | None = None
        """The only kinds that the reader looks at, so that it need not be woken for others."""
        self._closed = False
        self._reader: tuple[int, asyncio.AbstractEventLoop] | None = None
        self._unsubscribe = source.subscribe(self._push, conversation)

    def preload(self, events: Iterable[SessionEvent]) -> None:
        """Put earlier events first. Call it before any other has come."""
        self._buffer.extend(events)
        self._limit += len(self._buffer)

    def close(self) -> None:
        """Take no more events. Those that have come can still be read."""
        self._unsubscribe()
        self._closed = True
        self._wake()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionEvent:
        self._reader = self._reader or (threading.get_ident(), asyncio.get_running_loop())
        while not self._buffer:
            if self._closed:
                raise StopAsyncIteration
            self._waiters.append(waiter := asyncio.get_running_loop().create_future())
            try:
                await waiter
            finally:
                self._waiters.remove(waiter)
        return Lagged(*self._missed.popitem()) if self._missed else self._buffer.popleft()

    def _wake(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)

    def _push(self, event: SessionEvent) -> None:
        if self.wanted and type(event) not in self.wanted and self._waiters and not self._buffer:
            return
        if self._only and event.conversation != self._only and not isinstance(event, WaitOpened):
            return
        if self._reader and self._reader[0] != threading.get_ident():  # From a `_sync` call.
            with suppress(RuntimeError):  # The reader's loop has closed.
                self._reader[1].call_soon_threadsafe(self._push, event)
            return
        if not self._buffer:
            self._wake()
        elif len(self._buffer) >= self._limit:
            self._make_room()
        self._buffer.append(event)

    def _make_room(self) -> None:
        self._buffer = deque(_merge(run) for _, run in groupby(self._buffer, _delta_stream))
        while len(self._buffer) > self._limit // 2:  # Half, so that this is rarely needed.
            conversation = self._buffer.popleft().conversation
            self._missed[conversation] = self._missed.get(conversation, 0) + 1


def _delta_stream(event: SessionEvent) -> object:
    """Equal for events that are pieces of the same text."""
    match event:
        case MessageUpdated(message=message, delta=delta):
            return message, type(delta)
        case ToolUpdated(part=part, update=ToolCallChunk()):
            return part
        case _:
            return object()


def _merge(run: Iterable[SessionEvent]) -> SessionEvent:
    events = list(run)
    text = "".join(map(_delta_text, events))
    match first := events[0]:
        case MessageUpdated(delta=delta):
            return replace(first, delta=replace(delta, text=text))
        case ToolUpdated(update=ToolCallChunk() as chunk):
            return replace(first, update=replace(chunk, text=text))
        case _:
            return first


def _delta_text(event: SessionEvent) -> str:
    match event:
        case MessageUpdated(delta=piece) | ToolUpdated(update=ToolCallChunk() as piece):
            return piece.text
        case _:
            return ""
