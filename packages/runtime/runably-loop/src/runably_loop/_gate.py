"""A first-come reader/writer gate, which keeps a turn's effects in the order the model asked.

A call's ticket is a place in line, which knows only the place before it. Places are entered and
left in order, so "the one before has left" means that all before have, and no queue is needed.

A call that waits for a person leaves its place *occupied*. Later calls that could not overlap it
are then *held*: told that they will not run in this run, rather than left to wait.
"""

from runably_plumbing import Latch

READERS = "concurrency-safe calls"


class GateTicket:
    def __init__(self, previous: "GateTicket | None") -> None:
        self._previous = previous
        self._entered = Latch()
        self._left = Latch()
        self._group: str | None = None
        self.is_first = previous is None
        self.held = False
        self._occupied = False  # This place, or any before it.

    async def enter(self, group: str | None) -> None:
        """Wait until it is this call's turn, or it is `held`. Only the first entry counts.

        Neighbours of one group overlap. A call of no group runs alone.
        """
        if self._entered.is_set:
            return
        self._group = group
        if previous := self._previous:
            await previous._entered.wait()
            if group and group == previous._group:
                self.held = previous.held
            else:
                await previous._left.wait()
                self.held = previous._occupied
        self._entered.set()

    async def wait_for_earlier_calls(self) -> None:
        if self._previous:
            await self._previous._left.wait()

    def leave(self, *, occupied: bool) -> None:
        """Call it after `wait_for_earlier_calls`."""
        self._occupied = occupied or bool(self._previous and self._previous._occupied)
        self._previous = None
        self._left.set()
