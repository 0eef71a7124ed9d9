"""What a backend notes beside a journal, so that no question has to read the journal."""

from collections.abc import Iterable
from typing import NamedTuple

from runably_models import (
    Conversation,
    ConversationId,
    Entry,
    FinishReason,
    MessageAdded,
    MessageId,
    ReplyFinished,
    Role,
    Usage,
    UsageAdded,
)


class UsageRow(NamedTuple):
    """Tokens and their cost at one time, for `sum_usage` to add up."""

    at: float
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int
    cost: float


class JournalIndex:
    """The messages, usage and time of some entries, to note beside the journal.

    Entries are numbered from 1. Usage with no time of its own is dated `now` or later.
    """

    def __init__(self, entries: Iterable[Entry | None], now: float) -> None:
        self.messages: list[tuple[int, MessageId]] = []
        self.usage: list[UsageRow] = []
        # The turns in between leave this alone, so that they cost the sidebar's index nothing.
        self.updated_at: float | None = None
        for number, entry in enumerate(entries, start=1):
            match entry:
                case MessageAdded(message):
                    self.messages.append((number, message.id))
                    now = max(now, message.created_at)
                    if message.finish or (message.role is Role.USER and not message.synthetic):
                        self._touch(message.created_at)
                case ReplyFinished(finish=finish, usage=usage, cost=cost, at=at):
                    self._spend(at or now, usage, cost)
                    if at and finish is not FinishReason.TOOL_CALLS:
                        self._touch(at)
                case UsageAdded(usage=usage, cost=cost):
                    self._spend(now, usage, cost)
                case _:
                    pass

    def _touch(self, at: float) -> None:
        self.updated_at = max(at, self.updated_at or at)

    def _spend(self, at: float, usage: Usage | None, cost: float | None) -> None:
        if usage:
            cache = usage.cache_read_tokens, usage.cache_write_tokens
            tokens = usage.input_tokens, usage.output_tokens, *cache, usage.reasoning_tokens
            self.usage.append(UsageRow(at, *tokens, cost or 0.0))


def parent_of(conversation: Conversation) -> ConversationId | None:
    """The id of a subagent's parent, and None for any other conversation."""
    return conversation.parent.conversation if conversation.parent else None
