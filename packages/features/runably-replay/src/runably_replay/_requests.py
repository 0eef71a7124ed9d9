"""Rebuilds a conversation's requests from its journal."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from runably_llm import EncodingCache, LlmRequest
from runably_loop import History, request_of
from runably_models import (
    AsideAsked,
    CacheBreak,
    ConversationId,
    Entry,
    HistoryReplaced,
    InvalidInputError,
    Message,
    MessageAdded,
    MessageId,
    Role,
    RunOpened,
    SetupChanged,
    TextRemoved,
    Transcript,
)


class SentRequest(Struct, frozen=True):
    """A request as the model's client was given it."""

    turn: int
    """Counts the conversation's requests for a reply, from 1."""
    reply: MessageId | None
    """The message that answered it. None for the summary that was asked for before this turn."""
    model: str | None
    request: LlmRequest
    breaks: tuple[CacheBreak, ...] = ()
    """Why it does not extend the request before it, if it does not."""


class Reader:
    """Goes through a journal as the loop did when it wrote it."""

    def __init__(self, conversation: ConversationId) -> None:
        self.transcript = Transcript()
        self.turns = 0
        self._conversation = conversation
        self._history: History | None = None
        self._texts: dict[str, str] = {}
        self._setup: LlmRequest | None = None
        self._breaks: tuple[CacheBreak, ...] = ()
        self._rebuilt = False

    @property
    def history(self) -> History:
        self._history = self._history or History(self.transcript, self.record, EncodingCache())
        return self._history

    def request_at(self, entry: Entry) -> SentRequest | None:
        """The request that an entry stands for, if any. Ask before the entry is recorded."""
        match entry:
            case MessageAdded(Message(id=reply, role=Role.ASSISTANT, parts=(), finish=None)):
                self.turns += 1
                return self._sent(self.turns, reply, self.history.messages, self.history.prompts)
            case AsideAsked(shared, question):
                messages = [*self.history.messages[:shared], question]
                return self._sent(self.turns + 1, None, messages, frozenset())
            case _:
                return None

    def record(self, entry: Entry) -> None:
        try:
            self.transcript.apply(entry)
        except LookupError as error:  # A file may have been edited.
            raise self._cannot("its entries are out of order") from error
        if isinstance(entry, HistoryReplaced | RunOpened | TextRemoved):
            self._history = None
        elif isinstance(entry, SetupChanged) and "refusal" not in entry.breaks:
            self._texts |= entry.texts
            self._breaks += entry.breaks
            try:
                self._setup = request_of(entry, self._texts)
            except ValueError as error:
                raise self._cannot("the instructions or tools stored with it are lost") from error

    def check_rebuilt(self) -> None:
        if self.turns and not self._rebuilt:
            raise self._cannot("it was stored in format 1, without its instructions and tools")

    def _sent(
        self,
        turn: int,
        reply: MessageId | None,
        messages: Sequence[Message],
        prompts: frozenset[MessageId],
    ) -> SentRequest | None:
        if not (self._setup and (setup := self.transcript.setup)):
            return None
        breaks, self._breaks, self._rebuilt = self._breaks, (), True
        request = replace(self._setup, messages=tuple(messages), prompts=prompts)
        return SentRequest(turn, reply, setup.model, request, breaks)

    def _cannot(self, why: str) -> InvalidInputError:
        return InvalidInputError(
            f"The requests of {self._conversation!r} cannot be rebuilt: {why}."
        )


def requests_in(conversation: ConversationId, entries: Sequence[Entry]) -> list[SentRequest]:
    reader, found = Reader(conversation), list[SentRequest]()
    for entry in entries:
        if sent := reader.request_at(entry):
            found.append(sent)
        elif isinstance(entry, SetupChanged) and "refusal" in entry.breaks:
            found[-1] = replace(found[-1], breaks=(*found[-1].breaks, "refusal"))
        reader.record(entry)
    reader.check_rebuilt()
    return found
