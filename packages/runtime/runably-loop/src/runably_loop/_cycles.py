"""Notices an agent that makes the same calls, with the same results, over and over."""

from collections import deque
from collections.abc import Sequence

from runably_models import Message, ToolPart, ToolSuccess

_LONGEST_PERIOD = 5
_REPEATS = 5


class CycleGuard:
    """Reads the transcript from `start` on, so that a pause or a restart hides no cycle."""

    def __init__(self, start: int) -> None:
        self._seen = start
        self._strikes = 0
        self._recent: deque[object] = deque(maxlen=_LONGEST_PERIOD * _REPEATS)

    def review(self, messages: Sequence[Message]) -> int:
        """How many replies have been caught in a cycle, if the last one was. Otherwise 0."""
        caught = False
        for message in messages[self._seen :]:
            calls = message.calls
            self._recent.extend(map(_signature, calls))
            caught = bool(calls) and self._ends_in_a_cycle()
            self._strikes += caught
        self._seen = len(messages)
        return self._strikes if caught else 0

    def _ends_in_a_cycle(self) -> bool:
        recent = list(self._recent)
        return recent.count(recent[-1]) >= _REPEATS and any(
            recent[-period * _REPEATS :] == recent[-period:] * _REPEATS
            for period in range(1, len(recent) // _REPEATS + 1)
        )


def _signature(call: ToolPart) -> object:
    # The result is part of it, since polling whose results keep changing is progress.
    result = call.result
    attachments = result.attachments if isinstance(result, ToolSuccess) else ()
    return call.fingerprint(), result and result.text, attachments
