"""Gives each event to the request that drives its run."""

from collections import Counter
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar

from runably_sdk import ConversationId, Lagged, RunEnded, RunId, RunStarted, SessionEvent
from runably_server._callbacks import EVENT, EventParams
from runably_server._client import Client
from runably_server._params import RequestId

MAX_EVENT_BACKLOG = 128 * 1024 * 1024

current_request: ContextVar[RequestId] = ContextVar("runably_server_request")


class _Feed:
    """One request's events. A client that is too far behind loses some, and is told so."""

    def __init__(self, client: Client, request: RequestId, *, quiet: bool, one_run: bool) -> None:
        self.request = request
        self.ended = False
        """Whether the run that the request is for has ended, so that only its response is left."""
        self.conversations: set[ConversationId] = set()
        self._client = client
        self._quiet = quiet
        self._one_run = one_run
        self._own_run: RunId | None = None
        self._missed: Counter[ConversationId] = Counter()

    def push(self, event: SessionEvent) -> None:
        if isinstance(event, RunStarted) and self._one_run and not event.parent:
            self._own_run = self._own_run or event.run
        elif isinstance(event, RunEnded) and event.run == self._own_run:
            self.ended = True
        if self._quiet:
            return
        if self._client.outbox.backlog > MAX_EVENT_BACKLOG:
            self._missed[event.conversation] += 1
        else:
            self.report_missed()
            self._client.notify(EVENT, EventParams(self.request, event))

    def report_missed(self) -> None:
        while self._missed:
            self._client.notify(EVENT, EventParams(self.request, Lagged(*self._missed.popitem())))


class EventRouter:
    """A run belongs to the request in whose task it starts, whether a subagent's or a step's.

    After that its conversation decides, since a task that many runs share may emit for any of them.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._by_request: dict[RequestId | None, _Feed] = {}
        self._by_conversation: dict[ConversationId, _Feed] = {}

    @contextmanager
    def driving(self, *, quiet: bool, one_run: bool = True) -> Generator[None]:
        """The block's runs are the current request's."""
        request = current_request.get()
        self._by_request[request] = feed = _Feed(
            self._client, request, quiet=quiet, one_run=one_run
        )
        try:
            yield
        finally:
            del self._by_request[request]
            for conversation in feed.conversations:
                if self._by_conversation.get(conversation) is feed:
                    del self._by_conversation[conversation]
            feed.report_missed()

    def has_ended(self, request: RequestId) -> bool:
        return request in self._by_request and self._by_request[request].ended

    def route(self, event: SessionEvent) -> None:
        conversation, current = event.conversation, self._by_request.get(current_request.get(None))
        if current and isinstance(event, RunStarted):
            self._by_conversation[conversation] = current
            current.conversations.add(conversation)
        if feed := self._by_conversation.get(conversation, current):
            feed.push(event)
