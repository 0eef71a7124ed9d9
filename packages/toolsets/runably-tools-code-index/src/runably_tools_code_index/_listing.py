"""The files that Git does not ignore, as Git itself tells them.

A repository's configuration can name programs for Git to run. So Git is shown the files as the work
tree of an empty repository of ours, which also serves for a folder that is no repository at all.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from runably_tools_code_index._errors import CodeIndexError

_TIMEOUT = 30


def find_git() -> str:
    git = shutil.which("git")
    if git is None or not Path(git).is_absolute():  # A relative one could be the workspace's own.
        raise CodeIndexError(
            "The code index needs Git to list files. Install it and put it on PATH."
        )
    return git


class Listing:
    """The files below `root`, with those of the repositories inside it. No link is followed."""

    def __init__(self, root: Path, empty_repository: Path) -> None:
        _make_repository(empty_repository)
        self._git_dir = f"--git-dir={empty_repository}"
        self.unreadable = 0
        """How many folders could not be opened."""
        self.paths = list(self._list(root, self._top(root)))

    def _top(self, root: Path) -> Path:
        """Where the rules start. Whoever works in an ignored folder wants to see into it."""
        top = next((x for x in (root, *root.parents) if os.path.lexists(x / ".git")), root)
        asked = (self._git_dir, "--work-tree=.", "check-ignore", f"./{root.relative_to(top)}")
        return root if top == root or _git(top, *asked).stdout else top

    def _list(self, folder: Path, top: Path) -> Iterator[str]:
        rules = [*_excludes(top), "--exclude-per-directory=.gitignore"]
        done = _git(
            folder, self._git_dir, f"--work-tree={top}", "ls-files", "-z", "--others", *rules
        )
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").strip()
            raise CodeIndexError(f"Git could not list the files: {complaint}")
        self.unreadable += done.stderr.count(b"warning: could not open directory")
        for path in os.fsdecode(done.stdout).split("\0")[:-1]:
            if path.endswith("/"):  # A repository of its own, where the rules start afresh.
                yield from (path + inner for inner in self._list(folder / path, folder / path))
            else:
                yield path


def _make_repository(folder: Path) -> None:
    for part in "objects", "refs":
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "HEAD").touch()
    with (folder / "HEAD").open("r+b") as head:  # Never emptied, since others may be reading it.
        head.write(b"ref: refs/heads/main\n")


def _excludes(top: Path) -> list[str]:
    data = top / ".git"
    file = data / "info" / "exclude"
    if data.is_file():  # A submodule or a linked worktree. Asking where its data is runs nothing.
        asked = ("--git-dir=.git", "rev-parse", "--git-path", "info/exclude")
        file = top / os.fsdecode(_git(top, *asked).stdout).removesuffix("\n")
    return [f"--exclude-from={file}"] if file.is_file() else []


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    try:
        return subprocess.run(
            [find_git(), "-C", folder, *arguments],
            env=environment | {"GIT_CONFIG_NOSYSTEM": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT,
        )
    except subprocess.TimeoutExpired as error:
        raise CodeIndexError(
            f"Git did not list the files within {_TIMEOUT} s. Ignore the largest folders, and see "
            "that each .gitignore is an ordinary file."
        ) from error
