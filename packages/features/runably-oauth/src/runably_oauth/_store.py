"""Where credentials are kept."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from runably_oauth._credential import Credential


class CredentialStore(Protocol):
    """Credentials by name. Each method raises `StorageError` if the store fails."""

    async def get(self, name: str) -> Credential | None:
        """What is stored now, never a cached copy: another process may have replaced it."""
        ...

    async def put(self, credential: Credential) -> None:
        """Store it under its name, wholly or not at all. The caller holds that name's lock."""
        ...

    async def delete(self, name: str) -> bool:
        """Whether there was one. The caller holds that name's lock."""
        ...

    def lock(self, name: str) -> AbstractAsyncContextManager[None]:
        """Keep out every other task and process that asks for this name's lock. `get` goes on."""
        ...
