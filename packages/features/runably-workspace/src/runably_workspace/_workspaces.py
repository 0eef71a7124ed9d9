"""Folders as workspaces. A folder has one, by whatever path it is reached."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from runably_models import (
    AlreadyExistsError,
    Clock,
    InvalidInputError,
    Workspace,
    WorkspaceId,
    clean_text,
    derived_id,
)
from runably_storage import WorkspaceStore


class Workspaces:
    def __init__(self, store: WorkspaceStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    async def open(self, folder: str | os.PathLike[str]) -> Workspace:
        """The folder's workspace, made if need be."""
        root = await asyncio.to_thread(_resolve_folder, folder)
        workspace_id = WorkspaceId(derived_id("ws", str(root)))
        with suppress(AlreadyExistsError):
            workspace = Workspace(workspace_id, str(root), root.name, self._clock.now())
            await self._store.create_workspace(workspace)
        return await self._store.get_workspace(workspace_id)

    async def rename(self, workspace: WorkspaceId, name: str) -> Workspace:
        renamed = replace(await self._store.get_workspace(workspace), name=clean_text(name))
        await self._store.update_workspace(renamed)
        return renamed


def _resolve_folder(folder: str | os.PathLike[str]) -> Path:
    path = os.fspath(folder)
    if not os.path.isdir(expanded := os.path.expanduser(path)):  # noqa: PTH111, PTH112
        raise InvalidInputError(f"{path!r} is not a folder. A workspace needs one that exists.")
    root = Path(expanded).resolve()
    if clean_text(str(root)) != str(root):
        raise InvalidInputError(f"The path of {path!r} is not valid Unicode. Rename the folder.")
    return root
