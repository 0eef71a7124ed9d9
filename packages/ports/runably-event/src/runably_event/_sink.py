"""Where events go."""

from typing import Protocol, runtime_checkable

from runably_event._events import SessionEvent
from runably_models import ConversationId


class EventSink(Protocol):
    """`RunStarted` and a reply's start and end come in a task of the run's own, and `ToolRunning`
    in the call's own. So a context variable that a sink sets reaches that work, never the host.
    """

    def emit(self, event: SessionEvent) -> None:
        """Take an event, on the event loop, without blocking."""
        ...


@runtime_checkable
class StatefulSink(EventSink, Protocol):
    """A sink that stores something of its own, behind the runs."""

    async def flush(self) -> None:
        """Finish writing. The SDK calls this as it closes, while its store is still open."""
        ...

    async def forget(self, conversation: ConversationId) -> None:
        """The conversation is being deleted."""
        ...


class NoEvents:
    """An event sink that drops every event."""

    def emit(self, event: SessionEvent) -> None:
        pass
