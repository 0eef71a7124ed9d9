"""All that it takes to connect to one server."""

from pathlib import Path

from msgspec import Struct

from runably_tools_mcp._config import McpServer
from runably_tools_mcp._tokens import Tokens


class Settings(Struct, frozen=True):
    name: str
    config: McpServer
    root: Path | None
    """The workspace that named the server, or that the server's settings name."""
    tokens: Tokens
    timeout: float
    startup_timeout: float
    idle_timeout: float | None
