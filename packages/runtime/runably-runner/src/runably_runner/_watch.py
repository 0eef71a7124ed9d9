"""A conversation for a UI: what is stored, and then what happens, with no gap and no repeat.

The journal leads. An entry that another process wrote is turned into events. When the journal
comes to a run of this process, that run's own events are given instead, deltas and all, and its
entries are passed over.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from typing import Protocol

from msgspec import Struct

from runably_event import Lagged, MessageStarted, RunEnded, RunStarted, SessionEvent
from runably_models import (
    ConversationId,
    Entry,
    Message,
    MessageAdded,
    MessageId,
    NotFoundError,
    Role,
    RunOpened,
    Wait,
)
from runably_runner._events import Broadcaster, EventStream
from runably_runner._lineage import Lineage, LineageStore
from runably_runner._narrator import Narrator
from runably_storage import ChangeFeed


class WatchStore(ChangeFeed, LineageStore, Protocol):
    pass


class Snapshot(Struct, frozen=True, tag="snapshot"):
    """The messages after the watch's `after`. One that comes later replaces it."""

    conversation: ConversationId
    messages: tuple[Message, ...]
    waits: tuple[Wait, ...]
    cursor: MessageId | None
    """The last message that can no longer change: the `after` for the next watch."""


async def watch(
    store: WatchStore, source: Broadcaster, conversation: ConversationId, after: MessageId | None
) -> AsyncGenerator[Snapshot | SessionEvent, None]:
    while True:  # Once more for each time that the reader falls too far behind.
        with _Watch(store, source, conversation) as attached:
            async with aclosing(attached.follow(after)) as items:
                async for item in items:
                    yield item


class _Watch:
    def __init__(
        self, store: WatchStore, source: Broadcaster, conversation: ConversationId
    ) -> None:
        self._store = store
        self._conversation = conversation
        self._narrator = Narrator(conversation)
        self._local = EventStream(source, conversation, children=False)
        self._unsubscribe = source.subscribe(self._note_run, conversation)
        self._handovers: set[str] = set()
        """The runs, or the reply of a run in progress, from which `_local` has every event."""
        if backlog := source.current_turn(conversation):
            self._local.preload(backlog)
            self._handovers.update(filter(None, [_beginning_of(backlog[0])]))

    def __enter__(self) -> "_Watch":
        return self

    def __exit__(self, *_: object) -> None:
        self._local.close()
        self._unsubscribe()

    async def follow(
        self, after: MessageId | None
    ) -> AsyncGenerator[Snapshot | SessionEvent, None]:
        self._narrator.parent = (await self._store.get_conversation(self._conversation)).parent
        entries = await self._store.read_entries(self._conversation)
        position = next((n for n, e in enumerate(entries) if self._handover(e)), len(entries))
        for entry in entries[:position]:
            self._narrator.absorb(entry)
        yield await self._snapshot(after)
        while True:
            await self._store.wait_for_entries(self._conversation, position)
            for entry in await self._store.read_entries(self._conversation, position):
                position += 1
                if beginning := self._handover(entry):
                    self._narrator.absorb(entry)
                    async for event in self._rest_of_run(beginning):
                        if isinstance(event, Lagged):
                            return
                        yield event
                else:
                    for event in self._narrator.tell(entry):
                        yield event

    def _note_run(self, event: SessionEvent) -> None:
        if isinstance(event, RunStarted) and event.conversation == self._conversation:
            self._handovers.add(event.run)

    def _handover(self, entry: Entry) -> str | None:
        match entry:
            case RunOpened(run=beginning) | MessageAdded(Message(id=beginning)):
                return beginning if beginning in self._handovers else None
            case _:
                return None

    async def _rest_of_run(self, beginning: str) -> AsyncIterator[SessionEvent]:
        """It goes on through any other run of this process that overlaps with it."""
        running, begun = {self._narrator.run}, False
        async for event in self._local:
            begun = begun or _beginning_of(event) == beginning
            if begun or isinstance(event, Lagged):
                yield event
                if isinstance(event, RunStarted):
                    running.add(event.run)
                elif isinstance(event, RunEnded):
                    self._narrator.told.add(event.run)
                    self._handovers.discard(event.run)
                    running.discard(event.run)
                    if not running:
                        return

    async def _snapshot(self, after: MessageId | None) -> Snapshot:
        transcript = self._narrator.transcript
        messages: Sequence[Message] = transcript.messages
        ids = [message.id for message in messages]
        if after is not None and after not in ids:
            raise NotFoundError("message", after)
        changing = transcript.unsettled or (
            messages and messages[-1].role is Role.ASSISTANT and not messages[-1].finish
        )
        final = ids[:-1] if changing else ids
        start = 0 if after is None else min(ids.index(after) + 1, len(final))
        cursor = final[-1] if final else None
        waits = await Lineage(self._store).below(transcript.waits)
        return Snapshot(self._conversation, tuple(messages[start:]), tuple(waits), cursor)


def _beginning_of(event: SessionEvent) -> str | None:
    match event:
        case RunStarted(run=beginning) | MessageStarted(message=beginning):
            return beginning
        case _:
            return None
