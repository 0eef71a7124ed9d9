"""Where in a journal a load can start: at the last `HistoryReplaced`."""

from collections.abc import Sequence
from contextlib import suppress

from runably_models import ConversationId, Entry, HistoryReplaced, StaleRecordError
from runably_storage import MessageReader, RecordStore

_NAMESPACE = "journal-bookmarks"


class Bookmark:
    """Only a hint. One that is missing, behind or wrong costs a longer read and nothing else."""

    def __init__(
        self, records: RecordStore, reader: MessageReader, conversation: ConversationId
    ) -> None:
        self._records = records
        self._reader = reader
        self._conversation = conversation

    async def read_from_it(self) -> tuple[int, Sequence[Entry]]:
        """How many entries were skipped, and the rest."""
        if record := await self._records.get_record(_NAMESPACE, self._conversation):
            entries = await self._reader.read_entries(self._conversation, int(record.value))
            if entries and isinstance(entries[0], HistoryReplaced):
                return int(record.value), entries
        return 0, await self._reader.read_entries(self._conversation)

    async def move_to(self, position: int) -> None:
        record = await self._records.get_record(_NAMESPACE, self._conversation)
        with suppress(StaleRecordError):
            await self._records.put_record(
                _NAMESPACE,
                self._conversation,
                b"%d" % position,
                expected=record.version if record else 0,
            )

    async def remove(self) -> None:
        if record := await self._records.get_record(_NAMESPACE, self._conversation):
            with suppress(StaleRecordError):
                await self._records.delete_record(
                    _NAMESPACE, self._conversation, expected=record.version
                )
