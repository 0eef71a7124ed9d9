"""What was decided of each call, as far as the journal shows it."""

from collections.abc import Sequence

from runably_loop import Ruling
from runably_models import (
    AbortReason,
    Approval,
    CallAnswered,
    CallParked,
    CallSettled,
    CallStarted,
    Entry,
    PartId,
    Resource,
    ToolAborted,
    ToolPart,
    WaitId,
)


class Verdicts:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._stored: dict[PartId, Ruling] = {}
        self._always: set[PartId] = set()
        self._granted: list[Resource | None] = []
        parts: dict[WaitId, PartId] = {}
        for entry in entries:
            match entry:
                case CallParked(wait):
                    parts[wait.id] = wait.part
                    asked = isinstance(wait.request, Approval)
                    self._stored.setdefault(wait.part, "asked" if asked else "allowed")
                case CallAnswered(answer) if answer.remember and answer.wait in parts:
                    self._always.add(parts[answer.wait])
                case CallSettled(part, ToolAborted(reason=AbortReason.DENIED), None):
                    self._stored.setdefault(part, "denied")
                case CallSettled(ran=None):
                    pass
                case CallStarted(part) | CallSettled(part):
                    self._stored.setdefault(part, "allowed")
                case _:
                    pass

    def of(self, call: ToolPart) -> Ruling | None:
        """None if no rule got to decide, or if it was asked about as a possible repeat."""
        return None if call.repeats else self._stored.get(call.id)

    def agree(self, call: ToolPart, now: Ruling, resource: Resource | None) -> bool:
        """An "always" in this conversation is no change of the rules, be it in today's or not."""
        then = self.of(call)
        if call.id in self._always:
            self._granted.append(resource)
        return then == now or ({then, now} == {"asked", "allowed"} and resource in self._granted)
