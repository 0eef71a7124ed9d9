"""A conversation together with the children that it is waiting for, as the store has them."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

from runably_models import (
    Conversation,
    ConversationId,
    ConversationStatus,
    Delegation,
    NotFoundError,
    Transcript,
    Wait,
)
from runably_storage import ConversationStore, MessageReader, WaitStore


class LineageStore(ConversationStore, WaitStore, MessageReader, Protocol):
    pass


class Lineage:
    def __init__(self, store: LineageStore) -> None:
        self._store = store

    async def waits(self, conversation: ConversationId | None) -> list[Wait]:
        """What people must answer, in a conversation and all below it, or anywhere."""
        stored = await self._store.list_waits(conversation)
        if conversation:
            return await self.below(stored)
        return [wait for wait in stored if not isinstance(wait.request, Delegation)]

    async def below(self, waits: Iterable[Wait]) -> list[Wait]:
        """These, with each wait for a child replaced by what the child is waiting for."""
        found: list[Wait] = []
        for wait in waits:
            request = wait.request
            found += await self.waits(request.child) if isinstance(request, Delegation) else [wait]
        return found

    async def status(self, conversation: ConversationId) -> ConversationStatus:
        """A parent that is parked is running if a child is, and waiting only if they all are."""
        own = await self._store.get_status(conversation)
        if own is not ConversationStatus.UNFINISHED:
            return own
        below = await self.statuses(await self._store.list_waits(conversation))
        if ConversationStatus.RUNNING in below:
            return ConversationStatus.RUNNING
        return ConversationStatus.WAITING if below == {ConversationStatus.WAITING} else own

    async def statuses(self, waits: Iterable[Wait]) -> set[ConversationStatus]:
        """Those of the children that these waits are for."""
        statuses: set[ConversationStatus] = set()
        for wait in waits:
            if isinstance(wait.request, Delegation):
                with suppress(NotFoundError):
                    statuses.add(await self.status(wait.request.child))
        return statuses

    async def has_open_calls(self, conversation: ConversationId) -> bool:
        """Of its own, or below a call that it settled before a crash let it end that child."""
        try:
            transcript = Transcript(await self._store.read_entries(conversation))
        except NotFoundError:
            return False
        below = sorted(transcript.abandoned_children)
        return bool(transcript.unsettled) or any([await self.has_open_calls(c) for c in below])

    async def root(self, conversation: ConversationId) -> Conversation:
        """The topmost conversation that is waiting for this one, or else this one."""
        stored = await self._store.get_conversation(conversation)
        if parent := stored.parent:
            waits = await self._store.list_waits(parent.conversation)
            if any(wait.part == parent.part for wait in waits):
                return await self.root(parent.conversation)
        return stored

    async def unfinished(self) -> list[Conversation]:
        stopped = await self._store.list_conversations(status=ConversationStatus.UNFINISHED)
        return [
            conversation
            for conversation in stopped
            if not conversation.parent
            and await self.status(conversation.id) is ConversationStatus.UNFINISHED
        ]
