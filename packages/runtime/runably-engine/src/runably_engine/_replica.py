"""A conversation in memory, which is brought up to date by reading only what is new."""

from typing import Any

from runably_engine._checkpoint import read_from_checkpoint
from runably_engine._journals import Journals
from runably_engine._recent import Kept, Recent
from runably_llm import EncodingCache
from runably_models import (
    ConversationId,
    Ended,
    Entry,
    ExitReason,
    HistoryReplaced,
    Request,
    RunClosed,
    RunId,
    RunResult,
    Transcript,
    result_of,
    standing,
)
from runably_storage import RecordStore

_MILESTONES = (RunClosed, Request, HistoryReplaced)
_OVERTAKEN = RunClosed(ExitReason.INTERRUPTED)


class Replica:
    def __init__(
        self, records: RecordStore, reader: Journals, recent: Recent, conversation: ConversationId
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
        self.encodings = EncodingCache()
        self._records = records
        self._reader = reader
        self._recent = recent
        self._kept: Kept | None = None
        self._request_at: int | None = None
        self._last: Entry | None = None
        self._compacted = False

    def apply(self, entry: Entry) -> None:
        if isinstance(entry, _MILESTONES):
            self._note(entry)
        self.transcript.apply(entry)
        self.length, self._last = self.length + 1, entry

    def _note(self, entry: RunClosed | Request | HistoryReplaced) -> None:
        transcript = self.transcript
        is_awaited = transcript.run == self.awaited and transcript.run_is_open
        if isinstance(entry, Request):
            self._request_at = self.length
            if is_awaited and entry.run != self.awaited:  # After a crash.
                self.result = result_of(self.conversation, transcript, _OVERTAKEN)
        elif isinstance(entry, HistoryReplaced):
            self._compacted |= bool(transcript.messages)
        elif is_awaited:
            self.result = result_of(self.conversation, transcript, entry)

    async def catch_up(self) -> Transcript:
        kept = None if self.length or self.leased else self._recent.take(self.conversation)
        if kept and await self._start_from(kept):
            return self.transcript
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

    def put_by(self) -> None:
        """Keep it for the next message, if its run has ended. It may not be used after this.

        One that waits is not kept, since a pause holds nothing. Nor is one that was compacted,
        which a load from the checkpoint makes shorter.
        """
        ended = isinstance(standing(self.transcript, {}), Ended)
        if ended and self._last and self._request_at is not None and not self._compacted:
            weight = (self._kept.weighed, self._kept.size) if self._kept else ()
            kept = Kept(
                self.transcript, self.length, self._request_at, self._last, self.encodings, *weight
            )
            self._recent.put(self.conversation, kept)

    async def _start_from(self, kept: Kept) -> bool:
        """Only if the journal is still the one that it was made from."""
        request = await self._reader.read_entries(self.conversation, kept.request_at, 1)
        since = await self._reader.read_entries(self.conversation, kept.length - 1)
        found = [*request, *since[:1]]
        if found != [kept.transcript.request, kept.last] or self.length or self.leased:
            return False
        self.transcript, self.length = kept.transcript, kept.length
        self._request_at, self._last = kept.request_at, kept.last
        self.encodings, self._kept = kept.encodings.for_the_next_run(), kept
        for entry in since[1:]:
            self.apply(entry)
        return True

    def spoil(self) -> None:
        """The transcript holds entries that the store never took, so it must be read afresh."""
        self.transcript, self.length, self.result = Transcript(), 0, None
        self._kept = self._last = None
