"""Deleting something takes with it all that any slice keeps for it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from runably_models import ConversationId, ConversationStatus, NotFoundError, SessionId, WorkspaceId
from runably_storage import Storage

_UNDER_WAY = (ConversationStatus.RUNNING, ConversationStatus.UNFINISHED)


class Deletion(Struct, frozen=True, kw_only=True):
    """The owner goes last, so that a deletion that was cut short can be made again."""

    store: Storage
    stop: Callable[[ConversationId], Awaitable[object]]
    """It comes first, and for a parent first, which would otherwise go on without its child."""
    interrupt: Callable[[ConversationId], Awaitable[object]]
    """Ends a run that other processes drive, and waits for that."""
    of_conversation: Sequence[Callable[[ConversationId], Awaitable[object]]]
    of_session: Sequence[Callable[[SessionId], Awaitable[object]]]
    of_workspace: Sequence[Callable[[WorkspaceId], Awaitable[object]]]

    async def conversation(self, conversation: ConversationId) -> None:
        await self.stop(conversation)
        family = [conversation]
        for member in family:
            family += [child.id for child in await self.store.list_conversations(parent=member)]
        await self._stop_elsewhere(family)
        for member in reversed(family):
            await self._forget(member)
            await self.store.delete_conversation(member)

    async def session(self, session: SessionId) -> None:
        all_in_it = [each.id for each in await self.store.list_conversations(session=session)]
        for conversation in all_in_it:
            await self.stop(conversation)
        await self._stop_elsewhere(all_in_it)
        for conversation in await self.store.list_conversations(session=session):
            await self._forget(conversation.id)
        for forget in self.of_session:
            await forget(session)
        await self.store.delete_session(session)

    async def workspace(self, workspace: WorkspaceId) -> None:
        for session in await self.store.list_sessions(workspace=workspace):
            await self.session(session.id)
        for forget in self.of_workspace:
            await forget(workspace)
        await self.store.delete_workspace(workspace)

    async def _stop_elsewhere(self, parents_first: Sequence[ConversationId]) -> None:
        """Or a call would go on until its driver next wrote. On a fleet a parent has no driver."""
        statuses: dict[ConversationId, ConversationStatus] = {}
        for conversation in parents_first:
            with suppress(NotFoundError):
                statuses[conversation] = await self.store.get_status(conversation)
        if ConversationStatus.RUNNING in statuses.values():
            for conversation, status in statuses.items():
                if status in _UNDER_WAY:
                    await self.interrupt(conversation)

    async def _forget(self, conversation: ConversationId) -> None:
        for forget in self.of_conversation:
            await forget(conversation)
