"""Links a run to the paused one before it, through a record that any process can read.

No run waits for any of this, and a store that fails costs only the link.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from opentelemetry import trace
from opentelemetry.trace import Span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from runably_log import Component, get_logger
from runably_models import ConversationId, StaleRecordError
from runably_storage import RecordStore

_log = get_logger(Component.STORAGE)

_NAMESPACE = "otel.pauses"
_W3C = TraceContextTextMapPropagator()


class Pauses:
    def __init__(self, store: RecordStore) -> None:
        self._store = store
        self._latest: dict[ConversationId, asyncio.Task[None]] = {}
        """A conversation's jobs run in order: each waits for the one before."""

    def link(self, conversation: ConversationId, span: Span) -> None:
        self._queue(conversation, partial(self._link, conversation, span))

    def remember(self, conversation: ConversationId, span: Span) -> None:
        headers: dict[str, str] = {}
        _W3C.inject(headers, trace.set_span_in_context(span))
        if traceparent := headers.get("traceparent"):
            self._queue(conversation, partial(self._remember, conversation, traceparent))

    def once_linked(self, conversation: ConversationId, then: Callable[[], None]) -> None:
        if job := self._latest.get(conversation):
            job.add_done_callback(lambda _: then())
        else:
            then()

    async def flush(self) -> None:
        if self._latest:
            await asyncio.wait(self._latest.values())

    async def forget(self, conversation: ConversationId) -> None:
        """A link uses the record up, and comes after any write that is under way."""
        self.link(conversation, trace.INVALID_SPAN)
        await asyncio.wait([self._latest[conversation]])

    async def _link(self, conversation: ConversationId, span: Span) -> None:
        if record := await self._store.get_record(_NAMESPACE, conversation):
            paused = trace.get_current_span(_W3C.extract({"traceparent": record.value.decode()}))
            span.add_link(paused.get_span_context(), {"runably.link": "paused_run"})
            await self._store.delete_record(_NAMESPACE, conversation, expected=record.version)

    async def _remember(self, conversation: ConversationId, traceparent: str) -> None:
        await self._store.put_record(_NAMESPACE, conversation, traceparent.encode(), expected=0)

    def _queue(self, conversation: ConversationId, job: Callable[[], Awaitable[None]]) -> None:
        def release(task: asyncio.Task[None]) -> None:
            if self._latest.get(conversation) is task:
                del self._latest[conversation]

        task = asyncio.create_task(_after(self._latest.get(conversation), job))
        task.add_done_callback(release)
        self._latest[conversation] = task


async def _after(earlier: asyncio.Task[None] | None, job: Callable[[], Awaitable[None]]) -> None:
    if earlier:
        await earlier
    try:
        with suppress(StaleRecordError):  # Another process drives another branch of the same tree.
            await job()
    except Exception:
        _log.warning("Traces cannot be linked across a pause", exc_info=True)
