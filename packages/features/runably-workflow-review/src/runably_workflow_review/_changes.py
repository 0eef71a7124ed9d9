"""The working tree's changes, as far as they may, and can, go into a prompt."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from msgspec import Struct

from runably_tool import Cancellation
from runably_workflow import WorkflowWorkspace
from runably_workflow_review._git import Git

MAX_FILE_BYTES = 50_000
MAX_DIFF_BYTES = 200_000

_HEADER = b"diff --git "


class Changes(Struct):
    patches: list[str] = []
    cut: list[str] = []
    """The files whose patch is shown in part, or not at all, for its size."""
    withheld: list[str] = []
    """The files that may not be read."""


def read_changes(workspace: WorkflowWorkspace, cancellation: Cancellation) -> Changes:
    """Blocking. Memory holds what is shown and the names of the rest, however large the diff."""
    git, changes, room = Git(workspace.root, cancellation), Changes(), MAX_DIFF_BYTES
    with git.patch() as stream:
        untracked = ((name, None) for name in git.untracked())
        for name, tracked in chain(_split(stream), untracked):
            if cancellation.cancelled:
                break
            path = workspace.root / name
            # By its own name too: what is a link now may have been a secret in the last commit.
            if not all(map(workspace.may_read, {path, Path(os.path.realpath(path))})):
                changes.withheld.append(name)
            elif not room:
                changes.cut.append(name)
            else:
                patch, limit = tracked or _new_file(name, path), min(room, MAX_FILE_BYTES)
                text = patch[:limit].decode(errors="replace")
                room -= min(len(patch), limit)
                if len(patch) > limit:
                    changes.cut.append(name)
                    text += "\n[Cut here.]\n"
                changes.patches.append(text)
    return changes


def _split(stream: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """Each file's name and its patch, of which no more is kept than shows that it is too long."""
    name, patch, starts_line = "", bytearray(), True
    for piece in iter(partial(stream.readline, MAX_FILE_BYTES), b""):
        if starts_line and piece.startswith(_HEADER):  # Every line of content has a prefix.
            if name:
                yield name, bytes(patch)
            name, patch = _name_in(piece), bytearray()
        if len(patch) <= MAX_FILE_BYTES:
            patch += piece
        starts_line = piece.endswith(b"\n")
    if name:
        yield name, bytes(patch)


def _name_in(header: bytes) -> str:
    """With renames off, a header has the same name twice: as it is, or quoted as in C."""
    both = header.removeprefix(_HEADER).removesuffix(b"\n")
    name = both[: len(both) // 2]
    if name.startswith(b'"'):
        name = name[1:-1].decode("unicode_escape").encode("latin-1")
    return os.fsdecode(name.removeprefix(b"a/"))


def _new_file(name: str, path: Path) -> bytes:
    try:
        body = _addition(path)
    except OSError as error:
        body = f"It cannot be read: {error.strerror}\n".encode()
    return f"Untracked file {name!r}\n".encode() + body


def _addition(path: Path) -> bytes:
    if path.is_symlink():
        return f"A link to {str(path.readlink())!r}\n".encode()
    if path.is_dir():
        return b"A repository of its own\n"
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES)
    if b"\0" in content:
        return b"A binary file\n"
    return b"".join(b"+%b\n" % line for line in content.splitlines())
