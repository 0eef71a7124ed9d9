"""The events that a journal's entries stand for, as far as the journal knows them."""

from collections.abc import Iterator

from runably_event import (
    CacheBroken,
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
    ChildCounted,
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
    SetupChanged,
    Tally,
    TextDelta,
    TextPart,
    TextRemoved,
    ToolPart,
    Transcript,
    WaitId,
    result_of,
)
from runably_runner._drafts import Draft


class EventReplay:
    def __init__(self, conversation: ConversationId, parent: Parent | None) -> None:
        self.transcript = Transcript()
        self._conversation = conversation
        self._parent = parent
        self._announced: set[WaitId] = set()
        self._ahead: TextDelta | ReasoningDelta | None = None
        """What drafts have shown of a part that the journal does not have yet."""

    @property
    def in_a_reply(self) -> bool:
        messages = self.transcript.messages
        return bool(messages) and messages[-1].role is Role.ASSISTANT and not messages[-1].finish

    def events_of_draft(self, draft: Draft) -> Iterator[SessionEvent]:
        """None unless it is of the very next part, and joins on to what has been shown."""
        reply, shown = self.transcript.messages[-1], self._ahead.text if self._ahead else ""
        fits = (draft.message, draft.part) == (reply.id, len(reply.parts))
        if fits and draft.offset <= len(shown) < draft.offset + len(draft.delta.text):
            new, kind = draft.delta.text[len(shown) - draft.offset :], type(draft.delta)
            self._ahead = kind(shown + new)
            yield MessageUpdated(self._conversation, reply.id, kind(new))

    def withdraw_draft(self) -> Iterator[SessionEvent]:
        """The part will never be stored: it was void, or its driver died."""
        ahead, self._ahead = self._ahead, None
        if isinstance(ahead, TextDelta):
            yield TextWithdrawn(self._conversation, self.transcript.messages[-1].id, ahead.text)

    def skip(self, entry: Entry) -> None:
        if isinstance(entry, ChildCounted):  # It may have been started before the first entry read.
            self.transcript.children.setdefault(entry.child, Tally())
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
        elif isinstance(entry, Request | ReplyFinished):
            yield from self.withdraw_draft()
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
            case SetupChanged(breaks=causes) if causes:
                yield CacheBroken(here, causes)
            case ReplyFinished():
                yield MessageEnded(here, transcript.messages[-1])
            case _:
                pass

    def _events_of_part(self, part: Part) -> Iterator[SessionEvent]:
        here, message = self._conversation, self.transcript.messages[-1].id
        match part:
            case TextPart(text) | ReasoningPart(text):
                kind = TextDelta if isinstance(part, TextPart) else ReasoningDelta
                if isinstance(self._ahead, kind) and text.startswith(self._ahead.text):
                    text, self._ahead = text[len(self._ahead.text) :], None
                yield from self.withdraw_draft()
                if text:
                    yield MessageUpdated(here, message, kind(text))
            case ToolPart():
                yield from self.withdraw_draft()
                yield ToolStarted(here, part.id, part.name, message, part.script)
            case _:
                pass
