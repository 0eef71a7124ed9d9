"""Where the conversations of a tree stand, from their journals alone and with no lease."""

from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from runably_loop import Ledger
from runably_models import (
    CallParked,
    ConversationId,
    Delegation,
    Entry,
    ErrorKind,
    ExitReason,
    MessageAdded,
    MessageId,
    NotFoundError,
    ReplyFinished,
    RunClosed,
    RunOpened,
    RunResult,
    Spent,
    Transcript,
    Usage,
    UsageAdded,
    Wait,
)
from runably_storage import MessageReader


class Stage(Enum):
    DUE = auto()
    """It, or something below it, can go on with no person."""
    PAUSED = auto()
    ENDED = auto()


def has_ended(transcript: Transcript) -> bool:
    """A run that lost its store is only cut short, even if the store came back to hear of it."""
    match transcript.closed:
        case None | RunClosed(ExitReason.WAITING_FOR_INPUT):
            return False
        case RunClosed(error=error):
            return not error or error.kind is not ErrorKind.STORAGE


def delegations(waits: Iterable[Wait]) -> dict[ConversationId, Wait]:
    return {wait.request.child: wait for wait in waits if isinstance(wait.request, Delegation)}


async def add_up(entries: Iterable[Entry], reader: MessageReader, used: Ledger) -> None:
    """What these entries used, with the subagents that they started."""
    children: set[ConversationId] = set()
    for entry in entries:
        match entry:
            case ReplyFinished(usage=usage, cost=cost) | UsageAdded(usage, cost):
                used.add(usage or Usage(), cost)
            case CallParked(Wait(request=Delegation(child))):
                children.add(child)
            case _:
                pass
    for child in sorted(children):
        with suppress(NotFoundError):
            await add_up(await reader.read_entries(child), reader, used)


class Reading:
    """One journal, as far as it has been read."""

    def __init__(self, conversation: ConversationId) -> None:
        self.conversation = conversation
        self.entries: list[Entry] = []
        self.transcript = Transcript()
        self.exits: list[tuple[int, RunResult[Any]]] = []
        """Each that a caller would be given, after the position of its entry."""
        self.prompt: MessageId | None = None
        """The last one that was stored."""
        self._announced: MessageId | None = None
        self._overtaken: RunResult[Any] | None = None
        """The result of a run that has no exit, should the announced prompt be stored."""

    def add(self, entry: Entry) -> None:
        transcript = self.transcript
        transcript.apply(entry)
        match entry:
            case RunOpened(prompt=prompt):
                self._announced, self._overtaken = prompt, None
                at_rest = self.exits and self.exits[-1][0] == len(self.entries) - 1
                if prompt and transcript.messages and not at_rest:
                    text = transcript.reply_text
                    self._overtaken = RunResult(self.conversation, ExitReason.INTERRUPTED, text)
            case MessageAdded(message) if message.id == self._announced:
                self.prompt = message.id
                if self._overtaken:
                    self.exits.append((len(self.entries), self._overtaken))
            case RunClosed(exit_reason, error, below):
                paused = exit_reason is ExitReason.WAITING_FOR_INPUT
                if below or has_ended(transcript) or (paused and not transcript.awaits_children):
                    text, waits = transcript.reply_text, below or transcript.waits
                    run = RunResult[Any](
                        self.conversation, exit_reason, text, waits=waits, error=error
                    )
                    self.exits.append((len(self.entries), run))
            case _:
                pass
        self.entries.append(entry)


class Survey:
    """Each look reads only what was added since the last."""

    def __init__(self, reader: MessageReader) -> None:
        self.readings: dict[ConversationId, Reading] = {}
        self._reader = reader

    async def read(self, conversation: ConversationId) -> Reading:
        reading = self.readings.setdefault(conversation, Reading(conversation))
        known = len(reading.entries)
        entries = await self._reader.read_entries(conversation, known)
        for entry in entries[len(reading.entries) - known :]:  # Another task may have looked too.
            reading.add(entry)
        return reading

    async def find(self, conversation: ConversationId) -> Reading | None:
        try:
            return await self.read(conversation)
        except NotFoundError:
            return None

    async def stage(self, conversation: ConversationId) -> Stage:
        reading = await self.find(conversation)
        if not reading or has_ended(transcript := reading.transcript):
            return Stage.ENDED
        closed, waits = transcript.closed, transcript.waits
        stages = {await self.stage(child) for child in delegations(waits)}
        if not closed or not waits or stages - {Stage.PAUSED}:
            return Stage.DUE
        told = not stages or closed.waits_below == self.for_people(waits)
        return Stage.PAUSED if told else Stage.DUE

    def for_people(self, waits: Iterable[Wait]) -> tuple[Wait, ...]:
        """These, with each for a child replaced by what the child waited for when last read."""
        found: list[Wait] = []
        for wait in waits:
            if isinstance(wait.request, Delegation):
                found += self.for_people(self.readings[wait.request.child].transcript.waits)
            else:
                found.append(wait)
        return tuple(found)

    async def spent(self, top: ConversationId, *, without: ConversationId) -> Spent:
        """By a conversation and the children that have not yet reported to it."""
        if top == without or not (reading := await self.find(top)):
            return Spent()
        total = reading.transcript.spent
        for child in delegations(reading.transcript.waits):
            total += await self.spent(child, without=without)
        return total

    async def subagents(self, top: ConversationId, *, whole: bool = False) -> int:
        """How many were started below a conversation for its present task, or ever."""
        transcript = reading.transcript if (reading := await self.find(top)) else Transcript()
        messages = transcript.messages[0 if whole else transcript.task_start :]
        children = [call.child for message in messages for call in message.calls if call.child]
        return sum([1 + await self.subagents(child, whole=True) for child in children])
