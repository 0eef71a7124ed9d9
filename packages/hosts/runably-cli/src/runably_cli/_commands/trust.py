"""`runably trust`: let a folder's own files count, as they are now."""

from argparse import Namespace
from collections.abc import Iterator

from runably_cli._hooks import OWN_SETTINGS
from runably_cli._runtime import with_store
from runably_cli._status import Status
from runably_cli._streams import Streams
from runably_cli._text import one_line
from runably_cli._workspace import own_settings, trust_command
from runably_sdk import InvalidInputError, RunablySDK, runably_home


async def main(arguments: Namespace, streams: Streams) -> Status:
    async with with_store(runably_home()).build() as sdk:
        lines = await (_revoke if arguments.revoke else _trust)(sdk, arguments.folder)
    streams.out.write("".join(f"{one_line(line)}\n" for line in lines))
    return Status.COMPLETED


async def _revoke(sdk: RunablySDK, folder: str) -> list[str]:
    await sdk.distrust(folder)
    return [f"Nothing in {(await sdk.open_workspace(folder)).root} is trusted now."]


async def _trust(sdk: RunablySDK, folder: str) -> list[str]:
    root = (await sdk.open_workspace(folder)).root
    if problem := (await sdk.trust_status(root)).problem:
        raise InvalidInputError(problem)
    own_settings(root)  # Rules that are broken would end every run there, so they are refused now.
    if not (files := await sdk.trust(root)):
        return [f"{root} has no settings, agents or servers of its own.", *_consequences(folder)]
    return [
        f"These files in {root} count from now on, until one of them changes:",
        *(line for name in files for line in _describe(root, name)),
        *await sdk.problems(root),
        *_consequences(folder),
    ]


def _consequences(folder: str) -> list[str]:
    return [
        "Language servers may run this folder's code, if your settings have `lsp = true`.",
        f"To take that back: {trust_command(folder, '--revoke')}",
    ]


def _describe(root: str, name: str) -> Iterator[str]:
    if name != OWN_SETTINGS:
        # Its content is not shown: a server's entry often holds a token.
        other = "an agent" if name.lower().endswith(".md") else "a script that a server runs"
        grants = "servers, which are programs to start" if name == ".mcp.json" else other
        yield f"  {name}: {grants}"
        return
    rules, hooks, other_keys = own_settings(root)
    yield f"  {name}: permission rules{' and hooks' if hooks else ''}"
    for verdict, listed in (("allow", rules.allow), ("ask", rules.ask), ("deny", rules.deny)):
        yield from (f"    {verdict:5} {rule}" for rule in listed)
    yield from (f"    run   {hook}" for hook in hooks)
    if other_keys:
        yield f"    Only [permissions] and [[hooks]] count there, and not: {', '.join(other_keys)}"
