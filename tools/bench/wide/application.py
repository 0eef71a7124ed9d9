"""The application behind each interface. Run as a module, it is the process of one host."""

import asyncio
import re
import socket
import sys
from pathlib import Path
from typing import Literal

import msgspec

from runably_sdk import (
    AgentDefinition,
    AgentId,
    CodeMode,
    LoopHooks,
    McpStdioServer,
    McpToolset,
    NoHooks,
    OnPrompt,
    OnReply,
    PostgresStorage,
    RunablySDK,
    SDKBuilder,
    SqliteStorage,
    Storage,
    ToolLike,
    default_tools,
)

MODEL = "openai-compatible/mock"
AGENTS = (
    AgentDefinition(AgentId("clerk"), "Do as you are asked.", handoffs=(AgentId("billing"),)),
    AgentDefinition(AgentId("billing"), "Handle refunds."),
)
MCP_SERVER = McpStdioServer(sys.executable, [str(Path(__file__).with_name("mcp_server.py"))])

Extra = Literal["", "guardrail", "mcp"]
"""What would change the cost of every run, and so is there only for the feature that needs it."""


class Settings(msgspec.Struct, frozen=True):
    model_url: str
    database: str
    """A file of SQLite's, or a URL of PostgreSQL's."""
    temporal: str = ""
    extra: Extra = ""

    @property
    def task_queue(self) -> str:
        return f"bench-{self.extra}"

    def storage(self) -> Storage:
        return PostgresStorage(self.database) if self.temporal else SqliteStorage(self.database)

    def tools(self) -> list[ToolLike | McpToolset]:
        mcp = [McpToolset({"mock": MCP_SERVER})] if self.extra == "mcp" else []
        return [*default_tools(), lookup, CodeMode(), *mcp]

    def hooks(self) -> list[LoopHooks]:
        return [_Guardrail()] if self.extra == "guardrail" else []

    def builder(self) -> SDKBuilder:
        builder = (
            RunablySDK.builder()
            .with_provider("openai-compatible", base_url=self.model_url)
            .with_model(MODEL)
            .with_storage(self.storage())
            .with_toolsets(self.tools())
            .with_agents(*AGENTS)
        )
        for hooks in self.hooks():
            builder.with_hooks(hooks)
        return builder


async def lookup(key: str) -> str:
    """Look up the value stored under a key."""
    return f"The value of {key} is unchanged. " * 30


def masked(text: str) -> str:
    return re.sub(r"\d", "#", text)


class _Guardrail(NoHooks):
    async def on_prompt(self, state: OnPrompt) -> None:
        state.text = masked(state.text)

    async def on_reply(self, state: OnReply) -> None:
        state.mask(masked)


async def _stdio(settings: Settings) -> None:
    from runably_server import serve

    await serve(settings.builder())


async def _http(settings: Settings) -> None:
    import uvicorn

    from runably_http import create_app

    async with settings.builder().build() as sdk:
        app = create_app(sdk, authenticate=lambda asked: asked.headers["session"], agent="clerk")
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(listener.getsockname()[1], flush=True)
        await uvicorn.Server(uvicorn.Config(app, log_level="warning")).serve([listener])


async def _worker(settings: Settings) -> None:
    from temporalio.client import Client

    from runably_temporal import fleet_worker

    temporal = await Client.connect(settings.temporal)
    async with fleet_worker(temporal, settings.builder().build, task_queue=settings.task_queue):
        print("ready", flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    host = {"stdio": _stdio, "http": _http, "worker": _worker}[sys.argv[1]]
    asyncio.run(host(msgspec.json.decode(sys.argv[2], type=Settings)))
