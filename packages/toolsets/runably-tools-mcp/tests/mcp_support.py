"""What the MCP toolset's tests share."""

import asyncio
import json
import os
import sys
import threading
from pathlib import Path

import pytest
from mcp_http_server import HttpServer

from runably_models import AgentDefinition, RunInfo, Session, ToolPolicy
from runably_tool import ToolContext
from runably_tools_mcp import McpToolset

SCRIPTED = str(Path(__file__).with_name("mcp_scripted_server.py"))


class Plan:
    """A folder for one scripted server: how it will behave, and what it was sent."""

    def __init__(self, folder, **plan):
        folder.mkdir()
        self.folder = folder
        self.entry = {"command": sys.executable, "args": ["-IS", SCRIPTED, str(folder)]}
        self.change(**plan)

    def change(self, **plan):
        (self.folder / "plan.json").write_text(json.dumps(plan))

    def heard(self, method=None):
        log = self.folder / "log"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [each for each in map(json.loads, lines) if method in (None, each.get("method"))]

    @property
    def pids(self):
        return list(dict.fromkeys(message["pid"] for message in self.heard()))

    def go(self):
        (self.folder / "go").touch()


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.toolsets = []
        self.servers = []

    def plan(self, **plan):
        return Plan(self.folder / os.urandom(4).hex(), **plan)

    def toolset(self, servers={}, **options):  # noqa: B006
        self.toolsets.append(McpToolset(servers, **options))
        return self.toolsets[-1]

    def stdio(self, options={}, **plan):  # noqa: B006
        """A toolset whose one server is named "s", and that server's plan."""
        planned = self.plan(**plan)
        return self.toolset({"s": planned.entry}, **options), planned

    def http(self, **options):
        planned = self.plan()
        self.servers.append(HttpServer(planned.folder, **options))
        return self.servers[-1], planned


@pytest.fixture
async def bench(tmp_path):
    made = Bench(tmp_path.resolve())
    yield made
    for toolset in made.toolsets:
        await toolset.aclose()
    for server in made.servers:
        server.stop()
    assert not mcp_threads()


def mcp_threads():
    return [thread for thread in threading.enumerate() if thread.name == "runably-mcp"]


def new_run(root=None, servers=None, **policy):
    files = {} if servers is None else {".mcp.json": json.dumps({"mcpServers": servers}).encode()}
    agent = AgentDefinition("agent", tools=ToolPolicy(**policy))
    return RunInfo(os.urandom(8).hex(), Session("s"), "c", agent, root, trusted_files=files)


async def names(toolset, run=None, messages=()):
    return [tool.name for tool in (await toolset.offer(run or new_run(), messages)).tools]


async def tool_of(toolset, name="mcp__s__do", run=None):
    offer = await toolset.offer(run or new_run(), ())
    found = {tool.name: tool for tool in offer.tools}
    assert name in found, offer
    return found[name]


async def use(tool, act="echo", value=None, **context):
    return await tool.invoke({"act": act, "value": value}, ToolContext(context=None, **context))


async def problem(toolset, run=None):
    (only,) = (await toolset.offer(run or new_run(), ())).problems
    return only


async def until(condition):
    async with asyncio.timeout(30):
        while True:
            met = condition()
            if await met if asyncio.iscoroutine(met) else met:
                return
            await asyncio.sleep(0.01)


def is_alive(pid):
    """An orphan that has ended is a zombie for good where nothing reaps orphans."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
