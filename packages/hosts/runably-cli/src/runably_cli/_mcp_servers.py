"""The user's MCP servers: those of the settings, and those of a file that a session remembers."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import asynccontextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from runably_cli._settings import Settings, settings_path
from runably_sdk import (
    ConfigurationError,
    McpStdioServer,
    McpToolset,
    Message,
    Offer,
    RunablyError,
    RunablySDK,
    RunInfo,
    Session,
    Toolset,
    ToolsetStatus,
    read_mcp_config,
    runably_home,
)

_EDITORS = (".vscode", ".cursor", ".claude")
_FILE = "mcp_config"
_DIGEST = "mcp_config_digest"


class McpServers(Toolset):
    """Stands in for the toolset, since only the SDK's store knows which file is remembered."""

    def __init__(self, settings: Settings, given: str | None) -> None:
        self._settings = settings
        self._given = given
        self.toolset = McpToolset()
        self._loaded: dict[str, str] | None = None

    @staticmethod
    def remembered(session: Session | None) -> tuple[str | None, str | None]:
        """The file that a session names, and its digest."""
        metadata = session.metadata if session else {}
        return metadata.get(_FILE), metadata.get(_DIGEST)

    async def load(self, session: Session | None) -> dict[str, str]:
        """Read the servers once, before any run. Returns the metadata that remembers their file."""
        if self._loaded is not None:
            return self._loaded
        named, digest = self.remembered(session)
        file = self._given or named
        toolset = await mcp_toolset(self._settings, file)
        metadata: dict[str, str] = {}
        if file:
            content = await asyncio.to_thread(Path(file).read_bytes)
            metadata = {_FILE: file, _DIGEST: sha256(content).hexdigest()}
            # The agent may be able to write the file, and so to choose what starts next.
            if not self._given and metadata[_DIGEST] != digest:
                raise ConfigurationError(
                    f"{file} has changed since it was named. "
                    "Check the programs that it starts, and name it again with --mcp-config."
                )
        self.toolset, self._loaded = toolset, metadata
        return metadata

    @asynccontextmanager
    async def loaded_for(self, sdk: RunablySDK, conversation: str) -> AsyncGenerator[None]:
        """A new file is on record before the block, and taken back if the block refuses it."""
        session = await sdk.get_session((await sdk.get_conversation(conversation)).session)
        metadata = session.metadata | await self.load(session)
        await sdk.update_session(session, metadata=metadata)
        try:
            yield
        except RunablyError:
            await sdk.update_session(session, metadata=session.metadata)
            raise

    async def status(
        self, root: Path, trusted: Mapping[str, bytes] | None
    ) -> Sequence[ToolsetStatus]:
        return await self.toolset.status(root, trusted_files=trusted)

    async def offer(self, run: RunInfo, messages: Sequence[Message]) -> Offer:
        return await self.toolset.offer(run, messages)

    async def aclose(self) -> None:
        await self.toolset.aclose()


async def mcp_toolset(settings: Settings, file: str | None) -> McpToolset:
    servers = _beside(settings_path(), settings.mcp_servers)
    if file:
        servers |= await asyncio.to_thread(_read, Path(file))
    return McpToolset(servers, home=runably_home())


def _read(file: Path) -> dict[str, Any]:
    if not file.is_file():
        raise ConfigurationError(
            f"There is no file of MCP servers at {file}. "
            "Put it there, or name another with --mcp-config."
        )
    # An editor keeps its file in a folder of the project, and runs programs in the project.
    folder = file.parent.parent if file.parent.name in _EDITORS else file.parent
    return {
        name: replace(each, cwd=_from(folder, each.cwd))
        if isinstance(each, McpStdioServer)
        else each
        for name, each in read_mcp_config(file).items()
    }


def _beside(file: Path, servers: Mapping[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A program runs beside the file that names it, so it is the same one from any folder."""
    return {name: _run_in(file.parent, entry) for name, entry in servers.items()}


def _run_in(folder: Path, entry: dict[str, Any]) -> dict[str, Any]:
    spelling = {key.lower(): key for key in entry}
    key = spelling.get("cwd", "cwd")
    return entry | {key: _from(folder, entry.get(key))} if "command" in spelling else entry


def _from(folder: Path, cwd: str | None) -> str:
    return cwd if cwd and cwd.startswith(("${", "~")) else str(folder / (cwd or ""))
