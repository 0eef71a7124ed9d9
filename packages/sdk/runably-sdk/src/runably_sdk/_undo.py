"""Undo and redo, as the slices do them together."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from runably_models import (
    BusyError,
    ConversationId,
    ConversationStatus,
    Delegation,
    Message,
    MessageId,
    NotFoundError,
    PartId,
    TextPart,
    ToolPart,
    Transcript,
    new_message_id,
)
from runably_plumbing import run_to_end
from runably_runner import Services, position_of
from runably_snapshots import Snapshots, UndoResult
from runably_storage import QueuedInput

_MOST_FILES_NAMED = 50
_SHELL = "bash"


class Undo(Struct, frozen=True):
    services: Services
    snapshots: Snapshots

    async def to(
        self, conversation: ConversationId, message: MessageId, *, force: bool
    ) -> UndoResult:
        async def undo() -> UndoResult:
            messages = await self._messages(conversation)
            later = messages[position_of(message, messages) + 1 :]
            calls = [each async for each in self._calls(conversation, later)]
            parts = [(owner, call.id) for owner, call, _ in calls]
            may_remove = force or not await self._ran_a_command(later)
            return await self.snapshots.undo(conversation, parts, may_remove=may_remove)

        return await self._change(conversation, undo, "undid")

    async def redo(self, conversation: ConversationId) -> UndoResult:
        await self.services.store.get_conversation(conversation)
        return await self._change(
            conversation, lambda: self.snapshots.redo(conversation), "brought back"
        )

    async def hand_down(self, source: ConversationId, fork: ConversationId) -> None:
        """Give a fork its own copy of what its messages changed, which outlives the source."""
        copied = {message.id for message in await self._messages(fork)}
        messages = [each for each in await self._messages(source) if each.id in copied]
        calls = {(owner, call.id): top async for owner, call, top in self._calls(source, messages)}
        await self.snapshots.copy(calls, fork)

    async def _change(
        self, conversation: ConversationId, work: Callable[[], Awaitable[UndoResult]], verb: str
    ) -> UndoResult:
        async def change_and_tell() -> UndoResult:
            result = await work()
            if files := (*result.restored, *result.removed):
                text = (TextPart(_note(verb, files, result.note)),)
                note = QueuedInput(new_message_id(), conversation, "steer", text, True)
                await self.services.store.enqueue(note)
            return result

        engine = self.services.engine
        if await self.services.sessions.status(conversation) is ConversationStatus.RUNNING:
            raise BusyError(conversation)
        async with engine.lease(engine.replica(conversation)):
            return await run_to_end(change_and_tell())

    async def _messages(self, conversation: ConversationId) -> list[Message]:
        return Transcript(await self.services.store.read_entries(conversation)).messages

    async def _calls(
        self, conversation: ConversationId, messages: Sequence[Message]
    ) -> AsyncIterator[tuple[ConversationId, ToolPart, PartId]]:
        """Each, subagents' too, with its conversation and the call of `messages` that led to it."""
        for call in (call for message in messages for call in message.all_calls):
            yield conversation, call, call.id
            if call.child:
                with suppress(NotFoundError):
                    below = await self._messages(call.child)
                    async for owner, each, _ in self._calls(call.child, below):
                        yield owner, each, call.id

    async def _ran_a_command(self, messages: Sequence[Message]) -> bool:
        """One that could have had an effect. Of a subagent that is deleted, that is assumed."""
        for call in (call for message in messages for call in message.all_calls):
            if call.name == _SHELL and call.started:
                return True
            # A fork's calls have no `child`, but their answers still name it.
            requests = (each.wait.request for each in call.answered)
            named = (each.child for each in requests if isinstance(each, Delegation))
            if child := call.child or next(named, None):
                below: list[Message] = []
                with suppress(NotFoundError):
                    below = await self._messages(child)
                if (not below and not call.child) or await self._ran_a_command(below):
                    return True
        return False


def _note(verb: str, files: Sequence[str], caveat: str) -> str:
    named, rest = ", ".join(map(repr, files[:_MOST_FILES_NAMED])), len(files) - _MOST_FILES_NAMED
    return (
        f"The user {verb} your recent changes to {named}"
        + (f" and {rest} more files" if rest > 0 else "")
        + f". Read a file again before you change it. {caveat}"
    )
