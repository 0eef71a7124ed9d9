"""Carries the text that a model is still writing to watchers in other processes.

The journal gets a part only when it is whole. Until then its driver keeps the part's end in a
record, a batch at a time, and only while a watcher keeps asking. Nothing depends on a batch
arriving: each repeats those just before it, and the journal gives whatever is still missing.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress

import msgspec

from runably_event import MessageUpdated, SessionEvent
from runably_log import Component, get_logger
from runably_models import (
    ConversationId,
    MessageId,
    ReasoningDelta,
    ReasoningPart,
    RunId,
    TextDelta,
    TextPart,
)
from runably_plumbing import ended
from runably_runner._events import Broadcaster, Stretch
from runably_runner._stop_requests import StopRequests
from runably_storage import Storage, forget_record, update_record

_log = get_logger(Component.SESSION)

DRAFTS = "drafts"
_BATCH_SECONDS = 0.03
_REPEATED_BATCHES = 30
_ASK_EVERY = 10.0
_ASK_LASTS = 15.0
_RETRY_SECONDS = 1.0


class Draft(msgspec.Struct, frozen=True):
    message: MessageId
    part: int
    """How many parts of the message come before this one."""
    offset: int
    """How many characters of the part come before `delta`."""
    delta: TextDelta | ReasoningDelta


class DraftWriter:
    """A driver's side. It reads only what was emitted, so text that a hook holds stays held."""

    def __init__(self, store: Storage, broadcaster: Broadcaster, stretch: Stretch) -> None:
        self._store = store
        self._broadcaster = broadcaster
        self._stretch = stretch
        self._conversation = stretch.replica.conversation
        self._task: asyncio.Task[None] | None = None
        self._asked_at = 0.0
        self._asked_again = False

    def on_ask(self) -> None:
        self._asked_at, self._asked_again = time.monotonic(), True
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._write_while_wanted())

    async def aclose(self) -> None:
        if self._task:
            self._task.cancel()
            await ended(self._task)
            await _attempt(forget_record(self._store, DRAFTS, self._conversation))

    async def _write_while_wanted(self) -> None:
        prose = _Prose(self._stretch)
        unsubscribe = self._broadcaster.subscribe(prose.take, self._conversation)
        try:
            while (began := time.monotonic()) < self._asked_at + _ASK_LASTS:
                whole, self._asked_again = self._asked_again, False
                if draft := prose.next_draft(whole=whole):
                    await _attempt(self._write(msgspec.json.encode(draft)))
                # A store that is slow gets fewer batches.
                await asyncio.sleep(max(_BATCH_SECONDS, time.monotonic() - began))
        finally:
            unsubscribe()

    async def _write(self, value: bytes) -> None:
        await update_record(self._store, DRAFTS, self._conversation, lambda _: value)


class _Prose:
    """The text and reasoning that have been emitted for a stretch's latest reply."""

    def __init__(self, stretch: Stretch) -> None:
        self._replica = stretch.replica
        self._last: MessageUpdated | None = None
        self._pieces: list[str] = []
        self._ends = deque([0], maxlen=_REPEATED_BATCHES)
        """How long it was at each recent batch."""
        for event in stretch.turn:
            self.take(event)

    def take(self, event: SessionEvent) -> None:
        if type(event) is MessageUpdated and event.conversation == self._replica.conversation:
            if self._last and self._last.message != event.message:
                self._pieces.clear()
                self._start_over()
            self._last = event
            self._pieces.append(event.delta.text)

    def next_draft(self, *, whole: bool) -> Draft | None:
        """None if there is nothing new that the journal lacks."""
        if whole:
            self._start_over()
        if not self._last:
            return None
        reply, text = self._replica.transcript.messages[-1], "".join(self._pieces)
        self._pieces = [text]
        stored = sum(len(p.text) for p in reply.parts if isinstance(p, TextPart | ReasoningPart))
        if reply.id != self._last.message or reply.finish:
            return None
        if len(text) <= max(stored, self._ends[-1]):
            return None
        start = max(stored, self._ends[0])
        self._ends.append(len(text))
        delta = type(self._last.delta)(text[start:])
        return Draft(reply.id, len(reply.parts), start - stored, delta)

    def _start_over(self) -> None:
        self._ends.clear()
        self._ends.append(0)


class DraftReader:
    """A watcher's side."""

    def __init__(
        self, store: Storage, requests: StopRequests, conversation: ConversationId
    ) -> None:
        self.latest: Draft | None = None
        self._store = store
        self._requests = requests
        self._conversation = conversation
        self._version = 0
        self._asked: tuple[RunId | None, float] = None, 0.0

    async def wait(self, run: RunId) -> None:
        """Until there may be a newer draft."""
        if not await _attempt(self._wait(run)):
            await asyncio.sleep(_RETRY_SECONDS)

    async def _wait(self, run: RunId) -> None:
        if run != self._asked[0] or time.monotonic() >= self._asked[1]:
            await self._requests.ask_for_drafts(self._conversation, run)
            self._asked = run, time.monotonic() + _ASK_EVERY
        with suppress(TimeoutError):
            async with asyncio.timeout(self._asked[1] - time.monotonic()):
                key = DRAFTS, self._conversation
                version = await self._store.wait_for_record(*key, self._version)
                if record := await self._store.get_record(*key):
                    version = record.version
                    self.latest = msgspec.json.decode(record.value, type=Draft)
                self._version = version


async def _attempt(work: Awaitable[None]) -> bool:
    """The journal owns the store's failures."""
    try:
        await work
    except Exception:
        _log.warning("A reply's draft was not passed on this time", exc_info=True)
        return False
    return True
