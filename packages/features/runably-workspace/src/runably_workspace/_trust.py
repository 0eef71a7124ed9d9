"""A repository's own settings grant something only while they are as the user trusted them."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

import msgspec
from msgspec import Struct

from runably_models import Workspace, WorkspaceId
from runably_storage import RecordStore, update_record
from runably_workspace._own_files import UnusableFileError, read_own_files

_NAMESPACE = "workspace-trust"


class TrustState(StrEnum):
    """Whether a person has trusted a workspace's own settings."""

    NONE_NEEDED = "none_needed"
    """It is not trusted, and has no settings of its own. Only language servers would need it."""
    UNTRUSTED = "untrusted"
    TRUSTED = "trusted"
    CHANGED = "changed"
    """A file was edited, added or removed since the user trusted them, so they grant nothing."""


class TrustStatus(Struct, frozen=True):
    """A workspace's trust, and the files that it is about."""

    state: TrustState
    files: tuple[str, ...] = ()
    """The relative paths of the settings or, if they have changed, of those that differ."""
    problem: str | None = None
    """Why the one path in `files` cannot be trusted as it is."""


class Trust:
    """Keeps a digest of each trusted file, in the store and so out of the repository's reach."""

    def __init__(self, records: RecordStore) -> None:
        self._records = records

    async def trust(self, workspace: Workspace) -> list[str]:
        """Trust the settings as they are now, and return their relative paths.

        Raises `InvalidInputError`, and changes nothing, if one of them cannot be read safely.
        """
        _, digests = await asyncio.to_thread(_survey, workspace)
        await self._save(workspace.id, digests)
        return list(digests)

    async def revoke(self, workspace: WorkspaceId) -> None:
        await self._save(workspace, None)

    async def status(self, workspace: Workspace) -> TrustStatus:
        return await asyncio.to_thread(_status, workspace, await self._load(workspace.id))

    async def files(self, workspace: Workspace) -> Mapping[str, bytes] | None:
        """The very bytes that were trusted, by relative path. None unless trusted and unchanged."""
        if (trusted := await self._load(workspace.id)) is not None:
            with suppress(UnusableFileError):
                files, now = await asyncio.to_thread(_survey, workspace)
                if now == trusted:
                    return files
        return None

    async def _load(self, workspace: WorkspaceId) -> dict[str, str] | None:
        if record := await self._records.get_record(_NAMESPACE, workspace):
            with suppress(msgspec.DecodeError, UnicodeDecodeError):  # A damaged one trusts nothing.
                return msgspec.json.decode(record.value, type=dict[str, str])
        return None

    async def _save(self, workspace: WorkspaceId, digests: dict[str, str] | None) -> None:
        """Of two decisions that race, the one written last stands."""
        value = None if digests is None else msgspec.json.encode(digests)
        await update_record(self._records, _NAMESPACE, workspace, lambda _: value)


def _status(workspace: Workspace, trusted: dict[str, str] | None) -> TrustStatus:
    try:
        _, now = _survey(workspace)
    except UnusableFileError as error:
        state = TrustState.UNTRUSTED if trusted is None else TrustState.CHANGED
        return TrustStatus(state, (error.name,), str(error))
    if trusted is None:
        return TrustStatus(TrustState.UNTRUSTED if now else TrustState.NONE_NEEDED, tuple(now))
    if changed := {name for name, _ in now.items() ^ trusted.items()}:
        return TrustStatus(TrustState.CHANGED, tuple(sorted(changed)))
    return TrustStatus(TrustState.TRUSTED, tuple(now))


def _survey(workspace: Workspace) -> tuple[dict[str, bytes], dict[str, str]]:
    """The files, and the digests of those same bytes."""
    from hashlib import sha256

    files = read_own_files(Path(workspace.root))
    return files, {name: sha256(content).hexdigest() for name, content in files.items()}
