"""Whose each event is. An event names only a conversation, so the rest comes from the store."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable

from msgspec import Struct

from runably_sdk import (
    AgentDefinition,
    ConversationId,
    ModelRef,
    RunablyError,
    RunablySDK,
    SessionEvent,
)


class Speaker(Struct, frozen=True):
    name: str = ""
    """Empty for the root, whose text is the command's output."""
    depth: int = 0
    model: ModelRef | None = None


class Speakers:
    """Hands events on in the order that they came, each with its speaker."""

    def __init__(
        self,
        sdk: RunablySDK,
        root: ConversationId | None,
        show: Callable[[SessionEvent, Speaker], None],
    ) -> None:
        self._sdk = sdk
        self._root = root
        self._show = show
        self._names = Counter[str]()
        self._backlog = deque[SessionEvent]()
        self._catching_up: asyncio.Task[None] | None = None
        self.known: dict[ConversationId, Speaker] = {}

    def hear(self, event: SessionEvent) -> None:
        if not self._backlog:
            if speaker := self.known.get(event.conversation):
                self._show(event, speaker)
                return
            self._catching_up = asyncio.create_task(self._catch_up())
        self._backlog.append(event)

    async def caught_up(self) -> None:
        if self._catching_up:
            await self._catching_up

    async def of(self, conversation: ConversationId) -> Speaker:
        if conversation not in self.known:
            self.known[conversation] = await self._look_up(conversation)
        return self.known[conversation]

    async def _catch_up(self) -> None:
        while self._backlog:
            speaker = await self.of(self._backlog[0].conversation)
            self._show(self._backlog.popleft(), speaker)

    async def _look_up(self, conversation: ConversationId) -> Speaker:
        try:
            stored = await self._sdk.get_conversation(conversation)
        except RunablyError:  # The run has the same store, and will report it.
            return Speaker() if conversation == self._root else Speaker(conversation, 1)
        if conversation == self._root or (self._root and not stored.parent):
            return Speaker(model=stored.model)
        name = stored.agent.id if isinstance(stored.agent, AgentDefinition) else str(stored.agent)
        self._names[name] += 1
        count, depth = self._names[name], stored.parent.depth + 1 if stored.parent else 0
        return Speaker(name if count == 1 else f"{name} {count}", depth)
