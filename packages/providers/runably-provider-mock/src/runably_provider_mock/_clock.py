"""A clock that a test moves."""

import asyncio
from collections.abc import Callable

from runably_models import InvalidInputError, Timer

_QUIET_PASSES = 100
"""How many passes of the event loop `autojump` leaves to work that needs no time."""


class _Timer:
    def __init__(
        self, pending: "list[_Timer]", due: float, delay: float, callback: Callable[[], object]
    ) -> None:
        self.due = due
        self.delay = delay
        self.callback = callback
        self._pending = pending
        pending.append(self)

    def cancel(self) -> None:
        if self in self._pending:
            self._pending.remove(self)


class FakeClock:
    """A `Clock` on which time passes only when it is told to.

    With `autojump`, it moves to each timer in turn as soon as the event loop has had a moment to
    spare. It cannot tell a sleep from a timeout, and it does not wait for threads or sockets.
    """

    def __init__(self, start: float = 1_700_000_000.0, *, autojump: bool = False) -> None:
        self.delays: list[float] = []
        """The delay of every timer that was ever set, in order."""
        self._start = start
        self._elapsed = 0.0
        self._autojump = autojump
        self._timers: list[_Timer] = []
        self._watchers: set[asyncio.Event] = set()
        self._countdown: asyncio.Handle | None = None

    @property
    def pending(self) -> int:
        """How many timers have neither fired nor been cancelled."""
        return len(self._timers)

    def now(self) -> float:
        return self._start + self._elapsed

    def call_later(self, delay: float, callback: Callable[[], object]) -> Timer:
        self.delays.append(delay)
        timer = _Timer(self._timers, self._after(max(delay, 0)), delay, callback)
        for watcher in self._watchers:
            watcher.set()
        if self._autojump:
            self._jump_after(_QUIET_PASSES)
        return timer

    def advance(self, seconds: float) -> None:
        """Fire the timers that fall due, in order. Tasks that they wake run at the next `await`."""
        if not seconds >= 0:
            raise InvalidInputError(f"A clock cannot advance by {seconds}. Pass 0 or more.")
        self._move_to(self._after(seconds))

    async def next_timer(self) -> float:
        """Wait until a timer is pending, and move to the earliest. Returns its whole delay."""
        while not self._timers:
            self._watchers.add(watcher := asyncio.Event())
            try:
                await watcher.wait()
            finally:
                self._watchers.remove(watcher)
        timer = self._earliest()
        self._move_to(timer.due)
        return timer.delay

    def _after(self, seconds: float) -> float:
        return round(self._elapsed + seconds, 9)  # So that 0.7 and 0.1 make 0.8.

    def _earliest(self) -> _Timer:
        return min(self._timers, key=lambda timer: timer.due)

    def _move_to(self, elapsed: float) -> None:
        while self._timers and (timer := self._earliest()).due <= elapsed:
            timer.cancel()
            self._elapsed = timer.due
            timer.callback()
        self._elapsed = elapsed

    def _jump_after(self, passes: int) -> None:
        if self._countdown:
            self._countdown.cancel()
        if self._timers:
            loop = asyncio.get_running_loop()
            self._countdown = loop.call_soon(
                self._jump_after, passes - 1 if passes else _QUIET_PASSES
            )
            if not passes:
                self._move_to(self._earliest().due)
