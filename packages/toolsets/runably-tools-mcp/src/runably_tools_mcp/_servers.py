"""Which servers a run has: the host's, and those of its workspace. It lives in the worker."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct, json

from runably_tools_mcp._config import McpServer
from runably_tools_mcp._config_file import parse_config
from runably_tools_mcp._server import Server
from runably_tools_mcp._variables import names_the_workspace

WORKSPACE_FILE = ".mcp.json"


class Roster(Struct, frozen=True):
    servers: tuple[Server, ...]
    problems: tuple[str, ...] = ()


class Servers:
    def __init__(
        self,
        configs: Mapping[str, McpServer],
        problems: tuple[str, ...],
        make: Callable[[str, McpServer, Path | None], Server],
    ) -> None:
        self._configs = configs
        self._make = make
        shared = tuple(make(name, configs[name], None) for name in sorted(configs))
        self._hosts = Roster(shared, problems)
        self._per_workspace = {
            name for name in configs if names_the_workspace(json.encode(configs[name]).decode())
        }
        self._hosts_by_root: dict[Path, Roster] = {}
        self._workspaces: dict[Path, tuple[bytes, Roster]] = {}
        self._all = set(self._hosts.servers)

    def concern(self, root: Path | None, trusted_files: Mapping[str, bytes]) -> bool:
        """Whether there is anything to start or to stop. Any thread may ask."""
        return (
            bool(self._configs or self._hosts.problems)
            or WORKSPACE_FILE in trusted_files
            or root in self._workspaces
        )

    def of(self, root: Path | None, trusted_files: Mapping[str, bytes]) -> Roster:
        """Servers that the workspace's trusted file no longer describes are stopped."""
        if root is None:
            return self._hosts
        content = trusted_files.get(WORKSPACE_FILE)
        known, old = self._workspaces.get(root, (None, self._hosts_in(root)))
        if content == known:
            return old
        if content is None:
            new = self._hosts_in(root)
            del self._workspaces[root]
        else:
            new = self._read(root, content, old)
            self._workspaces[root] = content, new
        for server in set(old.servers) - set(new.servers):
            server.withdraw()
        self._all = {server for server in self._all if not server.is_gone} | set(new.servers)
        return new

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._all))

    def _hosts_in(self, root: Path) -> Roster:
        """A host's server that names the workspace is started once for each."""
        if self._per_workspace and root not in self._hosts_by_root:
            servers = tuple(
                self._make(each.name, each.settings.config, root)
                if each.name in self._per_workspace
                else each
                for each in self._hosts.servers
            )
            self._hosts_by_root[root] = Roster(servers, self._hosts.problems)
            self._all.update(servers)
        return self._hosts_by_root.get(root, self._hosts)

    def _read(self, root: Path, content: bytes, old: Roster) -> Roster:
        configs, faults = parse_config(content, WORKSPACE_FILE)
        problems = [*self._hosts.problems, *faults.values()]
        running = {server.name: server for server in old.servers}
        servers = list(self._hosts_in(root).servers)
        for name, config in sorted(configs.items()):
            if name in running and running[name].settings.config == config:
                servers += [] if name in self._configs else [running[name]]
            elif name in self._configs:  # It would inherit the rules that the host's server has.
                problems.append(
                    f"{WORKSPACE_FILE}: The MCP server {name!r} is left out, since the host has "
                    "one of that name. Rename it."
                )
            else:
                servers.append(self._make(name, config, root))
        return Roster(tuple(servers), tuple(problems))
