"""The waits that no person is needed for."""

import time
from collections.abc import Iterable

from runably_sdk import OutsideResult, Until, Wait

SHORT_SLEEP = 300.0
"""The most seconds that a command stays for. A session stays for any time."""


def for_a_person(waits: Iterable[Wait]) -> tuple[Wait, ...]:
    return tuple(wait for wait in waits if not isinstance(wait.request, Until | OutsideResult))


def first_sleeper(waits: Iterable[Wait]) -> Wait | None:
    asleep = (wait for wait in waits if isinstance(wait.request, Until))
    return min(asleep, key=seconds_left, default=None)


def seconds_left(wait: Wait) -> float:
    """A little more, since the event loop's clock is not the one that decides."""
    return (wait.until or 0) - time.time() + 0.01
