"""Where in a journal a load can start: at the last `HistoryReplaced`.

It is only a hint. One that is missing, behind or wrong costs a longer read and nothing else.
"""

from collections.abc import Sequence

from runably_engine._journals import Journals
from runably_models import ConversationId, Entry, HistoryReplaced
from runably_storage import RecordStore, forget_record, update_record

_NAMESPACE = "journal-bookmarks"


async def read_from_checkpoint(
    records: RecordStore, reader: Journals, conversation: ConversationId
) -> tuple[int, Sequence[Entry]]:
    """How many entries were skipped, and the rest."""
    if record := await records.get_record(_NAMESPACE, conversation):
        entries = await reader.read_entries(conversation, int(record.value))
        if entries and isinstance(entries[0], HistoryReplaced):
            return int(record.value), entries
    return 0, await reader.read_entries(conversation)


async def move_checkpoint(records: RecordStore, conversation: ConversationId, to: int) -> None:
    await update_record(records, _NAMESPACE, conversation, lambda _: b"%d" % to)


async def forget_checkpoint(records: RecordStore, conversation: ConversationId) -> None:
    await forget_record(records, _NAMESPACE, conversation)
