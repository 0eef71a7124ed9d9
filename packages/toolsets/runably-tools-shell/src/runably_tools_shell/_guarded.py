"""What the sandbox keeps a command from reading, and from changing. All of it blocks."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from runably_disk import make_private_folder
from runably_models import ConfigurationError, derived_id, lazy_regex

_HOME_DEPTH = 3
_PACKAGES = ("node_modules", "site-packages", "__pycache__")
"""Large, and what looks like a key in them is a public certificate or a test's."""
_RUN_OUTSIDE = (
    *(".gitconfig", ".config/git", ".githooks", ".husky", ".pre-commit-config.yaml", ".mcp.json"),
    *(".bashrc", ".bash_profile", ".profile", ".zshenv", ".zprofile", ".zshrc"),
)
_NAMED_PATH = lazy_regex(
    r'^\s*(?:\[.*\])?\s*(hookspath|path)\s*=\s*"?([^"#;\r\n]+)', re.IGNORECASE | re.MULTILINE
)
_CREDENTIALS = lazy_regex(
    r"(?<=://)[^/\s]*:[^/\s]*@|(?:(?<=http://)|(?<=https://))[^/\s]*@"
    r"|^[ \t]*[\w-]*(?:header|pass(?:word)?|secret|token)[ \t]*=.*",
    re.IGNORECASE | re.MULTILINE,
)


def survey(
    root: Path, own: Path | None, may_read: Callable[[Path], bool]
) -> tuple[list[Path], list[Path]]:
    """What to hide, in the workspace and near the top of the user's home, and each `.git`."""
    hidden: list[Path] = []
    repositories: list[Path] = []
    pending = [(Path.home().resolve(), _HOME_DEPTH), (root, sys.maxsize)]
    while pending:
        folder, depth = pending.pop()
        for entry in _entries(folder):
            path = Path(entry.path)
            if entry.name == ".git":
                repositories += [path] if depth > _HOME_DEPTH else []
            elif path in (root, own) or entry.name in _PACKAGES:
                continue
            elif _is_guarded(entry, path, may_read):
                hidden.append(Path(os.path.realpath(path)))
            elif depth > 1 and entry.is_dir(follow_symlinks=False):
                pending.append((path, depth - 1))
    # Runably's own folder is hidden whole, and a link may lead to nothing, or to a device.
    hidden = [path for path in hidden if path.is_file() or path.is_dir()]
    hidden = [path for path in hidden if own not in path.parents and not root.is_relative_to(path)]
    return hidden, repositories


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []


def _is_guarded(entry: os.DirEntry[str], path: Path, may_read: Callable[[Path], bool]) -> bool:
    # A folder named .env is a Python environment, and the files in it are ordinary.
    return not may_read(path) and not (os.path.isdir(entry) and may_read(path / "file"))  # noqa: PTH112


def read_only_paths(root: Path, repositories: Iterable[Path]) -> list[Path]:
    """What in the workspace decides which programs run outside the sandbox."""
    paths = [_pinned(root / ".runably", None), *(root / name for name in _RUN_OUTSIDE)]
    for git in repositories:
        if _no_link(git).is_dir():
            paths += _git_settings(git, git.parent, root)
        else:  # A worktree's or a submodule's pointer to its repository.
            paths.append(git)
    for config in _users_git_settings():
        paths += [_pinned(config, "")] if root in config.parents else []
        paths += _named_in(config, root, root) if config.is_file() else []
    # The next command's supervisor is run from these.
    paths += map(Path, (sys.prefix, sys.base_prefix, Path(__file__).parent))
    resolved = (Path(os.path.realpath(path)) for path in paths)
    return [path for path in resolved if root in path.parents and path.exists()]


def without_credentials(config: Path, scratch: Path | None) -> Path:
    """Git's settings as a command may see them: the file itself, unless it has a token in it."""
    text, found = _CREDENTIALS.subn("", config.read_text(errors="replace"))
    if not found:
        return config
    if scratch is None:
        return Path(os.devnull)
    make_private_folder(scratch)
    copy = scratch / derived_id("git-config", text)
    if not copy.exists():
        copy.write_text(text)
    return copy


def _git_settings(git: Path, tree: Path, root: Path) -> Iterator[Path]:
    yield _pinned(git / "hooks", None)
    yield (config := _pinned(git / "config", ""))
    # Git would take its settings from the folder that this names, so it names the usual one.
    yield _pinned(git / "commondir", ".\n")
    for folder in (git, *git.glob("worktrees/*/")):
        yield _pinned(folder / "config.worktree", "")
        yield folder / "commondir"
    yield from _named_in(config, tree, root)
    for module in _modules(git / "modules"):
        yield from _git_settings(module, tree, root)


def _users_git_settings() -> Iterator[Path]:
    """They are in the workspace if that is the user's home, or a repository of dotfiles."""
    shared = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/config")
    names = (os.environ.get("GIT_CONFIG_GLOBAL"), Path.home() / ".gitconfig", shared)
    return (Path(os.path.realpath(name)) for name in names if name)


def _named_in(config: Path, tree: Path, root: Path) -> Iterator[Path]:
    """The folder of hooks, and the files that it includes."""
    for key, value in _NAMED_PATH.findall(config.read_text(errors="replace")):
        hooks = key.lower() == "hookspath"
        start = tree if hooks else config.parent
        path = Path(os.path.realpath(start / os.path.expanduser(value.strip())))  # noqa: PTH111
        if root in path.parents:
            yield _pinned(path, None if hooks else "")


def _modules(folder: Path) -> Iterator[Path]:
    """A submodule's name may have slashes."""
    for entry in _entries(folder):
        if entry.is_dir(follow_symlinks=False):
            path = Path(entry.path)
            yield from [path] if (path / "HEAD").exists() else _modules(path)


def _pinned(path: Path, text: str | None) -> Path:
    """Only what exists can be mounted, so make a missing file, or with no text a folder."""
    if not _no_link(path).exists():
        (path if text is None else path.parent).mkdir(parents=True, exist_ok=True)
        if text is not None:
            path.write_text(text)
    return path


def _no_link(path: Path) -> Path:
    if path.is_symlink():
        raise ConfigurationError(
            f"The sandbox cannot guard {path}, which is a link. Put its target in its place."
        )
    return path
