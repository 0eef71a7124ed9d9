"""The recorded changes: a record for each, in a namespace for each conversation."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct

from runably_models import ConversationId, PartId, StaleRecordError, StorageError, derived_id
from runably_storage import Record, RecordStore

_TICKETS = "snapshot-tickets"


class Change(Struct, frozen=True, omit_defaults=True):
    """What a call was about to do to a file. A version is a digest, or None for no file."""

    conversation: ConversationId
    part: PartId
    path: str
    ticket: int
    """Greater than that of each earlier change to the path, whoever made it."""
    before: str | None
    after: str | None
    mode: int | None = None
    """Of the file as it was."""
    new_folders: int = 0
    """How many of the folders above it did not exist."""
    open: bool = False
    """A capture whose call has not been seen to end. Until then, `after` is `before`."""


class Entry(Struct, frozen=True):
    change: Change
    version: int


class Ledger:
    def __init__(self, records: RecordStore) -> None:
        self._records = records

    async def take_ticket(self, path: str) -> int:
        """A record's versions only grow, so they order changes across processes, with no clock.

        Paths share 256 counters: few enough to keep for good, and enough that writers seldom meet.
        """
        key = derived_id("path", path)[-2:]
        while True:
            counter = await self._records.get_record(_TICKETS, key)
            with suppress(StaleRecordError):
                expected = counter.version if counter else 0
                return await self._records.put_record(_TICKETS, key, b"", expected=expected)

    async def put(self, change: Change, *, expected: int = 0) -> None:
        value = msgspec.json.encode(change)
        await self._records.put_record(*_address(change), value, expected=expected)

    async def entries(self, conversation: ConversationId, parts: Iterable[PartId]) -> list[Entry]:
        wanted = set(parts)
        prefix = f"{min(wanted)}/" if len(wanted) == 1 else ""
        records = await self._records.list_records(_namespace(conversation), prefix)
        return [entry for entry in map(_decode, records) if entry.change.part in wanted]

    async def remove(self, entry: Entry) -> None:
        await self._records.delete_record(*_address(entry.change), expected=entry.version)

    async def clear(self, conversation: ConversationId) -> None:
        namespace = _namespace(conversation)
        for record in await self._records.list_records(namespace):
            with suppress(StaleRecordError):  # Another deletion got to it first.
                await self._records.delete_record(namespace, record.key, expected=record.version)


def _namespace(conversation: ConversationId) -> str:
    return f"snapshots/{conversation}"


def _address(change: Change) -> tuple[str, str]:
    key = f"{change.part}/{derived_id('path', change.path)}/{change.ticket}"
    return _namespace(change.conversation), key


def _decode(record: Record) -> Entry:
    try:
        return Entry(msgspec.json.decode(record.value, type=Change), record.version)
    except msgspec.DecodeError as error:
        raise StorageError(
            f"The snapshot {record.key!r} cannot be read ({error}). Use the version of Runably "
            "that stored it, or restore the store from a backup."
        ) from error
