"""The walk that `list` and `search` share. It follows no link, so it stays below its start."""

import os
from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import partial
from pathlib import Path

from msgspec import Struct

from runably_tools_core._glob import Glob
from runably_tools_core._ignore import IgnoreRules
from runably_tools_core._omissions import Omission, Omissions
from runably_tools_core._target import Target


class Kind(StrEnum):
    FILE = "file"
    FOLDER = "folder"
    LINK = "link"
    SPECIAL = "special"


class _Folder(Struct, frozen=True):
    path: Path
    prefix: str
    """Its path from the start, ready for a name to be added."""
    rules: IgnoreRules
    pending: list[os.DirEntry[str]]
    """The entries yet to be visited, last first."""


class Walk(Struct, frozen=True):
    """The paths that Git does not ignore and the call may read, depth first and in name order."""

    start: Target
    glob: Glob | None
    recursive: bool
    omissions: Omissions
    checkpoint: Callable[[], None]

    def __iter__(self) -> Iterator[tuple[str, Kind]]:
        start, glob = self.start, self.glob
        if not start.may_read(start.path):
            self.omissions.add(Omission.DENIED)
            return
        rules = IgnoreRules(partial(self.omissions.add, Omission.UNUSABLE_RULES))
        # A stack, since folders can nest deeper than Python's calls.
        stack = [_open(start.path, "", rules.above(start.path, start.root))]
        while stack:
            folder = stack[-1]
            if not folder.pending:
                stack.pop()
                continue
            self.checkpoint()
            entry = folder.pending.pop()
            try:
                kind = _kind(entry)
                if not self._admits(entry, kind, folder):
                    continue
                relative, is_folder = folder.prefix + entry.name, kind is Kind.FOLDER
                if glob is None or glob.selects(relative, is_folder=is_folder):
                    yield entry.path, kind
                if is_folder and self._descends(relative):
                    stack.append(_open(folder.path / entry.name, f"{relative}/", folder.rules))
            except OSError as error:
                self.unreadable(entry.path, error)

    def unreadable(self, path: str, error: OSError) -> None:
        self.omissions.add(Omission.UNREADABLE, f"{self.start.name_of(path)} ({error.strerror})")

    def _admits(self, entry: os.DirEntry[str], kind: Kind, folder: _Folder) -> bool:
        if folder.rules.files and folder.rules.ignores(entry.path, is_folder=kind is Kind.FOLDER):
            self.omissions.add(Omission.IGNORED)
            return False
        # This comes before the glob and the pattern, or the count could be used to guess at
        # names and text that the call may not see.
        path, may_read = folder.path / entry.name, self.start.may_read
        if not may_read(path) or (kind is Kind.LINK and not may_read(Path(os.path.realpath(path)))):
            self.omissions.add(Omission.DENIED)
            return False
        return True

    def _descends(self, folder: str) -> bool:
        return self.recursive and (self.glob is None or self.glob.may_select_below(folder))


def _open(path: Path, prefix: str, rules: IgnoreRules) -> _Folder:
    with os.scandir(path) as scan:
        entries = {entry.name: entry for entry in scan}
    if entries.pop(".git", None) or ".gitignore" in entries:
        rules = rules.inside(path)
    return _Folder(path, prefix, rules, [entries[name] for name in sorted(entries, reverse=True)])


def _kind(entry: os.DirEntry[str]) -> Kind:
    if entry.is_file(follow_symlinks=False):
        return Kind.FILE
    if entry.is_dir(follow_symlinks=False):
        return Kind.FOLDER
    return Kind.LINK if entry.is_symlink() else Kind.SPECIAL
