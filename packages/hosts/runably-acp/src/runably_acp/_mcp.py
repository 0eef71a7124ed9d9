"""The MCP servers that an editor names for a session."""

from collections.abc import Sequence
from typing import TypeAlias

from acp import schema

from runably_sdk import (
    InvalidInputError,
    McpHttpServer,
    McpServer,
    McpStdioServer,
    McpToolset,
    Message,
    Offer,
    RunInfo,
)

ServerDescription: TypeAlias = (
    schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer
)


class EditorServers(McpToolset):
    def __init__(self, servers: Sequence[ServerDescription], folder: str) -> None:
        super().__init__({server.name: _settings(server, folder) for server in servers})

    async def offer(self, run: RunInfo, messages: Sequence[Message]) -> Offer:
        # A workspace's own servers are the host's to start, so this must not see its files.
        bare = RunInfo(run.id, run.session, run.conversation, run.agent, run.root)
        return await super().offer(bare, messages)


def _settings(server: ServerDescription, folder: str) -> McpServer:
    match server:
        case schema.McpServerStdio():
            env = {variable.name: variable.value for variable in server.env}
            return McpStdioServer(server.command, server.args, env, folder)
        case schema.HttpMcpServer() | schema.SseMcpServer():
            headers = {header.name: header.value for header in server.headers}
            return McpHttpServer(server.url, headers, sse=isinstance(server, schema.SseMcpServer))
        case schema.AcpMcpServer():
            raise InvalidInputError(
                f"The MCP server {server.name!r} is of the type acp. Use stdio, http or sse."
            )
