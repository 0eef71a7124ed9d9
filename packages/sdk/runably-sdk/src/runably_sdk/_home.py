"""The folder where Runably keeps what belongs to the user and not to a project."""

import asyncio
import os
from pathlib import Path

from runably_models import ConversationId, derived_id

_resolved: dict[Path, Path] = {}


def runably_home() -> Path:
    """RUNABLY_HOME, or else the platform's folder for a user's data. It may not exist yet."""
    if chosen := os.environ.get("RUNABLY_HOME", "").strip():
        return Path(chosen).expanduser().absolute()

    from platformdirs import user_data_path

    return user_data_path("runably", appauthor=False)


class HomeFolder:
    """What runs need to know of the folder. Nothing in it is made until it is needed."""

    def __init__(self, path: Path) -> None:
        self.path = path

    async def folder(self) -> Path:
        if self.path not in _resolved:
            _resolved[self.path] = await asyncio.to_thread(self.path.resolve)
        return _resolved[self.path]

    async def scratch(self, conversation: ConversationId) -> Path:
        # Derived, since a host may choose any text as a conversation's id.
        return await self.folder() / "scratch" / derived_id("conv", conversation)

    async def clear_scratch(self, conversation: ConversationId) -> None:
        import shutil

        await asyncio.to_thread(shutil.rmtree, await self.scratch(conversation), ignore_errors=True)
