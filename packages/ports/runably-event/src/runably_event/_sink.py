"""Where events go."""

from typing import Protocol

from runably_event._events import SessionEvent


class EventSink(Protocol):
    def emit(self, event: SessionEvent) -> None:
        """Take an event, on the event loop, without blocking."""
        ...


class NoEvents:
    def emit(self, event: SessionEvent) -> None:
        pass
