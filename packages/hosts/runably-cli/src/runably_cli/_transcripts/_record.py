"""A conversation with those of its subagents, as the store has them."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from runably_cli._tally import Tally
from runably_sdk import (
    Conversation,
    ConversationId,
    ConversationStatus,
    Message,
    NotFoundError,
    Role,
    RunablySDK,
    ToolPart,
    Usage,
    Wait,
)

_LONGEST_TITLE = 80


class Record(Struct, frozen=True):
    conversation: Conversation
    status: ConversationStatus
    messages: tuple[Message, ...]
    waits: tuple[Wait, ...]
    subagents: "dict[ConversationId, Record]"
    left_out: int = 0
    """How many messages come before these."""

    def child_of(self, call: ToolPart) -> "Record | None":
        return self.subagents.get(call.child) if call.child else None

    def tally(self) -> Tally:
        """Of the replies, its subagents' too."""
        tally = Tally()
        for reply in self._replies():
            tally.add(reply.usage or Usage(), reply.cost)
        return tally

    def _replies(self) -> Iterator[Message]:
        yield from (message for message in self.messages if message.role is Role.ASSISTANT)
        for child in self.subagents.values():
            yield from child._replies()


async def load_record(sdk: RunablySDK, conversation: str, *, last: int | None = None) -> Record:
    stored, state = await sdk.get_conversation(conversation), await sdk.state(conversation)
    messages = state.messages[-last:] if last else state.messages
    subagents: dict[ConversationId, Record] = {}
    for child in (call.child for message in messages for call in message.all_calls if call.child):
        with suppress(NotFoundError):  # It has not begun, or has been deleted.
            subagents[child] = await load_record(sdk, child)
    left_out = len(state.messages) - len(messages)
    return Record(stored, state.status, messages, state.waits, subagents, left_out)


def title(conversation: Conversation, messages: tuple[Message, ...]) -> str:
    """Its name, or else the first line of its first prompt."""
    text = conversation.name or (messages[0].text if messages else "")
    line = text.strip().partition("\n")[0].rstrip()
    return line if len(line) <= _LONGEST_TITLE else f"{line[: _LONGEST_TITLE - 1]}…"
