"""Which conversation a chat's id stands for.

No journal is ever rewritten, so to regenerate or edit forks the conversation. The chat's first
conversation then names, in its metadata, the fork that the chat has gone on in.
"""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from runably_http._posts import checked_id, to_json
from runably_sdk import (
    Conversation,
    ConversationState,
    Message,
    NotFoundError,
    RunablySDK,
    Session,
    new_conversation_id,
)

_KEYS = "chat.keys"
"""A fork has its messages without their keys, which are the browser's ids for them."""


class Branch:
    def __init__(self, sdk: RunablySDK, conversation: str, first: Conversation | None) -> None:
        self.id = conversation
        self.first = first
        self.stored = first if first and first.id == conversation else None
        self._sdk = sdk

    @classmethod
    async def find(cls, sdk: RunablySDK, session: Session, chat: str) -> "Branch":
        """A chat's id is a conversation's, or else a name that counts only within the session."""
        own = f"conv_{sha256(ascii((session.id, checked_id(chat))).encode()).hexdigest()[:24]}"
        if not (first := await _stored(sdk, own) or await _stored(sdk, chat)):
            return cls(sdk, own, None)
        if first.session != session.id or first.parent:
            raise NotFoundError("chat", chat)
        branch = cls(sdk, first.metadata.get(_latest(first), first.id), first)
        branch.stored = branch.stored or await _stored(sdk, branch.id)
        return branch

    async def state(self, last: int | None = None) -> ConversationState:
        state = await self._sdk.state(self.id, last=last)
        return replace(state, messages=self.with_keys(state.messages))

    def with_keys(self, messages: Sequence[Message]) -> tuple[Message, ...]:
        noted = self.stored.metadata.get(_KEYS, "{}") if self.stored else "{}"
        keys = msgspec.json.decode(noted, type=dict[str, str])
        return tuple(replace(m, key=keys[m.id]) if m.id in keys else m for m in messages)

    async def keep_only(self, messages: Sequence[Message]) -> None:
        """Go on in a new conversation, which has these first messages."""
        sdk, source, self.id, self.stored = self._sdk, self.id, new_conversation_id(), None
        if messages:
            fork = await sdk.fork(source, messages[-1].id)
            keys = to_json({message.id: message.key for message in messages if message.key})
            self.id = fork.id
            self.stored = await sdk.set_metadata(fork.id, fork.metadata | {_KEYS: keys})
        first = self.first or await sdk.get_conversation(source)
        self.first = await sdk.set_metadata(first.id, first.metadata | {_latest(first): self.id})


def _latest(first: Conversation) -> str:
    """With the id in it, since a fork has a copy of the metadata."""
    return f"chat.latest.{first.id}"


async def _stored(sdk: RunablySDK, conversation: str) -> Conversation | None:
    with suppress(NotFoundError):
        return await sdk.get_conversation(conversation)
    return None
