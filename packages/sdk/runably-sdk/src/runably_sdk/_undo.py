"""Undo, as the slices do it together."""

from msgspec import Struct

from runably_loop import run_to_end
from runably_models import (
    BusyError,
    ConversationId,
    ConversationStatus,
    MessageId,
    TextPart,
    new_message_id,
)
from runably_runner import Services, calls_since
from runably_snapshots import Snapshots, UndoResult
from runably_storage import QueuedInput

_MOST_FILES_NAMED = 50


class Undo(Struct, frozen=True):
    services: Services
    snapshots: Snapshots

    async def to(self, conversation: ConversationId, message: MessageId) -> UndoResult:
        engine = self.services.engine
        if await self.services.sessions.status(conversation) is ConversationStatus.RUNNING:
            raise BusyError(conversation)
        async with engine.lease(engine.replica(conversation)):
            return await run_to_end(self._restore_and_tell(conversation, message))

    async def _restore_and_tell(
        self, conversation: ConversationId, message: MessageId
    ) -> UndoResult:
        result = await self.snapshots.undo(
            conversation, await calls_since(self.services.store, conversation, message)
        )
        if files := (*result.restored, *result.removed):
            named = ", ".join(map(repr, files[:_MOST_FILES_NAMED]))
            rest = len(files) - _MOST_FILES_NAMED
            text = (
                f"The user undid your recent changes to {named}"
                + (f" and {rest} more files" if rest > 0 else "")
                + f". Read a file again before you change it. {result.note}"
            )
            note = QueuedInput(new_message_id(), conversation, "steer", (TextPart(text),), True)
            await self.services.store.enqueue(note)
        return result
