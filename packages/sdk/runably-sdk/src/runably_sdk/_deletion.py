"""Deleting something takes with it all that any slice keeps for it."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from runably_models import ConversationId, NotFoundError, SessionId, WorkspaceId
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
        with suppress(NotFoundError):
            session = (await self.store.get_conversation(conversation)).session
            children: defaultdict[ConversationId, list[ConversationId]] = defaultdict(list)
            for other in await self.store.list_conversations(session=session):
                if other.parent:
                    children[other.parent.conversation].append(other.id)
            family = [conversation]
            for member in family:
                family += children[member]
            for member in reversed(family):
                await self._one_conversation(member)

    async def session(self, session: SessionId) -> None:
        for conversation in await self.store.list_conversations(session=session):
            await self.stop(conversation.id)
        for conversation in await self.store.list_conversations(session=session):
            await self._one_conversation(conversation.id)
        for forget in self.of_session:
            await forget(session)
        await self.store.delete_session(session)

    async def workspace(self, workspace: WorkspaceId) -> None:
        for session in await self.store.list_sessions(workspace=workspace):
            await self.session(session.id)
        for forget in self.of_workspace:
            await forget(workspace)
        await self.store.delete_workspace(workspace)

    async def _one_conversation(self, conversation: ConversationId) -> None:
        for forget in self.of_conversation:
            await forget(conversation)
        await self.store.delete_conversation(conversation)
