"""The events that a journal's entries stand for, as far as the journal knows them."""

from collections.abc import Iterator

from runably_event import (
    MessageEnded,
    MessageStarted,
    MessageUpdated,
    RunEnded,
    RunStarted,
    SessionEvent,
    TextWithdrawn,
    ToolEnded,
    ToolStarted,
    WaitAnswered,
    WaitOpened,
)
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
    Request,
    Role,
    RunClosed,
    TextDelta,
    TextPart,
    TextRemoved,
    ToolPart,
    Transcript,
    WaitId,
    result_of,
)


class EventReplay:
    def __init__(self, conversation: ConversationId, parent: Parent | None) -> None:
        self.transcript = Transcript()
        self._conversation = conversation
        self._parent = parent
        self._announced: set[WaitId] = set()

    def skip(self, entry: Entry) -> None:
        self.transcript.apply(entry)
        if isinstance(entry, RunClosed):
            self._announced = {wait.id for wait in entry.waits_below or self.transcript.waits}

    def events_of(self, entry: Entry) -> Iterator[SessionEvent]:
        here, transcript, earlier_run = self._conversation, self.transcript, self.transcript.run
        if isinstance(entry, CallSettled):
            call = transcript.call(entry.part)
            yield ToolEnded(here, call.id, call.name, call.label, entry.result, entry.ran)
        elif isinstance(entry, TextRemoved):
            yield TextWithdrawn(here, transcript.messages[-1].id, transcript.loose_text)
        announced, at_rest = self._announced, transcript.parked
        self.skip(entry)
        match entry:
            case Request(run, agent=agent, model=model) if run != earlier_run:
                yield RunStarted(here, run, agent, model, self._parent)
            case CallAnswered(answer) if not answer.result and (
                at_rest or answer.wait in announced
            ):
                yield WaitAnswered(here, answer)
            case RunClosed():
                result = result_of(here, transcript, entry)
                opened = (wait for wait in result.waits if wait.id not in announced)
                yield from (WaitOpened(wait.conversation, wait) for wait in opened)
                yield RunEnded(here, result.id, result)
            case MessageAdded(message):
                yield MessageStarted(here, message.id, message.role)
                if message.role is Role.USER or message.finish:
                    yield MessageEnded(here, message)
            case PartAdded(part):
                yield from self._events_of_part(part)
            case ReplyFinished():
                yield MessageEnded(here, transcript.messages[-1])
            case _:
                pass

    def _events_of_part(self, part: Part) -> Iterator[SessionEvent]:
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
