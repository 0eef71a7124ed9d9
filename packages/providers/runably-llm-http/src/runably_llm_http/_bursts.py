"""Deltas that came in one read are passed on as one, which delays none of them."""

from itertools import groupby
from operator import attrgetter
from typing import Any

from runably_models import ReasoningDelta, StreamEvent, TextDelta, ToolCallChunk

_text, _index, _opaque = attrgetter("text"), attrgetter("index"), attrgetter("opaque")


def merged(events: list[StreamEvent]) -> list[StreamEvent]:
    if len(events) < 2:
        return events
    result: list[Any] = []
    for kind, run in groupby(events, type):
        if kind is TextDelta:
            result.append(TextDelta("".join(map(_text, run))))
        elif kind is ToolCallChunk:
            for index, pieces in groupby(run, _index):
                result.append(ToolCallChunk(index, "".join(map(_text, pieces))))
        elif kind is ReasoningDelta:
            for opaque, pieces in groupby(run, _opaque):  # One that has it ends a part.
                alike = list(pieces)
                result += alike if opaque else [ReasoningDelta("".join(map(_text, alike)))]
        else:
            result += run
    return result
