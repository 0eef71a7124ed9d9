"""Hands a run's events to whoever is watching. Watching cannot influence."""

import asyncio
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager
from inspect import iscoroutinefunction
from itertools import groupby
from typing import Self

from msgspec.structs import replace

from runably_event import (
    Lagged,
    MessageStarted,
    MessageUpdated,
    RunEnded,
    RunStarted,
    SessionEvent,
    ToolProgress,
    ToolUpdated,
    WaitOpened,
)
from runably_log import Component, get_logger
from runably_loop import Latch
from runably_models import ConversationId, InvalidInputError, Role, ToolCallChunk

_log = get_logger(Component.SESSION)

Listener = Callable[[SessionEvent], object]
DEFAULT_BUFFER = 4096
_TURN_EDGES = {MessageStarted, RunEnded, RunStarted}


class Broadcaster:
    def __init__(self) -> None:
        self._listeners: dict[ConversationId | None, dict[object, Listener]] = {}
        self._parents: dict[ConversationId, list[ConversationId]] = {}
        self._turns: dict[ConversationId, list[SessionEvent]] = {}

    def emit(self, event: SessionEvent) -> None:
        conversation = event.conversation
        if type(event) in _TURN_EDGES:
            self._note_edge(event)
        elif (turn := self._turns.get(conversation)) and not (
            # Progress has no bound, and is stale by the time that a late watcher asks for it.
            type(event) is ToolUpdated and type(event.update) is ToolProgress
        ):
            turn.append(event)
        listeners: list[Listener] = []  # A copy, since one may come or go meanwhile.
        while True:
            if here := self._listeners.get(conversation):
                listeners += here.values()
            if conversation is None:
                break
            parents = self._parents.get(conversation)
            conversation = parents[0] if parents else None
        for listener in listeners:
            try:
                listener(event)
            except (Exception, asyncio.CancelledError, SystemExit):
                _log.exception("The subscriber %r raised", listener)

    def current_turn(self, conversation: ConversationId) -> Sequence[SessionEvent]:
        """What a run in this process has emitted since its latest reply, or itself, began."""
        return self._turns.get(conversation, ())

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

    def _note_edge(self, event: SessionEvent) -> None:
        match event:
            case RunStarted() | MessageStarted(role=Role.ASSISTANT):
                self._turns[event.conversation] = [event]
            case RunEnded():
                self._turns.pop(event.conversation, None)
            case _:
                self._turns.get(event.conversation, []).append(event)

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
        self._arrived = Latch()
        self._closed = False
        self._unsubscribe = source.subscribe(self._push, conversation)

    def preload(self, events: Iterable[SessionEvent]) -> None:
        """Put earlier events first. Call it before any other has come."""
        self._buffer.extend(events)
        self._limit += len(self._buffer)

    def close(self) -> None:
        """Take no more events. Those that have come can still be read."""
        self._unsubscribe()
        self._closed = True
        self._arrived.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionEvent:
        while not self._buffer:
            if self._closed:
                raise StopAsyncIteration
            if self._arrived.is_set:
                self._arrived = Latch()
            await self._arrived.wait()
        return Lagged(*self._missed.popitem()) if self._missed else self._buffer.popleft()

    def _push(self, event: SessionEvent) -> None:
        if self._only and event.conversation != self._only and not isinstance(event, WaitOpened):
            return
        if not self._buffer:
            self._arrived.set()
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
