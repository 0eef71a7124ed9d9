"""Whose each event is: the root's, a subagent's or a workflow step's."""

from collections import Counter

from msgspec import Struct
from rich.text import Text

from runably_cli._text import one_line
from runably_sdk import (
    AgentDefinition,
    Conversation,
    ConversationId,
    Parent,
    RunablySDK,
    RunStarted,
    SessionEvent,
    Wait,
)


class Speaker(Struct, frozen=True):
    name: str = ""
    """Empty for the root, whose text is the command's output."""
    depth: int = 0

    def says(self, text: Text) -> Text:
        """Every line names its speaker, since those that work side by side take turns."""
        if not self.name:
            return text
        tag = Text(f"{'  ' * self.depth}[{one_line(self.name)}] ", "magenta")
        return Text("\n").join(Text.assemble(tag, line) for line in text.split())


ROOT = Speaker()
_UNINTRODUCED = Speaker("subagent", 1)


class Speakers:
    """`root` is None for a workflow, whose steps all have names."""

    def __init__(self, root: ConversationId | None) -> None:
        self._root = root
        self._names = Counter[str]()
        self._known: dict[ConversationId, Speaker] = {root: ROOT} if root else {}

    def __getitem__(self, conversation: ConversationId) -> Speaker:
        return self._known.get(conversation, _UNINTRODUCED)

    def of(self, event: SessionEvent) -> Speaker:
        if isinstance(event, RunStarted):
            self._meet(event.conversation, event.agent, event.parent)
        return self[event.conversation]

    async def who_asks(self, wait: Wait, sdk: RunablySDK) -> Speaker:
        """A wait may be left from another process, so that no event has named its agent."""
        if wait.conversation not in self._known:
            stored = await sdk.get_conversation(wait.conversation)
            self._meet(stored.id, agent_name(stored), stored.parent)
        return self[wait.conversation]

    def _meet(self, conversation: ConversationId, agent: str, parent: Parent | None) -> None:
        if conversation in self._known:
            return
        if self._root and not parent:  # An answer to a subagent carries its root on.
            self._known[conversation] = self._known.pop(self._root)
            self._root = conversation
            return
        self._names[agent] += 1
        count, depth = self._names[agent], parent.depth + 1 if parent else 0
        self._known[conversation] = Speaker(agent if count == 1 else f"{agent} {count}", depth)


def agent_name(conversation: Conversation) -> str:
    agent = conversation.agent
    return agent.id if isinstance(agent, AgentDefinition) else str(agent)
