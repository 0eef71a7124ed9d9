"""When and where a conversation begins. It blocks."""

import os
import re
from contextlib import suppress
from datetime import date
from pathlib import Path

_BRANCH = re.compile(r"ref: refs/heads/(?!\.invalid)(\S{1,200})\s*")


def describe_start(root: Path, now: float) -> str:
    """A section of the prompt. Keep it, and send the same one for the whole conversation."""
    branch = _branch(root)
    where = f", on the Git branch {branch!r}" if branch else ""
    return f"You began work here on {date.fromtimestamp(now).isoformat()}{where}."


def _branch(root: Path) -> str | None:
    """Read, and not asked of Git, which may run what an untrusted repository's settings name."""
    gits = (folder / ".git" for folder in (root, *root.parents))
    with suppress(StopIteration, OSError, ValueError):
        git = next(filter(os.path.lexists, gits))
        if git.is_file():  # A linked worktree or a submodule, which says where its data is.
            git = git.parent / _line(git).removeprefix("gitdir:").strip()
        if (git / "HEAD").is_file() and (found := _BRANCH.fullmatch(_line(git / "HEAD"))):
            return found[1]
    return None


def _line(path: Path) -> str:
    with path.open(encoding="utf-8") as file:
        return file.readline(4096)
