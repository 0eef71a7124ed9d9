"""What a command has used: subagents, steps and compaction too.

It is counted from events, since a run that is cancelled returns nothing.
"""

from runably_sdk import RunEnded, SessionEvent, Usage, UsageReported

_LEAST_COST = 0.0001


class Tally:
    def __init__(self) -> None:
        self.usage = Usage()
        self.cost: float | None = 0.0

    def count(self, event: SessionEvent) -> None:
        if isinstance(event, UsageReported):
            self.add(event.usage, event.cost)
        elif isinstance(event, RunEnded) and event.result.cost is None:
            self.cost = None  # A reply that reported no usage was not free.

    def add(self, usage: Usage, cost: float | None) -> None:
        self.usage += usage
        self.cost = None if self.cost is None or cost is None else self.cost + cost

    @property
    def summary(self) -> str:
        """Empty if nothing has been used."""
        if not ((usage := self.usage).input_tokens or usage.output_tokens):
            return ""
        tokens = f"{usage.input_tokens:,} tokens in{self._cached}, {usage.output_tokens:,} out"
        return f"{tokens}, {_dollars(self.cost)}"

    @property
    def brief(self) -> str:
        tokens = f"{self.usage.input_tokens:,} in · {self.usage.output_tokens:,} out"
        return self.summary and f"{tokens} · {_dollars(self.cost)}"

    @property
    def _cached(self) -> str:
        read, total = self.usage.cache_read_tokens, self.usage.input_tokens
        return f" ({100 * read // max(total, read)}% cached)" if read else ""


def _dollars(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    return f"under ${_LEAST_COST}" if 0 < cost < _LEAST_COST else f"${cost:,.4f}"
