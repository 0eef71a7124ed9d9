"""What `runably doctor` says of MCP servers, language servers and the code index."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing
from pathlib import Path
from typing import TypeAlias

from runably_cli._findings import Finding, Health
from runably_cli._mcp_servers import mcp_toolset
from runably_cli._runtime import code_index, language_servers
from runably_cli._settings import Settings
from runably_sdk import ToolsetStatus, runably_home

_Trusted: TypeAlias = Mapping[str, bytes] | None
ToolsetCheck: TypeAlias = Callable[[Settings, Path, _Trusted], Awaitable[list[Finding]]]


async def check_mcp(
    settings: Settings, root: Path, trusted: _Trusted, *, file: str | None
) -> list[Finding]:
    async with aclosing(await mcp_toolset(settings, file)) as toolset:
        statuses = await toolset.status(root, trusted_files=trusted)
    # To leave a repository's servers untrusted is a choice, and no fault.
    ignored = [each for each in statuses if each.name == ".mcp.json" and trusted is None]
    used = [each for each in statuses if each not in ignored]
    none = "There are none. To add one, put `[mcp_servers.NAME]` in the settings."
    findings = _findings(used, Health.BROKEN) + _findings(ignored, Health.NOTE)
    return findings or [Finding(Health.NOTE, none)]


async def check_lsp(settings: Settings, root: Path, trusted: _Trusted) -> list[Finding]:
    if not settings.lsp:
        return _off("lsp")
    async with aclosing(language_servers()) as toolset:
        statuses = await toolset.status(root, trusted_files=trusted)
    # One stray file in another language does not make the setup broken.
    none = f"{root} has no file in a language that has a server."
    return _findings(statuses, Health.NOTE) or [Finding(Health.NOTE, none)]


async def check_code_index(settings: Settings, root: Path, trusted: _Trusted) -> list[Finding]:
    if not settings.code_index:
        return _off("code_index")
    async with aclosing(code_index()) as toolset:
        statuses = await toolset.status(root, trusted_files=trusted, home=runably_home())
    return _findings(statuses, Health.BROKEN)


def _findings(statuses: Iterable[ToolsetStatus], fault: Health) -> list[Finding]:
    return [
        Finding(Health.GOOD if each.ok else fault, f"{each.name}: {each.detail}")
        for each in statuses
    ]


def _off(setting: str) -> list[Finding]:
    return [Finding(Health.NOTE, f"Off. To turn it on, put `{setting} = true` in the settings.")]
