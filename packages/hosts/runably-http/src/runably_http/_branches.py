"""Which conversation a chat's id stands for.

No journal is ever rewritten, so to regenerate or edit forks the conversation. The chat's first
conversation then names, in its metadata, the fork that the chat has gone on in.
"""

from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager, suppress
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from runably_http._posts import checked_id, to_json
from runably_sdk import (
    AlreadyExistsError,
    ConflictError,
    Conversation,
    ConversationState,
    Message,
    NotFoundError,
    RunablyError,
    RunablySDK,
    Session,
)

_KEYS = "chat.keys"
"""A fork has its messages without their keys, which are the browser's ids for them."""


class Branch:
    def __init__(self, sdk: RunablySDK, conversation: str, first: Conversation | None) -> None:
        self.id = conversation
        self.first = first
        self.stored = first if first and first.id == conversation else None
        self.forked = False
        """Whether this request has gone on in a fork, so that it must not make another."""
        self._sdk = sdk

    @classmethod
    async def find(cls, sdk: RunablySDK, session: Session, chat: str) -> "Branch":
        """A chat's id is a conversation's, or else a name that counts only within the session."""
        own = _id_from(session.id, checked_id(chat))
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

    @asynccontextmanager
    async def without(self, prompt: Message, messages: Sequence[Message]) -> AsyncGenerator[None]:
        """Go on in a fork that ends before `prompt`, unless the block stores nothing in its place.

        Posts that race for this name the same fork, in which all but the first are repeats.
        """
        sdk, source, kept = self._sdk, self.id, messages[: messages.index(prompt)]
        fork = _id_from(source, prompt.id, messages[-1].id)
        if kept:
            try:
                await sdk.fork(source, kept[-1].id, id=fork)
            except AlreadyExistsError:
                if not (await sdk.state(fork, last=1)).messages:
                    raise  # It is still being written.
            keys = to_json({message.id: message.key for message in kept if message.key})
            notes = (await sdk.get_conversation(fork)).metadata | {_KEYS: keys}
            await sdk.set_metadata(fork, notes)
        await self._lead_to(fork)
        self.forked = True
        try:
            yield
        except ConflictError:  # Another post is at work there.
            raise
        except RunablyError:
            await self._leave_if_unused(source, len(kept))
            raise
        await self._leave_if_unused(source, len(kept))

    async def _leave_if_unused(self, source: str, copied: int) -> None:
        fork = self.id
        with suppress(NotFoundError):
            state = await self._sdk.state(fork)
            if is_going(state) or len(state.messages) > copied:
                return
            await self._sdk.delete_conversation(fork)
        await self._lead_to(source)

    async def _lead_to(self, conversation: str) -> None:
        first = self.first or await self._sdk.get_conversation(self.id)
        notes = first.metadata | {_latest(first): conversation}
        self.first = await self._sdk.set_metadata(first.id, notes)
        self.id, self.stored = conversation, await _stored(self._sdk, conversation)


def is_going(state: ConversationState) -> bool:
    """With or without a driver: one that a crash cut short is carried on in a moment."""
    return bool(state.run and not state.exit)


def _id_from(*names: str) -> str:
    return f"conv_{sha256(ascii(names).encode()).hexdigest()[:24]}"


def _latest(first: Conversation) -> str:
    """With the id in it, since a fork has a copy of the metadata."""
    return f"chat.latest.{first.id}"


async def _stored(sdk: RunablySDK, conversation: str) -> Conversation | None:
    with suppress(NotFoundError):
        return await sdk.get_conversation(conversation)
    return None
