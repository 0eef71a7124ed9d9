"""Deleting something takes with it all that any slice keeps for it."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct

from runably_models import ConversationId, SessionId, WorkspaceId
from runably_storage import Storage


class Deletion(Struct, frozen=True, kw_only=True):
    """The owner goes last, so that a deletion that was cut short can be made again."""

    store: Storage
    stop: Callable[[ConversationId], Awaitable[object]]
    """It comes first, and for a parent first, which would otherwise go on without its child."""
    of_conversation: Sequence[Callable[[ConversationId], Awaitable[object]]]
    of_session: Sequence[Callable[[SessionId], Awaitable[object]]]
    of_workspace: Sequence[Callable[[WorkspaceId], Awaitable[object]]]

    async def conversation(self, conversation: ConversationId) -> None:
        await self.stop(conversation)
        family = [conversation]
        for member in family:
            family += [child.id for child in await self.store.list_conversations(parent=member)]
        for member in reversed(family):
            await self._forget(member)
            await self.store.delete_conversation(member)

    async def session(self, session: SessionId) -> None:
        for conversation in await self.store.list_conversations(session=session):
            await self.stop(conversation.id)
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

    async def _forget(self, conversation: ConversationId) -> None:
        for forget in self.of_conversation:
            await forget(conversation)
