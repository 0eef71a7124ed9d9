"""When each reply streamed and each call ran, on one axis."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from runably_cli._speakers import agent_name
from runably_cli._transcripts._record import Record
from runably_sdk import Message, Period, Role, ToolPart

_LONGEST_GAP = 2.0
_GAP_SHARE = 0.04


class Lane(NamedTuple):
    subject: Message | ToolPart
    agent: str
    depth: int
    period: Period | None
    """None if it never ran, or a crash hid its end."""

    @property
    def asked_at(self) -> float | None:
        """When the model had finished writing the call."""
        return self.subject.written_at if isinstance(self.subject, ToolPart) else None


def lanes(record: Record, messages: Iterable[Message], depth: int = 0) -> Iterator[Lane]:
    agent = agent_name(record.conversation)
    for reply in (message for message in messages if message.role is Role.ASSISTANT):
        end = reply.finished_at
        yield Lane(reply, agent, depth, None if end is None else Period(reply.created_at, end))
        for call in reply.all_calls:
            # The time of a call that delegates is in its subagent's lanes.
            child = record.child_of(call)
            yield Lane(call, agent, depth, None if child else call.ran)
            if child:
                yield from lanes(child, child.messages, depth + 1)


class Axis:
    """A long time in which nothing ran is drawn short, or a night's wait would hide all else."""

    def __init__(self, of: Sequence[Lane]) -> None:
        periods = [(lane.period.start, lane.period.end) for lane in of if lane.period]
        periods += [(lane.asked_at, lane.asked_at) for lane in of if lane.asked_at is not None]
        self._busy: list[Period] = []
        for start, end in sorted(periods):
            if self._busy and start - self._busy[-1].end <= _LONGEST_GAP:
                self._busy[-1] = Period(self._busy[-1].start, max(end, self._busy[-1].end))
            else:
                self._busy.append(Period(start, end))
        self.seconds = sum(each.end - each.start for each in self._busy)
        """Without the gaps."""
        gap, self._offsets = self.seconds * _GAP_SHARE, [0.0]
        for each in self._busy:
            self._offsets.append(self._offsets[-1] + each.end - each.start + gap)
        self._length = self._offsets[-1] - gap

    @property
    def gaps(self) -> list[Period]:
        pairs = zip(self._busy, self._busy[1:], strict=False)
        return [Period(before.end, after.start) for before, after in pairs]

    def place(self, time: float) -> float:
        """From 0 to 1, for a time in one of the lanes."""
        index = bisect_right(self._busy, time, key=lambda each: each.start) - 1
        return (self._offsets[index] + time - self._busy[index].start) / (self._length or 1)
