"""What a command has used: subagents, steps and compaction too.

It is counted from events, since a run that is cancelled returns nothing.
"""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress

from runably_sdk import (
    ConversationId,
    RunablyError,
    RunablySDK,
    RunEnded,
    SessionEvent,
    Usage,
    UsageReported,
)


class Tally:
    def __init__(self) -> None:
        self.usage = Usage()
        self.cost: float | None = 0.0
        self._runs: list[tuple[ConversationId, float | None]] = []

    @asynccontextmanager
    async def counting(self, sdk: RunablySDK) -> AsyncGenerator[None]:
        sdk.subscribe(self._count)
        try:
            yield
        finally:
            self.cost = None
            with suppress(RunablyError):  # With a store that has failed, it stays unknown.
                self.cost = await self._add_up(sdk)

    def _count(self, event: SessionEvent) -> None:
        if isinstance(event, UsageReported):
            self.usage += event.usage
        elif isinstance(event, RunEnded):
            self._runs.append((event.conversation, event.result.cost))

    async def _add_up(self, sdk: RunablySDK) -> float | None:
        """A run's cost includes its subagents', so theirs are not added again."""
        total, ran = 0.0, {conversation for conversation, _ in self._runs}
        for conversation, cost in self._runs:
            if cost is None:
                return None
            parent = (await sdk.get_conversation(conversation)).parent
            total += 0 if parent and parent.conversation in ran else cost
        return total
