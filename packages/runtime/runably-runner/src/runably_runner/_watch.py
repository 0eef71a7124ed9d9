"""A conversation for a UI: what is stored, and then what happens, with no gap and no repeat.

The journal leads. An entry that another process wrote is turned into events, and drafts fill
the time between entries. When the journal comes to a run of this process, that run's own events are
given instead, and its entries are passed over.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from itertools import pairwise
from typing import Self

from msgspec import Struct

from runably_event import Lagged, RunEnded, RunStarted, SessionEvent
from runably_models import (
    ConversationId,
    Entry,
    Message,
    MessageAdded,
    MessageId,
    Request,
    Role,
    Transcript,
    Wait,
)
from runably_runner._drafts import DraftReader
from runably_runner._events import EventStream, Stretch
from runably_runner._lineage import with_waits_below
from runably_runner._replay import EventReplay
from runably_runner._services import Services


class Snapshot(Struct, frozen=True, tag="snapshot"):
    """The messages after the watch's `after`. One that comes later replaces it."""

    conversation: ConversationId
    messages: tuple[Message, ...]
    waits: tuple[Wait, ...]
    cursor: MessageId | None
    """The last message that can no longer change: the `after` for the next watch."""


async def watch(
    services: Services, conversation: ConversationId, after: MessageId | None
) -> AsyncGenerator[Snapshot | SessionEvent, None]:
    while True:  # Once more for each time that the reader falls too far behind.
        with Follower(services, conversation) as follower:
            transcript = await follower.load(since=after)
            waits = await with_waits_below(services.store, transcript.waits)
            yield _snapshot(conversation, transcript, tuple(waits), after)
            async with aclosing(follower.events()) as events:
                async for event in events:
                    if isinstance(event, Lagged):
                        break
                    yield event


