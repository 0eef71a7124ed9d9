"""Git's ignore rules: every `.gitignore` on the way to a path, and `.git/info/exclude`."""

import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from runably_models import InvalidInputError
from runably_tools_core._regex import RegexSet
from runably_tools_core._text import is_wide, open_for_reading, require_file
from runably_tools_core._wildcards import translate

_MAX_FILE_BYTES = 1024 * 1024


class _IgnoreFile:
    def __init__(self, folder: Path, content: bytes) -> None:
        self._prefix_length = len(os.fsencode(folder).rstrip(os.fsencode(os.sep))) + 1
        self._rules = [
            (wildcard, line.startswith("!"))
            for line in _patterns(content)
            if (wildcard := translate(line.removeprefix("!")))
        ]
        self._set = RegexSet((wildcard.regex for wildcard, _ in self._rules), bytewise=True)

    def verdict(self, path: bytes, is_folder: bool) -> bool | None:
        """Whether the last rule that matches ignores the path. None if no rule does."""
        for index in sorted(self._set.matching(path[self._prefix_length :]), reverse=True):
            wildcard, negated = self._rules[index]
            if is_folder or not wildcard.folders_only:
                return not negated
        return None


class IgnoreRules(Struct, frozen=True):
    """The rules in force in one folder."""

    on_unusable: Callable[[], None]
    """Told of each ignore file that is there and cannot be used."""
    files: tuple[_IgnoreFile, ...] = ()
    """The one that prevails comes first."""

    def ignores(self, path: str, *, is_folder: bool) -> bool:
        encoded = os.fsencode(path.replace(os.sep, "/"))
        for file in self.files:
            if (verdict := file.verdict(encoded, is_folder)) is not None:
                return verdict
        return False

    def inside(self, folder: Path) -> "IgnoreRules":
        """The rules one level down. A repository of its own starts afresh."""
        files = self.files
        if _is_repository(folder):
            files = self._load(folder, _exclude_file)
        return IgnoreRules(self.on_unusable, self._load(folder, _gitignore_file) + files)

    def above(self, start: Path, root: Path) -> "IgnoreRules":
        """The rules that reach `start` from the top of its repository, or else of the workspace."""
        folders = [start, *start.parents]
        top = next(filter(_is_repository, folders), root if root in folders else start)
        rules = self
        for folder in reversed(folders[: folders.index(top)]):
            rules = rules.inside(folder.parent)
            if rules.ignores(str(folder), is_folder=True):
                # Whoever names an ignored folder wants to see into it.
                rules = self
        return rules

    def _load(self, folder: Path, locate: Callable[[Path], Path]) -> tuple[_IgnoreFile, ...]:
        try:
            return (_IgnoreFile(folder, _read(locate(folder))),)
        except (FileNotFoundError, NotADirectoryError):
            return ()
        except (OSError, ValueError):
            self.on_unusable()
            return ()


def _is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _gitignore_file(folder: Path) -> Path:
    return folder / ".gitignore"


def _exclude_file(folder: Path) -> Path:
    git = folder / ".git"
    if git.is_file():  # A submodule or a linked worktree, which says where its data is.
        git = folder / os.fsdecode(_read(git)).removeprefix("gitdir:").strip()
        if (git / "commondir").is_file():
            git /= os.fsdecode(_read(git / "commondir")).strip()
    return Path(os.path.realpath(git / "info" / "exclude"))


def _read(path: Path) -> bytes:
    require_file(path.lstat(), path.name)  # Git does not follow a linked `.gitignore` either.
    with os.fdopen(open_for_reading(path), "rb") as file:
        content = file.read(_MAX_FILE_BYTES + 1)
    if len(content) > _MAX_FILE_BYTES or is_wide(content):
        raise InvalidInputError(f"{path.name} is too large, or is not UTF-8.")
    return content


def _patterns(content: bytes) -> Iterator[str]:
    text = content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n").decode("latin-1")
    for line in text.split("\n"):
        trimmed = line.rstrip(" ")
        if trimmed and not line.startswith("#"):
            # An odd number of backslashes keeps the space that follows.
            backslashes = len(trimmed) - len(trimmed.rstrip("\\"))
            yield line[: len(trimmed) + backslashes % 2]
