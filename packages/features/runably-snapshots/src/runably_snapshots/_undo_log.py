"""The recorded changes: a record for each, in a namespace for each conversation."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec import Struct

from runably_models import ConversationId, PartId, StaleRecordError, StorageError, derived_id
from runably_storage import Record, RecordStore, forget_record

T = TypeVar("T")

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


class Undone(Struct, frozen=True):
    """An undo, for a redo to take back."""

    changes: tuple[Change, ...]
    """Those that it took off the log."""
    reversals: tuple[Change, ...]
    """What it was about to do to each file."""


class UndoLog:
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
        entries = (Entry(_decode(record, Change), record.version) for record in records)
        return [entry for entry in entries if entry.change.part in wanted]

    async def remove(self, entry: Entry) -> None:
        await self._records.delete_record(*_address(entry.change), expected=entry.version)

    async def last_undo(self, conversation: ConversationId) -> Undone | None:
        records = await self._records.list_records(_undos(conversation))
        return _decode(records[-1], Undone) if records else None

    async def push_undo(self, conversation: ConversationId, undone: Undone) -> None:
        """One that was cut short and is run again stays one undo."""
        records = await self._records.list_records(_undos(conversation))
        key, version = f"{len(records):08}", 0
        if records and not set((last := _decode(records[-1], Undone)).changes).isdisjoint(
            undone.changes
        ):
            key, version = records[-1].key, records[-1].version
            reversals = {each.path: each for each in (*last.reversals, *undone.reversals)}
            undone = Undone((*{*last.changes, *undone.changes},), (*reversals.values(),))
        value = msgspec.json.encode(undone)
        await self._records.put_record(_undos(conversation), key, value, expected=version)

    async def pop_undo(self, conversation: ConversationId) -> None:
        last = (await self._records.list_records(_undos(conversation)))[-1]
        await self._records.delete_record(_undos(conversation), last.key, expected=last.version)

    async def clear(self, conversation: ConversationId) -> None:
        for namespace in _namespace(conversation), _undos(conversation):
            for each in await self._records.list_records(namespace):
                await forget_record(self._records, namespace, each.key)


def _namespace(conversation: ConversationId) -> str:
    return f"snapshots/{conversation}"


def _undos(conversation: ConversationId) -> str:
    return f"undos/{conversation}"


def _address(change: Change) -> tuple[str, str]:
    key = f"{change.part}/{derived_id('path', change.path)}/{change.ticket}"
    return _namespace(change.conversation), key


def _decode(record: Record, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(record.value, type=kind)
    except msgspec.DecodeError as error:
        raise StorageError(
            f"The snapshot {record.key!r} cannot be read ({error}). Use the version of Runably "
            "that stored it, or restore the store from a backup."
        ) from error
