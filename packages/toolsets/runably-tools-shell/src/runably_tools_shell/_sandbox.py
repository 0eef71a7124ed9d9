"""The sandbox: bubblewrap, and what it is told to mount."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

from runably_models import ConfigurationError
from runably_tools_shell._logs import make_private_folder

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

    def prefix(self, root: Path, home: Path | None) -> list[str]:
        """What to put before a command. It blocks, and may raise `ConfigurationError`."""
        bwrap = _find_bwrap(root)
        if bwrap != self._proven:
            _probe(bwrap)
            self._proven = bwrap
        mounts = _mounts(root, home and home.resolve())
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


def _mounts(root: Path, home: Path | None) -> list[str]:
    if root in (home, Path("/")):
        raise ConfigurationError(f"The sandbox cannot guard a workspace at {root}. Use another.")
    mounts = {root: "--bind"} | dict.fromkeys(_guarded(root), "--ro-bind")
    if home:
        make_private_folder(home)  # Or a job would see what is put there later.
        mounts[home] = "--tmpfs"
    # A mount point cannot be renamed. Any other folder could take what is guarded away with it.
    for path in list(mounts):
        for parent in reversed(path.parents):
            if root in parent.parents:
                mounts.setdefault(parent, mounts[parent.parent])
    arguments: list[str] = []
    for path, how in sorted(mounts.items()):
        arguments += [how, str(path)] if how == "--tmpfs" else [how, str(path), str(path)]
    for path in ("/run", home) if home else ("/run",):
        arguments += ["--remount-ro", str(path)]
    return arguments


def _guarded(root: Path) -> list[Path]:
    """What in the workspace decides which programs run outside the sandbox."""
    git, settings = root / ".git", root / ".runably"
    hooks, config = git / "hooks", git / "config"
    for path in (git, hooks, config, settings):
        if path.is_symlink():
            raise ConfigurationError(
                f"The sandbox cannot guard {path}, which is a link. Put its target in its place."
            )
    guarded = [settings]
    if git.is_dir():
        guarded += [hooks, config]
    elif git.exists():  # A worktree's or a submodule's pointer to its repository.
        guarded.append(git)
    for path in guarded:
        if not path.exists():  # Only what exists can be mounted.
            (path.touch if path == config else path.mkdir)(exist_ok=True)
    # The next command's warden is run from these.
    own = (Path(place).resolve() for place in (sys.prefix, sys.base_prefix, Path(__file__).parent))
    return guarded + [path for path in own if root in path.parents]
