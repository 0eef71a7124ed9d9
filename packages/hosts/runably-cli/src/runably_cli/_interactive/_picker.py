"""The earlier conversations of the workspace, to choose from."""

from runably_cli._interactive._setup import Setup
from runably_cli._lookup import newest_first, whole_id
from runably_cli._transcripts._record import title
from runably_sdk import ConversationId, InvalidInputError

_MOST = 30


class Picker:
    def __init__(self, setup: Setup) -> None:
        self.titles: dict[str, str] = {}
        """By id, newest first, as of the last `load`."""
        self._setup = setup
        self._sdk = setup.this.sdk

    async def load(self) -> bool:
        """Whether there are any."""
        found = await newest_first(self._sdk, self._setup.folder)
        others = [each for each in found if each.id != self._setup.conversation][:_MOST]
        self.titles = {
            each.id: title(each, (await self._sdk.state(each.id)).messages) for each in others
        }
        return bool(others)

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
