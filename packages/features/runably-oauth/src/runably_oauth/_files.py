"""The stores that keep each credential in a private file of its own."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from runably_models import StorageError, derived_id
from runably_oauth._credential import Credential
from runably_oauth._disk import blaming, file_lock, remove_file, replace_file
from runably_oauth._format import Sealed, decode_file, encode_credential
from runably_oauth._uninterrupted import uninterrupted


class FileCredentialStore:
    """Files that only their owner can read. Making the store does no I/O.

    What a `KeyringCredentialStore` put in the same folder is read too, and stays encrypted.
    """

    _seals = False

    def __init__(self, folder: str | os.PathLike[str], *, lock_timeout: float = 120.0) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._lock_timeout = lock_timeout

    async def get(self, name: str) -> Credential | None:
        return await asyncio.to_thread(self._get, name)

    # A thread cannot be stopped, and must not still be writing once the lock has been let go.
    async def put(self, credential: Credential) -> None:
        await uninterrupted(asyncio.to_thread(self._put, credential))

    async def delete(self, name: str) -> bool:
        return await uninterrupted(asyncio.to_thread(self._delete, name))

    @asynccontextmanager
    async def lock(self, name: str) -> AsyncGenerator[None]:
        path = await asyncio.to_thread(self._path, name)
        async with file_lock(path.with_suffix(".lock"), self._lock_timeout):
            yield

    def _get(self, name: str) -> Credential | None:
        with blaming(path := self._path(name)):
            if not isinstance(stored := _read(path), Sealed):
                return stored
            from runably_oauth._keyring import unseal

            return unseal(stored)

    def _put(self, credential: Credential) -> None:
        with blaming(path := self._path(credential.name)):
            record, stored = credential, _read(path)
            if self._seals or isinstance(stored, Sealed):
                from runably_oauth._keyring import new_entry, seal

                record = seal(record, stored.entry if isinstance(stored, Sealed) else new_entry())
            replace_file(path, encode_credential(record))

    def _delete(self, name: str) -> bool:
        with blaming(path := self._path(name)):
            existed = path.exists()
            # Neither a damaged file nor a broken keyring may stand in the way of logging out.
            with suppress(StorageError):
                if isinstance(stored := _read(path), Sealed):
                    from runably_oauth._keyring import forget

                    forget(stored.entry)
            remove_file(path)
            return existed

    def _path(self, name: str) -> Path:
        # The hash keeps names apart where the file system ignores case. The hint is for people.
        hint = re.sub(r"[^a-z0-9]+", "-", name.lower())[:40]
        return self.folder / f"{derived_id(hint, name)}.json"


class KeyringCredentialStore(FileCredentialStore):
    """Encrypts each file that it writes with a key of its own, which the OS keyring holds."""

    _seals = True


def _read(path: Path) -> Credential | Sealed | None:
    try:
        return decode_file(path.read_bytes())
    except OSError as error:
        # A service's user often has no home that it may enter, and its runs must still work.
        if isinstance(error, FileNotFoundError) or not os.path.lexists(path):
            return None
        raise
