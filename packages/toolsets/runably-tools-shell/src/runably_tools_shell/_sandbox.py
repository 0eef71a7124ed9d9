"""The sandbox: bubblewrap, and what it is told to mount."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Literal, TypeAlias

from runably_disk import make_private_folder
from runably_models import ConfigurationError
from runably_tool import ToolContext
from runably_tools_shell._guarded import read_only_paths, survey, without_credentials

_Mount: TypeAlias = Literal["writable", "read-only", "empty", "closed"]

_PROBE_SECONDS = 30
_ISOLATION = (
    *("--unshare-all", "--new-session", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev"),
    # Root needs no capability to change the kernel's settings under /proc/sys.
    *("--proc", "/proc", "--remount-ro", "/proc"),
    *("--tmpfs", "/tmp", "--setenv", "TMPDIR", "/tmp"),
    # A read-only mount does not keep a command from a socket, such as Docker's.
    *("--tmpfs", "/run"),
    *("--ro-bind-try", "/run/current-system", "/run/current-system"),  # NixOS's programs.
)


async def sandbox_problem() -> str | None:
    """Why the sandbox cannot work on this machine and how to mend that, or None if it can."""
    try:
        await asyncio.to_thread(lambda: _probe(_find_bwrap(None)))
    except ConfigurationError as error:
        return str(error)
    return None


class Sandbox:
    def __init__(self) -> None:
        self._proven: str | None = None

    def prefix(self, root: Path, ctx: ToolContext[Any]) -> list[str]:
        """What to put before a command. It blocks, and may raise `ConfigurationError`."""
        bwrap = _find_bwrap(root)
        if bwrap != self._proven:
            _probe(bwrap)
            self._proven = bwrap
        mounts = _mounts(root, ctx.home and ctx.home.resolve(), ctx)
        return [bwrap, *_ISOLATION, *mounts, "--chdir", str(root), "--"]


def _find_bwrap(root: Path | None) -> str:
    if sys.platform != "linux":
        raise ConfigurationError("The sandbox needs Linux. Run in a Linux container or machine.")
    for folder in map(Path, os.get_exec_path()):
        if folder.is_absolute() and (found := shutil.which("bwrap", path=folder)):
            places = (folder, folder.resolve(), Path(found).resolve())
            # One command could put its own `bwrap` in the workspace, for the next to be run by.
            if not (root and any(place.is_relative_to(root) for place in places)):
                return found
    raise ConfigurationError(
        "The sandbox needs `bwrap` on PATH, outside the workspace. Install the package bubblewrap."
    )


def _probe(bwrap: str) -> None:
    try:
        subprocess.run(
            [bwrap, *_ISOLATION, "--", "/bin/sh", "-c", ":"],
            env={},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        said: bytes = getattr(error, "stderr", None) or b""
        cause = said.decode(errors="replace").strip() or str(error)
        raise ConfigurationError(
            f"bubblewrap cannot make a sandbox here ({cause}). It needs user namespaces: allow "
            "them in the container's settings, or for `bwrap` in AppArmor."
        ) from error


def _mounts(root: Path, home: Path | None, ctx: ToolContext[Any]) -> list[str]:
    if root in (home, Path("/")):
        raise ConfigurationError(f"The sandbox cannot guard a workspace at {root}. Use another.")
    hidden, repositories = survey(root, home, ctx.may_read)
    mounts: dict[Path, _Mount] = {root: "writable"}
    mounts |= dict.fromkeys(read_only_paths(root, repositories), "read-only")
    mounts |= dict.fromkeys(hidden, "closed")
    if home:
        make_private_folder(home)  # Or a job would see what is put there later.
        mounts[home] = "empty"
    # A mount point cannot be renamed. Any other folder could take what is guarded away with it.
    for path in list(mounts):
        for parent in reversed(path.parents):
            if root in parent.parents:
                mounts.setdefault(parent, mounts[parent.parent])
    arguments: list[str] = []
    sealed = [Path("/run")]
    for path, how in sorted(mounts.items()):
        if path != root and mounts.get(path.parent) == "closed":
            mounts[path] = "closed"  # As it is already, with its folder.
            continue
        arguments += [*_options(path, how, ctx.scratch), str(path)]
        if how in ("closed", "empty"):
            sealed.append(path)
    return arguments + [word for path in sealed for word in ("--remount-ro", str(path))]


def _options(path: Path, how: _Mount, scratch: Path | None) -> tuple[str, ...]:
    """What is closed gives an error. If it seemed empty, Git would commit it as deleted."""
    match how:
        case "writable":
            return "--bind", str(path)
        case "read-only":
            is_config = path.name == "config" and ".git" in path.parts
            return "--ro-bind", str(without_credentials(path, scratch) if is_config else path)
        case "empty":
            return ("--tmpfs",)
        case "closed":
            return ("--perms", "0000", "--tmpfs") if path.is_dir() else ("--ro-bind", os.devnull)
