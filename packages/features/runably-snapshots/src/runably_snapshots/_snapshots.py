"""The `SnapshotPort` that keeps its copies in the store."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from runably_models import CallInfo, ConversationId, InvalidInputError, PartId, StaleRecordError
from runably_snapshots import _files
from runably_snapshots._results import UndoResult, UndoUnsafeError
from runably_snapshots._undo import undo
from runably_snapshots._undo_log import Change, Entry, UndoLog, Undone
from runably_storage import AttachmentStore, RecordStore, attachment_digest, check_text
from runably_tool import FileChange


class Snapshots:
    """Keeps what calls are about to replace, and puts it back. Equal copies are kept once."""

    def __init__(self, records: RecordStore, attachments: AttachmentStore) -> None:
        self._log = UndoLog(records)
        self._attachments = attachments

    async def record(self, call: CallInfo, change: FileChange) -> None:
        path = await asyncio.to_thread(_resolve, call, change.path)
        after = await asyncio.to_thread(attachment_digest, change.after)
        kept = await self._keep(call.run.conversation, call.part, path, change.before)
        await self._log.put(replace(kept, after=after))

    async def capture(self, call: CallInfo, path: str) -> None:
        """Keep a file as it is. The call's change to it can be undone after `finish`."""
        resolved = await asyncio.to_thread(_resolve, call, path)
        content = await asyncio.to_thread(_files.content_of, resolved)
        kept = await self._keep(call.run.conversation, call.part, resolved, content)
        await self._log.put(replace(kept, open=True))

    async def finish(self, call: CallInfo) -> None:
        """Note what a call has left in the files captured for it. Call it however the call ended.

        Without this, the call's change cannot be told from someone else's, and is a conflict.
        """
        entries = await self._log.entries(call.run.conversation, [call.part])
        for entry in entries:
            if entry.change.open:
                with suppress(_files.NotAPlainFileError, OSError):
                    after = await asyncio.to_thread(_files.version_of, Path(entry.change.path))
                    finished = replace(entry.change, after=after, open=False)
                    await self._log.put(finished, expected=entry.version)

    async def undo(
        self,
        conversation: ConversationId,
        calls: Sequence[tuple[ConversationId, PartId]],
        *,
        may_remove: bool = True,
    ) -> UndoResult:
        """Put back what these calls changed. They may come in any order, and none may be running.

        What it replaces or removes is kept for `conversation` to redo. Raises `UndoConflictError`
        or `UndoUnsafeError` with nothing changed. An undo that ends in any other way can be run
        again. Calls that were undone are passed over.
        """
        entries = await self._entries(calls)
        changes = tuple(entry.change for entry in entries)

        async def keep(firsts: Sequence[Change]) -> None:
            if not may_remove and (new := [each.path for each in firsts if not each.before]):
                raise UndoUnsafeError(tuple(new))
            reversals = [await self._reversal(conversation, first) for first in firsts]
            await self._log.push_undo(conversation, Undone(changes, tuple(reversals)))

        result = await undo(changes, self._attachments, keep)
        # Newest first: whatever a crash leaves of a file's history still starts at its original.
        for entry in reversed(entries):
            await self._log.remove(entry)
        return result

    async def redo(self, conversation: ConversationId) -> UndoResult:
        """Take back the latest undo that still stands, if any. It can end as an undo can."""
        if not (undone := await self._log.last_undo(conversation)):
            return UndoResult()
        result = await undo(undone.reversals, self._attachments)
        for change in undone.changes:
            with suppress(StaleRecordError):  # An undo or a redo that was cut short left it.
                await self._log.put(change)
        await self._log.pop_undo(conversation)
        return result

    async def copy(
        self, calls: Mapping[tuple[ConversationId, PartId], PartId], fork: ConversationId
    ) -> None:
        """Record what each call changed as the doing of the fork's call that it maps to."""
        for change in (entry.change for entry in await self._entries([*calls])):
            if change.before:
                content = await self._attachments.get_attachment(change.conversation, change.before)
                await self._attachments.put_attachment(fork, content)
            part = calls[change.conversation, change.part]
            await self._log.put(replace(change, conversation=fork, part=part))

    async def forget(self, conversation: ConversationId) -> None:
        """Drop a conversation's records. The copies are its attachments, and go when it does."""
        await self._log.clear(conversation)

    async def _entries(self, calls: Sequence[tuple[ConversationId, PartId]]) -> list[Entry]:
        parts = defaultdict[ConversationId, list[PartId]](list)
        for conversation, part in calls:
            parts[conversation].append(part)
        entries: list[Entry] = []
        for conversation, wanted in parts.items():
            entries += await self._log.entries(conversation, wanted)
        return sorted(entries, key=lambda entry: entry.change.ticket)

    async def _reversal(self, conversation: ConversationId, first: Change) -> Change:
        path = Path(first.path)
        content = await asyncio.to_thread(_files.content_of, path)
        return replace(
            await self._keep(conversation, first.part, path, content), after=first.before
        )

    async def _keep(
        self, conversation: ConversationId, part: PartId, path: Path, content: bytes | None
    ) -> Change:
        """Store a copy. Returns a change, yet to be recorded, that leaves the file as it is."""
        digest = None
        if content is not None:
            if len(content) > _files.MAX_COPY_BYTES:
                raise InvalidInputError(
                    f"{str(path)!r} is over {_files.MAX_COPY_BYTES >> 20} MiB, too large to keep a "
                    "copy of for undo. If it is meant to go, move or remove it first."
                )
            digest = await self._attachments.put_attachment(conversation, content)
        mode, new_folders = await asyncio.to_thread(
            lambda: (_files.mode_of(path), _files.count_missing_folders(path))
        )
        ticket = await self._log.take_ticket(str(path))
        return Change(conversation, part, str(path), ticket, digest, digest, mode, new_folders)


def _resolve(call: CallInfo, path: str) -> Path:
    resolved = os.path.realpath(Path(call.run.root or "", path))
    check_text(resolved)
    return Path(resolved)