class Follower:
    """Reads a journal from some position on, as events."""

    _replay: EventReplay

    def __init__(self, services: Services, conversation: ConversationId) -> None:
        self._services = services
        self._conversation = conversation
        self._position = 0
        self._unread: deque[Entry] = deque()
        self._drafts = DraftReader(services.store, services.stop_requests, conversation)
        self._local = EventStream(services.broadcaster, conversation, children=False)
        self._unsubscribe = services.broadcaster.subscribe(self._note_stretch, conversation)
        self._stretches: deque[tuple[int, SessionEvent, Stretch]] = deque()
        """Where in the journal, and with which event, `_local` takes over for each."""
        if stretch := services.broadcaster.stretches.get(conversation):
            self._local.preload(stretch.turn)
            self._stretches.append((stretch.turn_start, stretch.turn[0], stretch))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._local.close()
        self._unsubscribe()

    async def load(
        self, position: int | None = None, *, since: MessageId | None = None
    ) -> Transcript:
        """The conversation up to a position, or else up to where its events can be had.

        With a position or a message, it leaves out the exchanges before that.
        """
        parent = (await self._services.store.get_conversation(self._conversation)).parent
        self._replay = EventReplay(self._conversation, parent)
        self._position, entries = await self._read_exchanges(position, since)
        self._unread += entries
        if position is None:
            position = self._stretches[0][0] if self._stretches else self._position + len(entries)
        while self._unread and self._position < position:
            self._replay.skip(await self._next_entry())
        return self._replay.transcript

    async def events(self) -> AsyncGenerator[SessionEvent, None]:
        while True:
            if not (self._unread or self._stretches) and self._replay.in_a_reply:
                async with aclosing(self._drafted_events()) as events:
                    async for event in events:
                        yield event
            if not self._at_a_stretch():
                await self._read()
            if self._at_a_stretch():
                for event in self._replay.withdraw_draft():
                    yield event
                async for event in self._local_events():
                    yield event
            else:
                for event in self._replay.events_of(await self._next_entry()):
                    yield event

    async def _read_exchanges(
        self, position: int | None, since: MessageId | None
    ) -> tuple[int, Sequence[Entry]]:
        """The journal from a prompt that is no later than either, and where that is."""
        store, journals, here = (
            self._services.store,
            self._services.engine.journals,
            self._conversation,
        )
        if since:
            position = await store.find_message(here, since)
        back = 1 if since else 2
        while position and (start := await store.find_message(here, since, back=back) - 1) > 0:
            entries = await journals.read_entries(here, start)
            latest = min([position, *(begins for begins, _, _ in self._stretches)])
            for skipped, (request, added) in enumerate(pairwise(entries)):
                if start + skipped <= latest and _opens_an_exchange(request, added):
                    return start + skipped, entries[skipped:]
            back *= 4
        return 0, await journals.read_entries(here)

    async def _drafted_events(self) -> AsyncGenerator[SessionEvent, None]:
        """Until the journal grows."""
        grown = drafted = asyncio.create_task(
            self._services.store.wait_for_entries(self._conversation, self._position)
        )
        try:
            while not grown.done():
                if draft := self._drafts.latest:
                    for event in self._replay.events_of_draft(draft):
                        yield event
                drafted = asyncio.create_task(self._drafts.wait(self._replay.transcript.run))
                await asyncio.wait([grown, drafted], return_when=asyncio.FIRST_COMPLETED)
        finally:
            grown.cancel()
            drafted.cancel()
            await asyncio.gather(grown, drafted, return_exceptions=True)

    def _note_stretch(self, event: SessionEvent) -> None:
        if isinstance(event, RunStarted) and event.conversation == self._conversation:
            stretch = self._services.broadcaster.stretches[self._conversation]
            self._stretches.append((stretch.start, event, stretch))

    def _at_a_stretch(self) -> bool:
        if not self._stretches:
            return False
        start, _, stretch = self._stretches[0]
        return self._position >= (start if stretch.end is None else min(start, stretch.end))

    async def _local_events(self) -> AsyncIterator[SessionEvent]:
        """Those of a stretch, and of any that begins before it has reported its end."""
        transcript, open_now, end = self._replay.transcript, deque[Stretch](), 0
        told = transcript.run if transcript.run_is_open else None
        async for event in self._local:
            if self._stretches and event is self._stretches[0][1]:
                open_now.append(self._stretches.popleft()[2])
            if isinstance(event, RunEnded) and open_now:
                stretch = open_now.popleft()
                end = max(end, stretch.end or 0)
                if stretch.ends_run:
                    yield event
                if not open_now:
                    break
            elif isinstance(event, RunStarted) and event.run == told:
                continue
            elif open_now or isinstance(event, Lagged):
                yield event
        while self._position < end:
            self._replay.skip(await self._next_entry())

    async def _read(self) -> None:
        if not self._unread:
            conversation, position = self._conversation, self._position
            await self._services.store.wait_for_entries(conversation, position)
            self._unread += await self._services.engine.journals.read_entries(
                conversation, position
            )

    async def _next_entry(self) -> Entry:
        await self._read()
        self._position += 1
        return self._unread.popleft()


def _opens_an_exchange(request: Entry, added: Entry) -> bool:
    """If so, no later entry speaks of a call that came before."""
    return (
        isinstance(request, Request)
        and isinstance(added, MessageAdded)
        and request.prompt == added.message.id
    )


def _snapshot(
    conversation: ConversationId,
    transcript: Transcript,
    waits: tuple[Wait, ...],
    after: MessageId | None,
) -> Snapshot:
    messages = transcript.messages
    ids = [message.id for message in messages]
    streaming = messages and messages[-1].role is Role.ASSISTANT and not messages[-1].finish
    changing = streaming or transcript.unsettled or transcript.loose_text
    final = ids[:-1] if changing else ids
    start = 0 if after is None else min(ids.index(after) + 1, len(final))
    return Snapshot(conversation, tuple(messages[start:]), waits, final[-1] if final else None)
