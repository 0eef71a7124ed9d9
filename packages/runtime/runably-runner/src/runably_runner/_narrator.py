"""The events that a journal's entries stand for, as far as the journal knows them."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from runably_event import (
    MessageEnded,
    MessageStarted,
    MessageUpdated,
    RunEnded,
    RunStarted,
    SessionEvent,
    ToolEnded,
    ToolStarted,
    WaitAnswered,
    WaitOpened,
)
from runably_loop import Ledger
from runably_models import (
    CallAnswered,
    CallSettled,
    ConversationId,
    Entry,
    MessageAdded,
    Parent,
    Part,
    PartAdded,
    ReasoningDelta,
    ReasoningPart,
    ReplyFinished,
    Role,
    RunClosed,
    RunId,
    RunOpened,
    RunResult,
    TextDelta,
    TextPart,
    ToolPart,
    Transcript,
    Usage,
    UsageAdded,
    WaitId,
)


class Narrator:
    def __init__(self, conversation: ConversationId) -> None:
        self.transcript = Transcript()
        self.run = RunId("")
        self.parent: Parent | None = None
        self.told: set[RunId] = set()
        """The runs whose events the reader has had from elsewhere."""
        self._conversation = conversation
        self._ledger = Ledger()
        self._between_runs = True
        self._announced: set[WaitId] = set()

    def absorb(self, entry: Entry) -> None:
        self.transcript.apply(entry)
        match entry:
            case RunOpened(run):
                self._ledger = self._ledger if run == self.run else Ledger()
                self.run, self._between_runs = run, False
            case ReplyFinished(usage=usage, cost=cost) | UsageAdded(usage, cost):
                self._ledger.add(usage or Usage(), cost)
            case RunClosed(waits_below=below):
                self._between_runs = True
                if below or not self.transcript.awaits_children:
                    self._announced = {wait.id for wait in below or self.transcript.waits}
            case _:
                pass

    def tell(self, entry: Entry) -> list[SessionEvent]:
        if isinstance(entry, CallAnswered):
            by_the_host = self._between_runs and not entry.answer.result
            self.absorb(entry)
            return [WaitAnswered(self._conversation, entry.answer)] if by_the_host else []
        events = list(self._events_of(entry))
        return [] if self.run in self.told else events

    def _events_of(self, entry: Entry) -> Iterator[SessionEvent]:
        here, transcript, earlier_run = self._conversation, self.transcript, self.run
        if isinstance(entry, CallSettled):
            call = transcript.call(entry.part)
            yield ToolEnded(here, call.id, call.name, call.label, entry.result, entry.ran)
        elif isinstance(entry, RunClosed):
            yield from self._tell_close(entry)
        self.absorb(entry)
        match entry:
            case RunOpened(run, agent=agent, model=model) if run != earlier_run:
                yield RunStarted(here, run, agent, model, self.parent)
            case MessageAdded(message):
                yield MessageStarted(here, message.id, message.role)
                if message.role is Role.USER:
                    yield MessageEnded(here, message)
            case PartAdded(part):
                yield from self._tell_part(part)
            case ReplyFinished():
                yield MessageEnded(here, transcript.messages[-1])
            case _:
                pass

    def _tell_close(self, entry: RunClosed) -> Iterator[SessionEvent]:
        here, transcript, ledger = self._conversation, self.transcript, self._ledger
        if transcript.awaits_children and not entry.waits_below:
            return
        waits = entry.waits_below or transcript.waits
        for wait in waits:
            if wait.id not in self._announced:
                yield WaitOpened(wait.conversation, wait)
        text = transcript.reply_text
        result = RunResult[Any](here, entry.exit, text, ledger.usage, waits, entry.error)
        yield RunEnded(here, self.run, replace(result, cost=ledger.cost))

    def _tell_part(self, part: Part) -> Iterator[SessionEvent]:
        here, message = self._conversation, self.transcript.messages[-1].id
        match part:
            case TextPart(text):
                yield MessageUpdated(here, message, TextDelta(text))
            case ReasoningPart(text) if text:
                yield MessageUpdated(here, message, ReasoningDelta(text))
            case ToolPart():
                yield ToolStarted(here, part.id, part.name, message)
            case _:
                pass
