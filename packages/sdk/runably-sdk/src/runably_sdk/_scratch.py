"""Each conversation's folder for output that is too long for a result."""

import asyncio
import os
import re
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

from runably_models import ConversationId, NotFoundError, derived_id, new_id
from runably_storage import Storage, update_record
from runably_storage_memory import MemoryStorage

_NAMESPACE, _KEY = "scratch", "folder"

_from_format_1: dict[Path, frozenset[str]] = {}
"""By `scratch` folder. No more are made, so one look serves the process."""
_names: dict[int, str] = {}
"""The folder's name for each store in use, by the store's id, so that no message has to read it."""


class Scratch:
    """Below `top` is a folder for each store, so that equal ids in two stores share nothing."""

    def __init__(self, top: Path, store: Storage) -> None:
        self._top = top
        self._store = store

    async def folder(self, conversation: ConversationId) -> Path:
        name = derived_id("conv", conversation)  # A host may choose any text as an id.
        own = _names.get(id(self._store)) or await self._name_own_folder()
        if (old := _from_format_1.get(self._top)) is None:
            old = _from_format_1[self._top] = await asyncio.to_thread(_survey, self._top)
        if name in old:
            with suppress(NotFoundError):
                since = (await self._store.get_conversation(conversation)).created_at
                if await asyncio.to_thread(_claim, self._top / name, own, since):
                    return self._top / name
        return self._top.joinpath(own, name)

    async def clear(self, conversation: ConversationId) -> None:
        await asyncio.to_thread(_remove, await self.folder(conversation))

    async def clear_all(self) -> None:
        """For a store in memory that nobody else has."""
        if (own := _names.get(id(self._store))) and os.access(f"{self._top}/{own}", os.F_OK):
            await asyncio.to_thread(_remove, self._top / own)

    async def _name_own_folder(self) -> str:
        store = self._store
        if isinstance(store, MemoryStorage):
            name = f"{new_id('store')}.{_machine()}.{os.getpid()}"
            weakref.finalize(store, _forget, id(store), f"{self._top}/{name}", os.getpid())
        else:
            new = new_id("store").encode()
            stored = await update_record(store, _NAMESPACE, _KEY, lambda old: old or new)
            name = (stored or new).decode()
            weakref.finalize(store, _names.pop, id(store), None)
        return _names.setdefault(id(store), name)


def _survey(top: Path) -> frozenset[str]:
    """The folders of format 1. What a killed process's store in memory left is removed."""
    names = [path.name for path in top.glob("*")]
    for name in names:
        owned = re.fullmatch(rf"store_\w+\.{_machine()}\.(\d{{1,9}})", name)
        if owned and os.name == "posix":  # On Windows, any signal would end the process.
            try:
                with suppress(PermissionError):
                    os.kill(int(owned[1]), 0)
            except ProcessLookupError:
                _remove(top / name)
    return frozenset(name for name in names if name.startswith("conv_"))


@cache
def _machine() -> str:
    """Where a process's id has a meaning. Containers and hosts may share the folder."""
    import platform

    namespace = Path(os.path.realpath("/proc/self/ns/pid")).name
    return derived_id("host", platform.node(), namespace)[-8:]


def _claim(folder: Path, store: str, created_at: float) -> bool:
    """Format 1 named no store in the path. The folder stays where old results say that it is.

    It goes to the first store that asks, of those whose conversation is old enough to have used it.
    """
    owner = folder / ".store"
    with suppress(OSError):
        if not owner.exists() and created_at <= folder.stat().st_mtime:
            with suppress(FileExistsError), owner.open("x") as file:
                file.write(store)
        return owner.read_text() == store
    return False


def _forget(store: int, folder: str, process: int) -> None:
    _names.pop(store, None)
    # A forked child's exit must not take its parent's files.
    if os.getpid() == process and os.access(folder, os.F_OK):
        _remove(Path(folder))


def _remove(folder: Path) -> None:
    if folder.exists():
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
