"""Which calls a conversation has made since some point."""

from contextlib import suppress

from runably_models import ConversationId, MessageId, NotFoundError, PartId, Transcript
from runably_runner._fork import position_of
from runably_storage import MessageReader


async def calls_since(
    reader: MessageReader, conversation: ConversationId, message: MessageId | None
) -> list[tuple[ConversationId, PartId]]:
    """Those after a message, or all, with those of the subagents that they started."""
    messages = Transcript(await reader.read_entries(conversation)).messages
    start = 0 if message is None else position_of(message, messages) + 1
    calls: list[tuple[ConversationId, PartId]] = []
    for call in (call for later in messages[start:] for call in later.calls):
        calls.append((conversation, call.id))
        if call.child:
            with suppress(NotFoundError):
                calls += await calls_since(reader, call.child, None)
    return calls
