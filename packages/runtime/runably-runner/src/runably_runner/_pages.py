"""Reads the end of a conversation, or a page of it, and nothing much older."""

from collections.abc import Iterable, Sequence

from runably_engine import Journals
from runably_models import (
    ChildCounted,
    ConversationId,
    Entry,
    Message,
    MessageId,
    Request,
    RunOpened,
    Transcript,
)
from runably_storage import MessageReader


async def read_page(
    index: MessageReader,
    journals: Journals,
    conversation: ConversationId,
    last: int | None,
    before: MessageId | None,
) -> tuple[Transcript, tuple[Message, ...]]:
    """A transcript that knows the last run, and the `last` messages that come `before` one."""
    now = await _read_end(index, journals, conversation, 1 if before or last == 0 else last)
    messages: Sequence[Message] = [*now.messages, *now.deferred]
    waiting = [prompt.id for prompt in now.deferred]
    if before and before in waiting:  # It has no place in the index yet.
        added = (await _read_end(index, journals, conversation, last)).messages
        messages = [*added, *now.deferred[: waiting.index(before)]]
    elif before:
        end = await index.find_message(conversation, before)
        start = 0 if last is None else await index.find_message(conversation, before, back=last)
        messages = _fold(await journals.read_entries(conversation, start, end - start)).messages
    return now, tuple(messages if last is None else messages[max(len(messages) - last, 0) :])


async def _read_end(
    index: MessageReader, journals: Journals, conversation: ConversationId, last: int | None
) -> Transcript:
    """It goes further back only to find which run that is the end of."""
    start = 0 if last is None else await index.find_message(conversation, back=last)
    entries = await journals.read_entries(conversation, start)
    if start and not any(isinstance(entry, Request | RunOpened) for entry in entries):
        return await _read_end(index, journals, conversation, 4 * (last or 1))
    return _fold(entries)


def _fold(entries: Iterable[Entry]) -> Transcript:
    """A count is left out, since its subagent may have been started before these."""
    return Transcript(entry for entry in entries if not isinstance(entry, ChildCounted))
