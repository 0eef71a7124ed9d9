"""The earlier conversations of the workspace, to choose from."""

from runably_cli._interactive._setup import Setup
from runably_cli._lookup import newest_first, recent, whole_id
from runably_sdk import ConversationId, InvalidInputError


class Picker:
    def __init__(self, setup: Setup) -> None:
        self.titles: dict[str, str] = {}
        """By id, the one that was used last first, as of the last `load`."""
        self._setup = setup
        self._sdk = setup.this.sdk

    async def load(self) -> bool:
        """Whether there are any."""
        found = await recent(self._sdk, self._setup.folder)
        self.titles = {
            each: words for each, words in found.items() if each != self._setup.conversation
        }
        return bool(self.titles)

    async def resolve(self, wanted: str) -> ConversationId:
        """An id, the start of one, or words of one title."""
        named = await whole_id(self._sdk, wanted)
        if any(each.id == named for each in await newest_first(self._sdk, self._setup.folder)):
            return named
        await self.load()
        found = [each for each, words in self.titles.items() if wanted.lower() in words.lower()]
        if len(found) != 1:
            count = len(found) or "No"
            raise InvalidInputError(f"{count} conversations of this folder match {wanted!r}.")
        return ConversationId(found[0])
