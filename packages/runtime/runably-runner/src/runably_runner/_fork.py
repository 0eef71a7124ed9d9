"""A new conversation that begins as a copy of another."""

from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from runably_engine import Timing
from runably_loop import abandoned, run_to_end
from runably_models import (
    Conversation,
    ConversationId,
    ConversationStatus,
    Entry,
    ExitReason,
    FinishReason,
    Message,
    MessageAdded,
    MessageId,
    NotFoundError,
    Part,
    Role,
    RunClosed,
    ToolPart,
    Transcript,
    new_conversation_id,
)
from runably_storage import ConversationStore, LeaseStore, MessageReader, MessageWriter


class ForkStore(ConversationStore, MessageReader, MessageWriter, LeaseStore, Protocol):
    pass


async def fork(
    store: ForkStore, source: ConversationId, at: MessageId | None, now: float
) -> Conversation:
    original = await store.get_conversation(source)
    messages = Transcript(await store.read_entries(source)).messages
    if at is not None:
        messages = messages[: position_of(at, messages) + 1]
    answered = not messages or messages[-1].is_answer
    entries: list[Entry] = [MessageAdded(_finished(message)) for message in messages]
    if messages:
        entries.append(RunClosed(ExitReason.COMPLETED if answered else ExitReason.INTERRUPTED))
    status = ConversationStatus.IDLE if answered else ConversationStatus.UNFINISHED
    copy = replace(original, id=new_conversation_id(), created_at=now, parent=None)
    await run_to_end(_store_whole(store, copy, entries, status))
    return copy


def position_of(message: MessageId, messages: Sequence[Message]) -> int:
    for position, candidate in enumerate(messages):
        if candidate.id == message:
            return position
    raise NotFoundError("message", message)


def _finished(message: Message) -> Message:
    """What is still under way stays with the original, so no effect can happen in both."""
    if message.role is Role.USER:
        return replace(message, key=None)
    parts = tuple(map(_settled, message.parts))
    return replace(message, parts=parts, finish=message.finish or FinishReason.BROKEN_OFF)


def _settled(part: Part) -> Part:
    if not isinstance(part, ToolPart):
        return part
    return replace(part, result=part.result or abandoned(part), wait=None, child=None)


async def _store_whole(
    store: ForkStore, copy: Conversation, entries: list[Entry], status: ConversationStatus
) -> None:
    await store.create_conversation(copy)
    lease = await store.acquire_lease(copy.id, Timing().lease_ttl)
    try:
        await store.append(lease, entries, status=status)
    finally:
        await store.release_lease(lease)
