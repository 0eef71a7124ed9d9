"""A prompt that is sent again with its key."""

from typing import Any

from runably_engine import Journals
from runably_models import (
    ConversationId,
    Ended,
    ExitReason,
    InvalidInputError,
    Message,
    MessageAdded,
    Request,
    RunClosed,
    RunOpened,
    RunResult,
    Transcript,
    result_of,
    standing,
)


async def result_if_overtaken(
    journals: Journals, root: ConversationId, repeat: Message
) -> RunResult[Any] | None:
    """What came of the prompt with this key, if a later one has been sent since."""
    entries = await journals.read_entries(root)
    sent = {e.message.id: e.message for e in entries if isinstance(e, MessageAdded)}
    sent |= {e.deferred.id: e.deferred for e in entries if isinstance(e, Request) and e.deferred}
    original = next((m for m in sent.values() if m.key == repeat.key), repeat)
    if original.parts != repeat.parts:
        raise InvalidInputError(
            f"The key {repeat.key!r} was used for another prompt. Give each its own key."
        )
    then, seen = Transcript(), False
    for entry in entries:
        if isinstance(entry, Request | RunOpened) and entry.prompt in sent:
            if seen:
                now = standing(then, {})
                closed = now.closed if isinstance(now, Ended) else RunClosed(ExitReason.INTERRUPTED)
                return result_of(root, then, closed)
            seen = entry.prompt == original.id
        then.apply(entry)
    return None
