"""The events that a journal's entries stand for, as far as the journal knows them."""

from collections.abc import Iterator
from typing import Any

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
)


class Narrator:
    def __init__(self, conversation: ConversationId) -> None:
        self.transcript = Transcript()
        self._conversation = conversation
        self._run = RunId("")
        self._ledger = Ledger()

    def absorb(self, entry: Entry) -> None:
        self.transcript.apply(entry)
        match entry:
            case RunOpened(run):
                self._run, self._ledger = run, Ledger()
            case ReplyFinished(usage=usage, cost=cost) | UsageAdded(usage, cost):
                self._ledger.add(usage or Usage(), cost)
            case _:
                pass

    def tell(self, entry: Entry) -> Iterator[SessionEvent]:
        here, transcript = self._conversation, self.transcript
        if isinstance(entry, CallSettled):
            call = transcript.call(entry.part)
            yield ToolEnded(here, call.id, call.name, call.label, entry.result)
        announced = transcript.announced
        self.absorb(entry)
        match entry:
            case RunOpened(run):
                yield RunStarted(here, run)
            case MessageAdded(message):
                yield MessageStarted(here, message.id, message.role)
                if message.role is Role.USER:
                    yield MessageEnded(here, message)
            case PartAdded(part):
                yield from self._tell_part(part)
            case ReplyFinished():
                yield MessageEnded(here, transcript.messages[-1])
            case CallAnswered(answer):
                yield WaitAnswered(here, answer)
            case RunClosed(exit_reason, error):
                waits, ledger = transcript.waits, self._ledger
                yield from (WaitOpened(here, wait) for wait in waits if wait not in announced)
                result = RunResult[Any](
                    here,
                    exit_reason,
                    transcript.reply_text,
                    ledger.usage,
                    waits,
                    error,
                    (),
                    ledger.cost,
                )
                yield RunEnded(here, self._run, result)
            case _:
                pass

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
