"""What each run is offered. It lives in the worker's thread."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from runably_functions import ToolSearch
from runably_models import Message, RunId, RunInfo, ToolPolicy
from runably_tool import Offer, Tool
from runably_tools_mcp._names import name_prefix
from runably_tools_mcp._server import Server
from runably_tools_mcp._servers import Roster, Servers
from runably_tools_mcp._tool import McpTool, MissingTool
from runably_tools_mcp._worker import Worker

SEARCH = "mcp_search"
_REMEMBERED_RUNS = 4096
_BYTES_PER_TOOL = 2000
"""What a definition may take on average, before fewer than `max_tools` count as too many."""


class _Catalog:
    """The tools of some listings that one policy allows. Runs share it until a listing changes."""

    def __init__(
        self, worker: Worker, servers: Sequence[Server], policy: ToolPolicy, max_tools: int
    ) -> None:
        self.listings = [server.listing for server in servers]
        self.tools = {
            tool.name: tool
            for server in servers
            for remote in (server.listing.tools if server.listing else ())
            for tool in [McpTool(worker, server, remote)]
        }
        allowed = [tool for tool in self.tools.values() if policy.offers(tool.name)]
        size = len(msgspec.json.encode([tool.spec for tool in allowed]))
        too_many = len(allowed) > max_tools or size > max_tools * _BYTES_PER_TOOL
        on_demand = allowed and too_many and policy.offers(SEARCH)
        self.search = _search_among(allowed) if on_demand else None
        for tool in self.tools.values():
            tool.on_demand = bool(on_demand)
        for server in servers:
            own = [tool for tool in allowed if tool.resource.server == server.name]
            if own and server.listing and server.listing.instructions:
                _instruct(self.search or own[0], server.name, server.listing.instructions)


class _Run:
    """Only a shortcut: all of it can be worked out again."""

    def __init__(self, run: RunId) -> None:
        self.roster: Roster | None = None


class Offers:
    def __init__(self, worker: Worker, servers: Servers, max_tools: int) -> None:
        self._worker = worker
        self._servers = servers
        self._max_tools = max_tools
        self._run = lru_cache(_REMEMBERED_RUNS)(_Run)
        self._catalog = lru_cache(64)(self._new_catalog)

    async def offer(self, run: RunInfo, messages: Sequence[Message]) -> Offer:
        state, policy = self._run(run.id), run.agent.tools
        new_run = state.roster is None
        # A run keeps its roster, so an older one cannot bring back what a newer one has stopped.
        roster = state.roster = state.roster or self._servers.of(run.root, run.trusted_files)
        servers = tuple(server for server in roster.servers if _is_of_use(server, policy))
        waits = [server.prepare(new_run=new_run) for server in servers]
        await asyncio.gather(*(wait() for wait in waits if wait))

        catalog = self._catalog(servers, tuple(id(server.listing) for server in servers), policy)
        tools: list[Tool] = [*filter(None, [catalog.search]), *catalog.tools.values()]
        tools += _stand_ins(messages, servers, catalog)
        return Offer(tools, [*roster.problems, *(p for each in servers for p in each.problems)])

    def _new_catalog(
        self, servers: tuple[Server, ...], listings: tuple[int, ...], policy: ToolPolicy
    ) -> _Catalog:
        """`listings` is for the cache. The catalog holds them, so their ids are not used again."""
        return _Catalog(self._worker, servers, policy, self._max_tools)


def _search_among(tools: Sequence[McpTool]) -> ToolSearch:
    counts = Counter(tool.resource.server for tool in tools)
    servers = ", ".join(f"{server} ({count})" for server, count in counts.items())
    about = f"It searches these MCP servers, given with their counts of tools: {servers}."
    return ToolSearch(
        SEARCH, about, tools, lambda tool: f"{tool.resource.server} {tool.resource.tool}"
    )


def _instruct(tool: Tool, server: str, instructions: str) -> None:
    """They go with a tool, so they come and go with it, and never pass for the host's own words."""
    said = f"The MCP server {server!r} says of all its tools:\n{instructions}"
    tool.spec = replace(tool.spec, description=f"{tool.spec.description}\n\n{said}")


def _is_of_use(server: Server, policy: ToolPolicy) -> bool:
    prefix = name_prefix(server.name)
    return policy.allow is None or any(name.startswith(prefix) for name in policy.allow)


def _stand_ins(
    messages: Sequence[Message], servers: Sequence[Server], catalog: _Catalog
) -> Iterator[Tool]:
    unsettled = {
        call.name: call for last in messages[-1:] for call in last.calls if not call.result
    }
    for name, call in unsettled.items():
        owners = [server for server in servers if name.startswith(name_prefix(server.name))]
        if owners and name not in catalog.tools:
            yield MissingTool(call, max(owners, key=lambda server: len(server.name)))
