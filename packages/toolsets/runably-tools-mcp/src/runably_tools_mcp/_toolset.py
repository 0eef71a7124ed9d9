"""The toolset that a host makes."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from runably_models import ConfigurationError, Message, RunInfo
from runably_tool import Offer, Toolset, ToolsetStatus
from runably_tools_mcp._config import McpServer, Unusable, check_timeout
from runably_tools_mcp._config_file import parse_servers
from runably_tools_mcp._errors import McpError
from runably_tools_mcp._offers import Offers
from runably_tools_mcp._prompts import McpPrompt, fill_prompt, list_prompts
from runably_tools_mcp._server import Server
from runably_tools_mcp._servers import WORKSPACE_FILE, Servers
from runably_tools_mcp._settings import Settings
from runably_tools_mcp._tokens import Tokens
from runably_tools_mcp._worker import Worker, on_this_loop


class McpToolset(Toolset):
    """The tools of MCP servers: those given here, and those in a trusted workspace's `.mcp.json`.

    Args:
        servers: By name. A plain mapping is read like an entry of the `mcpServers` JSON.
        home: The user's Runably folder, where sign-ins are kept. Without it they stay in memory.
        timeout: Seconds for one call, not counting the time that a person takes to answer.
        startup_timeout: Seconds for a server to connect and list its tools.
        idle_timeout: Seconds after which a workspace's server that no run uses is stopped.
        max_tools: With more tools than this, the model searches for them and loads them on demand.
    """

    def __init__(
        self,
        servers: Mapping[str, McpServer | Unusable | Mapping[str, Any]] = {},
        *,
        home: str | os.PathLike[str] | None = None,
        timeout: float = 120,
        startup_timeout: float = 30,
        idle_timeout: float = 1800,
        max_tools: int = 40,
    ) -> None:
        unusable = {k: v.problem for k, v in servers.items() if isinstance(v, Unusable)}
        configs, problems = parse_servers({k: v for k, v in servers.items() if k not in unusable})
        if problems:
            raise ConfigurationError("\n".join(problems.values()))
        check_timeout("timeout", timeout)
        check_timeout("startup_timeout", startup_timeout)
        check_timeout("idle_timeout", idle_timeout)
        tokens = Tokens(None if home is None else Path(home))

        def make(name: str, config: McpServer, root: Path | None) -> Server:
            limits = config.timeout or timeout, startup_timeout, idle_timeout if root else None
            return Server(Settings(name, config, root, tokens, *limits))

        self._servers = Servers(configs, tuple(unusable.values()), make)
        self._worker = Worker(self._servers.close)
        self._offers = Offers(self._worker, self._servers, max_tools)

    async def offer(self, run: RunInfo, messages: Sequence[Message]) -> Offer:
        if not self._servers.concern(run.root, run.trusted_files):
            return Offer()
        return await self._worker.run(partial(self._offers.offer, run, messages))

    async def status(
        self, root: Path | None, *, trusted_files: Mapping[str, bytes] | None
    ) -> Sequence[ToolsetStatus]:
        """Connect to each server, and tell how it is. `trusted_files` is None if untrusted."""
        found: list[ToolsetStatus] = []
        if self._servers.concern(root, trusted_files or {}):
            found = await self._worker.run(partial(self._status, root, trusted_files or {}))
        if root and trusted_files is None and await asyncio.to_thread(_has_servers, root):
            detail = "Its servers do not start. Read it, and then trust the workspace."
            found.append(ToolsetStatus(WORKSPACE_FILE, False, detail))
        return found

    async def sign_in(
        self,
        server: str,
        *,
        open_url: Callable[[str], Awaitable[object]] | None = None,
        root: Path | None = None,
        trusted_files: Mapping[str, bytes] | None = None,
    ) -> None:
        """Have the user authorise a server, in this machine's browser unless `open_url` is given.

        For a workspace's own server, give `root` and `trusted_files` as for `status`.
        """
        opener = open_url and on_this_loop(open_url)

        async def work() -> None:
            from runably_tools_mcp._oauth import sign_in

            await sign_in(self._named(server, root, trusted_files).auth(), opener)

        await self._worker.run(work)

    async def sign_out(
        self,
        server: str,
        *,
        root: Path | None = None,
        trusted_files: Mapping[str, bytes] | None = None,
    ) -> None:
        """Forget a server's tokens, and revoke them if its issuer can."""

        async def work() -> None:
            from runably_tools_mcp._oauth import sign_out

            await sign_out(self._named(server, root, trusted_files).auth())

        await self._worker.run(work)

    async def prompts(
        self, *, root: Path | None = None, trusted_files: Mapping[str, bytes] | None = None
    ) -> list[McpPrompt]:
        """Connect to each server, and list the prompts that it offers to people."""

        async def work() -> list[McpPrompt]:
            servers = self._servers.of(root, trusted_files or {}).servers
            lists = await asyncio.gather(*map(list_prompts, servers))
            return [prompt for listed in lists for prompt in listed]

        return await self._worker.run(work)

    async def fill(
        self,
        prompt: McpPrompt,
        arguments: Mapping[str, str] = {},
        *,
        root: Path | None = None,
        trusted_files: Mapping[str, bytes] | None = None,
    ) -> str:
        """The text of a prompt, to send as the user's message."""

        async def work() -> str:
            server = self._named(prompt.server, root, trusted_files)
            return await fill_prompt(server, prompt.name, arguments)

        return await self._worker.run(work)

    async def aclose(self) -> None:
        await self._worker.stop()

    async def _status(
        self, root: Path | None, trusted_files: Mapping[str, bytes]
    ) -> list[ToolsetStatus]:
        roster = self._servers.of(root, trusted_files)
        await asyncio.gather(*(server.check() for server in roster.servers))
        faults = [ToolsetStatus(WORKSPACE_FILE, False, problem) for problem in roster.problems]
        return [*map(_status_of, roster.servers), *faults]

    def _named(
        self, name: str, root: Path | None, trusted_files: Mapping[str, bytes] | None
    ) -> Server:
        servers = {each.name: each for each in self._servers.of(root, trusted_files or {}).servers}
        if name not in servers:
            known = ", ".join(servers) or "none"
            raise McpError(f"There is no MCP server named {name!r}. The servers are: {known}.")
        return servers[name]


def _status_of(server: Server) -> ToolsetStatus:
    if server.problems or not server.listing:
        return ToolsetStatus(server.name, False, "\n".join(server.problems))
    count = len(server.listing.tools)
    return ToolsetStatus(server.name, True, f"{count} tool{'' if count == 1 else 's'}")


def _has_servers(root: Path) -> bool:
    return os.path.lexists(root / WORKSPACE_FILE)
