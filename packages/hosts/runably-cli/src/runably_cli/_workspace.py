"""A repository's own files: what they grant, and when they do not count."""

from pathlib import Path

from runably_cli._driver import Invocation
from runably_cli._hooks import OWN_SETTINGS, Hook, hooks_in
from runably_cli._next_steps import command_line
from runably_cli._settings import toml_file
from runably_sdk import PermissionRules, RunablySDK, Session, TrustState, TrustStatus


async def warn_of_what_is_ignored(this: Invocation, folder: str) -> None:
    for notice in await what_is_ignored(this.sdk, folder):
        this.view.warn(notice)


async def what_is_ignored(sdk: RunablySDK, folder: str) -> list[str]:
    notices = [*filter(None, [distrust_notice(await sdk.trust_status(folder), folder)])]
    if count := len(await sdk.problems(folder)):
        things = "1 thing" if count == 1 else f"{count} things"
        notices.append(f"Skipped {things} in your setup. For details: {_about(folder, 'doctor')}")
    return notices


async def folder_of(sdk: RunablySDK, session: Session) -> str | None:
    return session.workspace and (await sdk.get_workspace(session.workspace)).root


def distrust_notice(status: TrustStatus, folder: str) -> str | None:
    if status.state not in (TrustState.UNTRUSTED, TrustState.CHANGED):
        return None
    first, *others = status.files
    files = f"{first} and {len(others)} more" if others else first
    changed = status.state is TrustState.CHANGED
    why = f"{files} changed since you trusted them" if changed else f"you have not trusted {files}"
    remedy = status.problem or f"To use them: {trust_command(folder)}"
    return f"Of this folder's own settings, only ask and deny rules count: {why}. {remedy}"


def trust_command(folder: str, *options: str) -> str:
    return _about(folder, "trust", *options)


def _about(folder: str, command: str, *options: str) -> str:
    path = str(Path(folder).expanduser().absolute())
    return command_line("runably", command, *([] if folder == "." else [path]), *options)


def own_settings(root: str) -> tuple[PermissionRules, tuple[Hook, ...], list[str]]:
    """A repository's rules and hooks, and the other keys in that file. It must be safe to read."""
    with toml_file(Path(root, OWN_SETTINGS)) as table:
        rules = PermissionRules.from_table(table.pop("permissions", {}))
        return rules, hooks_in(table.pop("hooks", ())), [*table]
