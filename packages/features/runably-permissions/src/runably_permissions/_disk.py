"""The files that a command's globs and recursive options reach. All of it blocks."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from runably_permissions._arguments import UnjudgedError, Word
from runably_permissions._words import as_path, is_glob, unquoted

MAX_ENTRIES = 50_000
_IGNORE_FILES = (".gitignore", ".ignore", ".rgignore", ".git/info/exclude")
_MAX_READ = 256 * 1024


class Disk:
    """It serves for one command, and looks at no more than `MAX_ENTRIES` names."""

    def __init__(self) -> None:
        self._left = MAX_ENTRIES

    def expand(self, written: str, folder: Path) -> list[Word]:
        """The words that bash makes of one. A bracket may bring more than bash would find."""
        if (path := as_path(written)) is None:
            raise UnjudgedError(written)
        text = os.path.expanduser(path) if written.startswith("~") else unquoted(written)  # noqa: PTH111
        if not is_glob(written):
            return [Word(text)]
        # Locales differ about brackets, and a quoted wildcard matches no more than a bare one.
        matches = sorted(self._matches(text, folder))
        if any(match.startswith("-") for match in matches):
            raise UnjudgedError(written)
        loose = "[" in text or written != path or len(matches) > 1
        words = [Word(match, loose) for match in matches]
        return [*words, Word(text, loose)] if matches and "[" in text else words or [Word(text)]

    def walk(self, folder: Path, skips: Callable[[Path, bool], bool]) -> Iterator[os.DirEntry[str]]:
        """The files and links below a folder, but for those that `skips(path, is_folder)`."""
        pending = [folder]
        while pending:
            for entry in self._entries(pending.pop()):
                if skips(
                    path := Path(entry.path), is_folder := entry.is_dir(follow_symlinks=False)
                ):
                    continue
                if is_folder:
                    pending.append(path)
                else:
                    yield entry

    def _matches(self, pattern: str, folder: Path) -> list[str]:
        found = [""]
        for step in re.split(r"(?<=/)", pattern):
            name, slash = step.removesuffix("/"), "/" * step.endswith("/")
            if {"*", "?", "["}.isdisjoint(name):
                found = [each + step for each in found]
                continue
            name = re.sub(r"\[.*\]", "*", name)
            dots = step.startswith(".")
            if dots and fnmatchcase("..", name):  # It does match that, before bash 5.2.
                raise UnjudgedError(pattern)
            found = [
                each + entry.name + slash
                for each in found
                for entry in self._entries(folder / each)
                if (dots or not entry.name.startswith(".")) and _may_match(entry.name, name)
            ]
        return [
            each
            for each in found
            if os.path.lexists(f"{folder}/{each}" if each[0] != "/" else each)
        ]

    def _entries(self, folder: Path) -> Iterator[os.DirEntry[str]]:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                self._left -= 1
                if self._left < 0:
                    raise UnjudgedError(f"over {MAX_ENTRIES:,} files")
                yield entry


def skips_nothing(path: Path, is_folder: bool) -> bool:
    return False


def _may_match(name: str, pattern: str) -> bool:
    """A ? is one character or one byte, as the locale says."""
    return fnmatchcase(name, pattern if name.isascii() else pattern.replace("?", "*"))


def small_text(path: Path) -> str:
    """The start of a regular file that is no link, or nothing."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with path.open(errors="replace") as file:
                return file.read(_MAX_READ)
    return ""


def brought_back(folder: Path) -> list[str]:
    """The names that the ignore files here and above bring back, even if they are hidden."""
    texts = (
        small_text(each / name) for each in (folder, *folder.parents) for name in _IGNORE_FILES
    )
    lines = (line.strip() for text in texts for line in text.splitlines() if line.startswith("!"))
    return [re.sub(r"[\[{\\].*", "*", line[1:].rstrip("/").rpartition("/")[2]) for line in lines]
