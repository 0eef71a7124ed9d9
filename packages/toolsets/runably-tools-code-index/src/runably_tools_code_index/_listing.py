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


def list_files(root: Path, empty_repository: Path) -> list[str]:
    """Paths from `root`, with those of the repositories inside it. No link is followed."""
    for folder in "objects", "refs":
        (empty_repository / folder).mkdir(parents=True, exist_ok=True)
    (empty_repository / "HEAD").touch()
    with (empty_repository / "HEAD").open("r+b") as head:  # Never emptied: others may be reading.
        head.write(b"ref: refs/heads/main\n")
    own = f"--git-dir={empty_repository}"
    top = next((each for each in (root, *root.parents) if os.path.lexists(each / ".git")), root)
    if top != root and _git(
        top, own, "--work-tree=.", "check-ignore", f"./{root.relative_to(top)}"
    ):
        top = root  # Whoever works in an ignored folder wants to see into it.
    return list(_list(root, top, own))


def _list(folder: Path, top: Path, own: str) -> Iterator[str]:
    command = ["ls-files", "-z", "--others", *_excludes(top), "--exclude-per-directory=.gitignore"]
    for path in _git(folder, own, f"--work-tree={top}", *command).split("\0")[:-1]:
        if path.endswith("/"):  # A repository of its own, where the rules start afresh.
            yield from (path + inner for inner in _list(folder / path, folder / path, own))
        else:
            yield path


def _excludes(top: Path) -> list[str]:
    data = top / ".git"
    file = data / "info" / "exclude"
    if data.is_file():  # A submodule or a linked worktree. Asking where its data is runs nothing.
        asked = ("--git-dir=.git", "rev-parse", "--git-path", "info/exclude")
        file = top / _git(top, *asked, check=False).removesuffix("\n")
    return [f"--exclude-from={file}"] if file.is_file() else []


def _git(folder: Path, *arguments: str, check: bool = True) -> str:
    environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    try:
        done = subprocess.run(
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
    if check and done.returncode not in (0, 1):  # 1 is how `check-ignore` says no.
        complaint = done.stderr.decode(errors="replace").strip()
        raise CodeIndexError(f"Git could not list the files: {complaint}")
    return os.fsdecode(done.stdout)
