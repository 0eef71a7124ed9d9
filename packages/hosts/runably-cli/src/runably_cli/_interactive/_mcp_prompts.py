"""The prompts of MCP servers, as slash commands."""

import re
from pathlib import Path
from typing import Any

from runably_cli._interactive._setup import Setup
from runably_sdk import InvalidInputError, McpPrompt

PREFIX = "/mcp__"
_WORD = re.compile(r'"([^"]*)"(?:\s+|$)|(\S+)\s*')


async def prompt_commands(setup: Setup) -> dict[str, str]:
    """How each is written, with its description."""
    where = await _where(setup)  # It loads the toolset.
    prompts = await setup.this.mcp.toolset.prompts(**where)
    return {_usage(prompt): prompt.description for prompt in prompts}


async def filled_prompt(setup: Setup, line: str) -> str:
    """Each word is an argument, and the last argument takes the rest of the line."""
    typed, rest = [*line.split(maxsplit=1), ""][:2]
    where = await _where(setup)
    toolset = setup.this.mcp.toolset
    prompts = {_command(each).lower(): each for each in await toolset.prompts(**where)}
    if not (prompt := prompts.get(typed.lower())):
        raise InvalidInputError(f"There is no prompt {typed}. /mcp lists them.")
    arguments: dict[str, str] = {}
    for name in prompt.arguments:
        if word := _WORD.match(rest):
            end = len(rest) if name == prompt.arguments[-1] else word.end()
            arguments[name] = (word[1] or word[2] or "") if end == word.end() else rest.strip()
            rest = rest[end:]
    if rest or not arguments.keys() >= set(prompt.required):
        raise InvalidInputError(f"Write: {_usage(prompt)}")
    return await toolset.fill(prompt, arguments, **where)


async def _where(setup: Setup) -> dict[str, Any]:
    this, stored = setup.this, setup.stored
    await this.mcp.load(stored and await this.sdk.get_session(stored.session))
    return {"root": Path(setup.folder), "trusted_files": await this.sdk.trusted_files(setup.folder)}


def _command(prompt: McpPrompt) -> str:
    return PREFIX + re.sub(r"[^\w-]", "_", f"{prompt.server}__{prompt.name}")


def _usage(prompt: McpPrompt) -> str:
    names = (name if name in prompt.required else f"[{name}]" for name in prompt.arguments)
    return " ".join([_command(prompt), *map(str.upper, names)])
