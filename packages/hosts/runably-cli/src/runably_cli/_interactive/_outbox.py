"""What has been typed and has not reached the agent yet."""

from collections import deque

from runably_cli._interactive._composer import Composer
from runably_cli._interactive._slash import is_command
from runably_sdk import ConversationId, MessageId, RunablySDK, TextPart


class Outbox:
    def __init__(self, sdk: RunablySDK, composer: Composer) -> None:
        self.lines: deque[str] = deque()
        """Those that only this process knows of."""
        self._sdk = sdk
        self._composer = composer
        self._steers: dict[MessageId, str] = {}
        """Those that are in the store, for the agent's next turn."""
        self._delivered: set[MessageId] = set()

    @property
    def waiting(self) -> list[str]:
        steers = (text for message, text in self._steers.items() if message not in self._delivered)
        return [*steers, *self.lines]

    async def load(self, conversation: ConversationId) -> None:
        self._steers = {
            item.id: "".join(each.text for each in item.segments if isinstance(each, TextPart))
            for item in await self._sdk.queued(conversation)
            if not item.synthetic
        }

    async def steer(self, conversation: ConversationId) -> None:
        """Pass on the messages up to the first command, which must wait for the run to end."""
        while self.lines and not is_command(self.lines[0]):
            message = await self._sdk.steer(
                conversation, await self._composer.compose(self.lines[0])
            )
            self._steers[message] = self.lines.popleft()

    def delivered(self, message: MessageId) -> None:
        self._delivered.add(message)  # Perhaps before `steer` has learnt its id.

    async def recall(self, conversation: ConversationId) -> None:
        """Take back the messages that came too late for a run."""
        for message, text in reversed([*self._steers.items()]):
            if await self._sdk.withdraw(conversation, message):
                self.lines.appendleft(text)
        self._steers.clear()

    def empty(self) -> list[str]:
        lines, self.lines = [*self.lines], deque()
        return lines
