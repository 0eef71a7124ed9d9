"""Signing in to an MCP server that uses OAuth, and out."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from pathlib import Path

from runably_cli._mcp_servers import mcp_toolset
from runably_cli._runtime import with_store
from runably_cli._settings import load_settings
from runably_cli._text import one_line
from runably_sdk import runably_home

PREFIX = "mcp:"


async def sign_in_or_out(
    target: str, file: str | None, open_url: Callable[[str], Awaitable[object]] | None
) -> str:
    """Out, with no `open_url`. The server is the settings', the file's or this folder's."""
    name = target.removeprefix(PREFIX)
    async with with_store(runably_home()).build() as sdk:
        root = Path((await sdk.open_workspace(".")).root)
        trusted = await sdk.trusted_files(root)
    async with aclosing(await mcp_toolset(load_settings(), file)) as toolset:
        if open_url:
            await toolset.sign_in(name, open_url=open_url, root=root, trusted_files=trusted)
        else:
            await toolset.sign_out(name, root=root, trusted_files=trusted)
    return one_line(f"Signed {'in to' if open_url else 'out of'} the MCP server {name}.") + "\n"
