"""Finds the way up and down a tree of conversations by the store's list of open waits."""

from collections.abc import Iterable, Mapping

from runably_models import Conversation, ConversationId, Delegation, SessionId, Wait
from runably_storage import Storage, WaitStore


async def open_waits(
    store: WaitStore,
    conversation: ConversationId | None,
    session: SessionId | None = None,
    metadata: Mapping[str, str] | None = None,
) -> list[Wait]:
    """What people must answer, in a conversation and all below it, or anywhere."""
    stored = await store.list_waits(conversation, session=session, metadata=metadata)
    if conversation:
        return await with_waits_below(store, stored)
    return [wait for wait in stored if not isinstance(wait.request, Delegation)]


async def with_waits_below(store: WaitStore, waits: Iterable[Wait]) -> list[Wait]:
    """These, with each wait for a child replaced by what the child is waiting for."""
    found: list[Wait] = []
    for wait in waits:
        task = wait.request
        found += await open_waits(store, task.child) if isinstance(task, Delegation) else [wait]
    return found


async def awaiting(store: WaitStore, child: Conversation) -> Delegation | None:
    """The task that its parent gave it, for as long as the parent waits for the answer."""
    waits = await store.list_waits(child.parent.conversation) if child.parent else ()
    tasks = (wait.request for wait in waits if isinstance(wait.request, Delegation))
    return next((task for task in tasks if task.child == child.id), None)


async def root_of(store: Storage, conversation: Conversation) -> Conversation:
    """The topmost conversation that is waiting for this one, or else this one."""
    if conversation.parent and await awaiting(store, conversation):
        return await root_of(store, await store.get_conversation(conversation.parent.conversation))
    return conversation
