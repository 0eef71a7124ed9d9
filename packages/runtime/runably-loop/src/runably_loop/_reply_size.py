"""Ends a reply that has run away."""

from runably_models import (
    ReasoningDelta,
    StreamEvent,
    TextDelta,
    ToolCallChunk,
    ToolCallDelta,
    ToolCallStart,
)

_MOST_BYTES = 40 * 2**20  # More than the arguments of one call may have.
_MOST_CALLS = 1000
_PIECES = (TextDelta, ToolCallChunk, ReasoningDelta)
_OF_CALLS = (ToolCallStart, ToolCallDelta)


class ReplyTooLargeError(Exception):
    def __init__(self, limit: str) -> None:
        super().__init__(
            f"The reply went past the limit of {limit}, so it was stopped. "
            "Ask for less at once, or set `max_output_tokens`."
        )


class ReplySize:
    def __init__(self) -> None:
        self.calls: set[int] = set()
        self._bytes = 0

    def count(self, event: StreamEvent) -> None:
        """Raises if the event would take the reply past a limit."""
        if isinstance(event, _PIECES):
            text = event.text
            self._bytes += len(text) if text.isascii() else len(text.encode(errors="replace"))
            if self._bytes > _MOST_BYTES:
                raise ReplyTooLargeError(f"{_MOST_BYTES >> 20} MiB")
        elif isinstance(event, _OF_CALLS):
            self.calls.add(event.index)
            if len(self.calls) > _MOST_CALLS:
                raise ReplyTooLargeError(f"{_MOST_CALLS:,} calls")
