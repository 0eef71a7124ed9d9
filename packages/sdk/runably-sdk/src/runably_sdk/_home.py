"""The folder where Runably keeps what belongs to the user and not to a project."""

import asyncio
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from runably_disk import index_folder
from runably_models import ConversationId, NotFoundError, WorkspaceId
from runably_sdk._scratch import Scratch
from runably_storage import Storage

_resolved: dict[Path, Path] = {}


def runably_home() -> Path:
    """RUNABLY_HOME, or else the platform's folder for a user's data. It may not exist yet."""
    if chosen := os.environ.get("RUNABLY_HOME", "").strip():
        return below(os.path.expanduser(chosen)).absolute()  # noqa: PTH111

    from platformdirs import user_data_dir

    return below(user_data_dir("runably", appauthor=False))


@lru_cache(maxsize=64)
def below(folder: str | Path, *names: str) -> Path:
    """A path that each `Agent` needs. To make one costs as much as several of its other parts."""
    return Path(folder, *names)


class HomeFolder:
    """What runs need to know of the folder. Nothing in it is made until it is needed."""

    def __init__(self, path: Path, store: Storage) -> None:
        self.path = path
        self._store = store
        self._scratch: Scratch | None = None

    async def folder(self) -> Path:
        if not (resolved := _resolved.get(self.path)):
            resolved = _resolved[self.path] = await asyncio.to_thread(self.path.resolve)
        return resolved

    async def scratch(self, conversation: ConversationId) -> Path:
        return await (await self._scratch_folders()).folder(conversation)

    async def clear_scratch(self, conversation: ConversationId) -> None:
        await (await self._scratch_folders()).clear(conversation)

    async def clear_all_scratch(self) -> None:
        if self._scratch:
            await self._scratch.clear_all()

    async def clear_index(self, workspace: WorkspaceId) -> None:
        import shutil

        with suppress(NotFoundError):
            root = Path((await self._store.get_workspace(workspace)).root)
            folder = index_folder(root, await self.folder())
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    async def _scratch_folders(self) -> Scratch:
        self._scratch = self._scratch or Scratch(below(await self.folder(), "scratch"), self._store)
        return self._scratch
