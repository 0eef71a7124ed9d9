"""A conversation in memory, which is brought up to date by reading only what is new."""

from typing import Any

from runably_engine._checkpoint import read_from_checkpoint
from runably_engine._journals import Journals
from runably_models import (
    ConversationId,
    Entry,
    ExitReason,
    Request,
    RunClosed,
    RunId,
    RunResult,
    Transcript,
    result_of,
)
from runably_storage import RecordStore

_OVERTAKEN = RunClosed(ExitReason.INTERRUPTED)


class Replica:
    def __init__(
        self, records: RecordStore, reader: Journals, conversation: ConversationId
    ) -> None:
        self.conversation = conversation
        self.transcript = Transcript()
        self.length = 0
        """The position in the journal that the transcript has come to."""
        self.leased = False
        """While it is, every change is made here first, so the store has nothing newer."""
        self.awaited: RunId | None = None
        self.result: RunResult[Any] | None = None
        """That of the awaited run, kept as its exit goes by, whatever follows."""
        self._records = records
        self._reader = reader

    def apply(self, entry: Entry) -> None:
        transcript = self.transcript
        if transcript.run == self.awaited and transcript.run_is_open:
            if type(entry) is RunClosed:
                self.result = result_of(self.conversation, transcript, entry)
            elif type(entry) is Request and entry.run != self.awaited:  # After a crash.
                self.result = result_of(self.conversation, transcript, _OVERTAKEN)
        transcript.apply(entry)
        self.length += 1

    async def catch_up(self) -> Transcript:
        while not self.leased:
            transcript, start = self.transcript, self.length
            if start:
                entries = await self._reader.read_entries(self.conversation, start)
            else:
                start, entries = await read_from_checkpoint(
                    self._records, self._reader, self.conversation
                )
            # Another task may have read meanwhile, or a failed write have spoilt the transcript.
            if transcript is self.transcript and not 0 < self.length < start:
                self.length = self.length or start
                for entry in entries[self.length - start :]:
                    self.apply(entry)
                break
        return self.transcript

    def spoil(self) -> None:
        """The transcript holds entries that the store never took, so it must be read afresh."""
        self.transcript, self.length, self.result = Transcript(), 0, None
