"""The editor, as one session talks to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from acp import Client, schema

Update: TypeAlias = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.UsageUpdate
    | schema.AvailableCommandsUpdate
)


@dataclass(frozen=True)
class Editor:
    client: Client
    session: str
    has_forms: bool

    async def show(self, updates: Iterable[Update]) -> None:
        for update in updates:
            await self.client.session_update(self.session, update)
