"""Notices an agent that makes the same calls, with the same results, over and over."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from runably_models import Message, ToolFailure, ToolPart, ToolSuccess, lazy_regex
from runably_tool import Tool

_LONGEST_PERIOD = 5
_REPEATS = 5
_INCIDENTAL = lazy_regex(
    r"(?<![\w.:])(?:"
    r"(?:\d+[hm])*\d[\d.,]* ?(?:[nµum]?s|m?secs?|(?:milli)?seconds?|m|mins?|minutes?)\b"  # 1m2.5s
    r"|(?:[\d-]{10}T)?\d\d?:\d\d(?::\d\d(?:[.,]\d+)?|\.\d+)"  # 12:00:07, 00:01.25
    r"|(?i:duration|elapsed|time)\w*[:= ]+\d[\d.]*(?![\w:])"  # duration_ms: 1.5
    r"|bash-\w+\.log|[\d,]+ characters are left out"  # The note on output that is set aside.
    r")"
)
REPEATED_EFFECT = (
    f"This call did not run: the same reply has made it {_REPEATS} times already, which looks like "
    "a loop. Read those results, and make it again only if it is really needed."
)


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


class ReplyRepeats:
    """Within one reply the model has seen no result, so only the calls are compared."""

    def __init__(self) -> None:
        self._made: dict[bytes, int] = {}

    def is_a_loop(self, call: ToolPart, tool: Tool | None) -> bool:
        """Count a call. True if it has an effect, and has been made too often."""
        fingerprint = call.fingerprint()
        times = self._made[fingerprint] = self._made.get(fingerprint, 0) + 1
        if not tool or times <= _REPEATS:
            return False
        with suppress(Exception):  # The arguments have not been checked yet.
            return not tool.is_read_only({**tool.defaults, **call.arguments})
        return True


def _signature(call: ToolPart) -> object:
    # The result is part of it, since polling whose results keep changing is progress.
    result = call.result
    if isinstance(result, ToolFailure):  # To fail faster is no progress.
        return call.fingerprint(), _INCIDENTAL.sub("", result.text)
    attachments = result.attachments if isinstance(result, ToolSuccess) else ()
    return call.fingerprint(), result and result.text, attachments
