"""MCP servers' tools for Runably."""

from runably_tools_mcp._config import McpHttpServer, McpOAuth, McpServer, McpStdioServer
from runably_tools_mcp._config_file import read_mcp_config
from runably_tools_mcp._errors import McpError
from runably_tools_mcp._prompts import McpPrompt
from runably_tools_mcp._toolset import McpToolset

__all__ = [
    "McpError",
    "McpHttpServer",
    "McpOAuth",
    "McpPrompt",
    "McpServer",
    "McpStdioServer",
    "McpToolset",
    "read_mcp_config",
]
