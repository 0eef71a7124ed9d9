"""Changes a conversation, and emits the event that goes with each change."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from runably_event import MessageEnded, MessageStarted, SessionEvent, TextWithdrawn, ToolEnded
from runably_loop import _results
from runably_loop._spec import Journal
from runably_models import (
    CallSettled,
    ConversationId,
    FinishReason,
    Message,
    MessageAdded,
    PartId,
    Period,
    ReplyFinished,
    Role,
    TextRemoved,
    ToolPart,
    ToolResult,
)

_MOVED_ON = "The user sent a new message instead."


class Recorder:
    """It needs no model and no tools, so any process that holds the conversation can use it."""

    def __init__(
        self, conversation: ConversationId, journal: Journal, emit: Callable[[SessionEvent], None]
    ) -> None:
        self.conversation = conversation
        self.journal = journal
        self.transcript = journal.transcript
        self.record = journal.record
        self.emit = emit
        self.held_results: dict[PartId, ToolResult] = {}
        """Results that must not be stored ahead of a call that waits."""

    def add_message(self, message: Message) -> None:
        self.record(MessageAdded(message))
        self.emit(MessageStarted(self.conversation, message.id, message.role))
        self.emit(MessageEnded(self.conversation, message))

    def add_prompt(self, message: Message) -> None:
        """A new message overtakes the calls that are left."""
        self.abandon_calls(_MOVED_ON)
        self.add_message(message)

    def finish_cut_reply(self) -> None:
        """End a reply that a crash left open."""
        messages = self.transcript.messages
        if messages and messages[-1].role is Role.ASSISTANT and messages[-1].finish is None:
            self.record(ReplyFinished(FinishReason.BROKEN_OFF))
            self.emit(MessageEnded(self.conversation, self.transcript.messages[-1]))

    def withdraw_loose_text(self) -> bool:
        """Take back what the last reply left unfinished. False if there is nothing to."""
        if text := self.transcript.loose_text:
            self.record(TextRemoved())
            self.emit(TextWithdrawn(self.conversation, self.transcript.messages[-1].id, text))
        return bool(text)

    def settle(
        self, call: ToolPart, result: ToolResult, label: str, ran: Period | None = None
    ) -> None:
        if call.inner:
            for each in call.inner:
                if not each.result:
                    self._abandon(each)
            result = _results.of_script(self.transcript.call(call.id), result)
        if call.changed_arguments is not None and not call.script:
            arguments = msgspec.json.encode(call.changed_arguments).decode()
            note = f"The user changed this call's arguments to {arguments}."
            result = replace(result, text=f"{note}\n{result.text}")
        self.record(CallSettled(call.id, result, ran, call.script is not None))
        self.emit(ToolEnded(self.conversation, call.id, call.name, label, result, ran))

    def abandon_calls(self, decline_with: str | None = None) -> None:
        for call in self.transcript.unsettled:
            self._abandon(self.transcript.call(call.id), decline_with)

    def _abandon(self, call: ToolPart, decline_with: str | None = None) -> None:
        if call.wait and decline_with:
            result = _results.declined(call.wait.request, decline_with)
        else:
            result = self.held_results.pop(call.id, None) or _results.abandoned(call)
        self.settle(call, result, call.label)

    def wind_up(self) -> None:
        """Leave the history sendable, with nothing open and no prompt lost."""
        self.finish_cut_reply()
        self.abandon_calls()
        self.add_deferred()

    def add_deferred(self) -> None:
        for message in self.transcript.deferred:
            self.add_prompt(message)
