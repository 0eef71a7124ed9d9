"""The `SnapshotPort` that keeps its copies in the store."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from runably_models import CallInfo, ConversationId, InvalidInputError, PartId
from runably_snapshots import _files
from runably_snapshots._ledger import Change, Entry, Ledger
from runably_snapshots._results import UndoResult
from runably_snapshots._undo import undo
from runably_storage import AttachmentStore, RecordStore, attachment_digest, check_text
from runably_tool import FileChange


class Snapshots:
    """Keeps what calls are about to replace, and puts it back. Equal copies are kept once."""

    def __init__(self, records: RecordStore, attachments: AttachmentStore) -> None:
        self._ledger = Ledger(records)
        self._attachments = attachments

    async def record(self, call: CallInfo, change: FileChange) -> None:
        path = await asyncio.to_thread(_resolve, call, change.path)
        after = await asyncio.to_thread(attachment_digest, change.after)
        kept = await self._keep(call, path, change.before)
        await self._ledger.put(replace(kept, after=after))

    async def capture(self, call: CallInfo, path: str) -> None:
        """Keep a file as it is. The call's change to it can be undone after `finish`."""
        resolved = await asyncio.to_thread(_resolve, call, path)
        content = await asyncio.to_thread(_files.content_of, resolved)
        kept = await self._keep(call, resolved, content)
        await self._ledger.put(replace(kept, open=True))

    async def finish(self, call: CallInfo) -> None:
        """Note what a call has left in the files captured for it. Call it however the call ended.

        Without this, the call's change cannot be told from someone else's, and is a conflict.
        """
        entries = await self._ledger.entries(call.run.conversation, [call.part])
        for entry in entries:
            if entry.change.open:
                with suppress(_files.NotAPlainFileError, OSError):
                    after = await asyncio.to_thread(_files.version_of, Path(entry.change.path))
                    finished = replace(entry.change, after=after, open=False)
                    await self._ledger.put(finished, expected=entry.version)

    async def undo(self, calls: Sequence[tuple[ConversationId, PartId]]) -> UndoResult:
        """Put back what these calls changed. They may come in any order, and none may be running.

        Raises `UndoConflictError`, with nothing changed, if that would overwrite another's change.
        An undo that ends in any other way can be run again. Calls that were undone are passed over.
        """
        parts = defaultdict[ConversationId, list[PartId]](list)
        for conversation, part in calls:
            parts[conversation].append(part)
        entries: list[Entry] = []
        for conversation, wanted in parts.items():
            entries += await self._ledger.entries(conversation, wanted)
        entries.sort(key=lambda entry: entry.change.ticket)
        result = await undo([entry.change for entry in entries], self._attachments)
        # Newest first: whatever a crash leaves of a file's history still starts at its original.
        for entry in reversed(entries):
            await self._ledger.remove(entry)
        return result

    async def forget(self, conversation: ConversationId) -> None:
        """Drop a conversation's records. The copies are its attachments, and go when it does."""
        await self._ledger.clear(conversation)

    async def _keep(self, call: CallInfo, path: Path, content: bytes | None) -> Change:
        """Store a copy. Returns a change, yet to be recorded, that leaves the file as it is."""
        conversation, digest = call.run.conversation, None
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
        ticket = await self._ledger.take_ticket(str(path))
        return Change(conversation, call.part, str(path), ticket, digest, digest, mode, new_folders)


def _resolve(call: CallInfo, path: str) -> Path:
    resolved = os.path.realpath(Path(call.run.root or "", path))
    check_text(resolved)
    return Path(resolved)
